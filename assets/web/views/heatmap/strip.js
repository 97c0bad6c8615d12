// Under the heatmap, on its axis: the score of each pair or token, and the cut-off.

import { axis, plotText } from "../../lib/figure.js";
import { range } from "../../lib/range.js";
import { colour } from "../../lib/theme.js";
import { inView } from "./scene.js";

/** @import { Data } from "plotly.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {"joined" | "apart" | "full"} Fate */
/** @typedef {{x: number, score: number, fate: Fate}} Bar */

// Plotly widens a bar of under two pixels, over its neighbours.
const [THINNEST_BAR_PX, BAR_SHARE] = [2, 0.8];
// Scores that differ by more than this factor get a logarithmic axis.
const WIDEST_LINEAR = 30;
const DECADES_EACH_WAY = 3;

/**
 * Returns one bar for every `step` tokens, chosen so that each fate keeps its share of the bars.
 * @param {Bar[]} bars
 * @param {number} step
 * @param {number} start where the first token's bar would stand
 * @returns {Bar[]}
 */
export function thinned(bars, step, start) {
  /** @type {Bar[][]} */
  const slots = [];
  for (const bar of bars) (slots[Math.floor((bar.x - start) / step)] ??= []).push(bar);
  const owed = { joined: 0, apart: 0, full: 0 };
  return slots.flatMap((slot, i) => {
    for (const { fate } of slot) owed[fate] += 1 / slot.length;
    const [chosen] = slot.toSorted((a, b) => owed[b.fate] - owed[a.fate] || b.score - a.score);
    owed[chosen.fate] -= 1;
    return [{ ...chosen, x: start + i * step + (step - 1) / 2 }];
  });
}

/**
 * @param {Scene} scene
 * @param {number} width of the axis, in pixels
 */
export function stripOf(scene, width) {
  const { choice, scores, groups, drops } = scene;
  if (!choice || !scores) return null;
  const { cutoff, joins, measure } = choice;
  const [first, last] = inView(scene).columns;
  const joined = new Set(groups.flatMap((group) => group.tokens.slice(0, -1)));
  const offset = drops ? 0 : 0.5; // a pair's bar stands between its tokens
  /** @type {Bar[]} */
  const scored = range(first, last + 1).flatMap((place) => {
    const score = scores[place] ?? null;
    if (score === null) return [];
    const passes = cutoff !== null && (joins === "above" ? score > cutoff : score < cutoff);
    const apart = passes ? "full" : "apart";
    return [{ x: place + offset, score, fate: joined.has(place) ? "joined" : apart }];
  });
  const all = [...scored.map(({ score }) => score), ...(cutoff === null ? [] : [cutoff])];
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const isLog = low > 0 && high > WIDEST_LINEAR * low;
  const middle = Math.log10(cutoff ?? high);
  // The lowest bars stay in sight.
  const floor = Math.max(low, 10 ** (middle - DECADES_EACH_WAY));
  const top = Math.min(Math.log10(high), middle + DECADES_EACH_WAY);
  const mostBars = Math.max(1, (width * BAR_SHARE) / THINNEST_BAR_PX);
  const step = Math.ceil((last - first + 1) / mostBars);
  const drawn = thinned(scored, step, first + offset);
  /** @type {(fate: Fate, name: string, hue: string) => Data} */
  const bars = (fate, name, hue) => {
    const own = drawn.filter((each) => each.fate === fate);
    const y = own.map(({ score }) => (isLog ? Math.max(floor, score) : score));
    const marker = { color: colour(hue) };
    const x = own.map((each) => each.x);
    return {
      name,
      type: "bar",
      yaxis: "y2",
      x,
      y,
      width: BAR_SHARE * step,
      marker,
      showlegend: false,
    };
  };
  /** @type {Data} */
  const line = {
    mode: "lines",
    yaxis: "y2",
    showlegend: false,
    x: [first - 0.5, last + 0.5],
    y: [cutoff, cutoff],
    line: { color: colour("ink"), width: 1.5, dash: "dot" },
  };
  const [joinedName, apartName] = drops ? ["dropped", "kept"] : ["joined", "left apart"];
  /** @type {[Fate, string, string][]} */
  const fates = [
    ["joined", joinedName, "up"],
    ["apart", apartName, "edge-2"],
    ["full", "group is full", "soft"],
  ];
  const key = fates
    .filter(([fate]) => drawn.some((each) => each.fate === fate))
    .map(([, name, hue]) => `<span style="color:${colour(hue)}">■ ${name}</span>`);
  const title = `${plotText(step > 1 ? `${measure} (1 bar in ${step})` : measure)}<br>${key.join(" ")}`;
  return {
    data: [...fates.map((each) => bars(...each)), line],
    axis: axis({
      type: isLog ? "log" : "linear",
      ...(isLog && { range: [Math.log10(floor) - 0.3, top + 0.1] }),
      tickvals: cutoff === null ? [] : [cutoff],
      ticktext: ["cut-off"],
      zeroline: false,
    }),
    title,
  };
}
