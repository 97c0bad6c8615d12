// Drift, or right answers kept, against the saving: a line for each way to fold.

import { axis, baseLayout, plotText } from "../../lib/figure.js";
import { EVICTION_RULES } from "../../lib/request.js";
import { colour } from "../../lib/theme.js";
import { times } from "../../lib/wording.js";
import { CONTROL_RULE, isOfWholePrompt, seriesOf } from "./series.js";

/** @import { Dash, Data, MarkerSymbol } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Series, Sweep } from "./series.js" */

/** @typedef {{hue: string, symbol: MarkerSymbol, dash: Dash}} Look */

/** @type {Map<string, Look>} */
const LOOKS = new Map([
  ["learned", { hue: "down", symbol: "circle", dash: "solid" }],
  ["attention", { hue: "edge-2", symbol: "diamond", dash: "dashdot" }],
  [CONTROL_RULE, { hue: "up", symbol: "square", dash: "dash" }],
  ["drop", { hue: "ink", symbol: "x", dash: "longdash" }],
  ["ada-snapkv", { hue: "edge-2", symbol: "triangle-up", dash: "longdashdot" }],
]);
/** @type {Look} */
const OTHER_LOOK = { hue: "edge-3", symbol: "cross", dash: "dot" };
const TICKS = [1, 1.25, 1.5, 2, 3, 4, 6, 8, 12, 16];

/**
 * @param {Sweep} sweep
 * @returns {Figure | null}
 */
export function sweepFigure(sweep) {
  const { drawn } = seriesOf(sweep);
  if (!drawn.length) return null;
  const [isOwn, isKept] = [sweep.view === "prompt", sweep.view === "kept"];
  const isWhole = !isOwn || isOfWholePrompt(sweep.points ?? []);
  const xs = drawn.flatMap(({ points }) => points.map(({ x }) => x));
  const isWide = Math.max(...xs) > 3 * Math.min(...xs);
  return {
    data: drawn.map((series) => lineOf(series, isOwn)),
    layout: baseLayout({
      height: 400,
      showlegend: true,
      dragmode: false,
      xaxis: axis({
        title: { text: isWhole ? "The whole prompt's cache is smaller by" : "Tokens per group" },
        ticksuffix: isWide ? "" : "×",
        hoverformat: ".2f",
        ...(isWide && { type: "log", tickvals: TICKS, ticktext: TICKS.map(times) }),
      }),
      yaxis: axis({
        title: { text: isKept ? "Right answers kept" : "Drift (KL, bits)" },
        rangemode: "tozero",
        showgrid: true,
        ...(isKept ? { tickformat: ".0%", range: [0, 1.03] } : { hoverformat: ".3f" }),
      }),
    }),
  };
}

/**
 * An evaluation shows both folds, so there the colour tells the fold.
 * @param {Series} series
 * @param {boolean} isOwn
 * @returns {Data}
 */
function lineOf({ rule, merge, words, isOfCache, points }, isOwn) {
  const kind = merge === "drop" && !EVICTION_RULES.has(rule) ? "drop" : rule;
  const look = (words.startsWith("merging") ? null : LOOKS.get(kind)) ?? OTHER_LOOK;
  const ofFold = isOfCache ? "edge-2" : "up";
  const color = colour(isOwn ? look.hue : ofFold);
  return {
    name: plotText(isOwn ? words : `${isOfCache ? "cache" : "input"}, ${words}`),
    x: points.map(({ x }) => x),
    y: points.map(({ value }) => value),
    mode: "lines+markers",
    marker: { color, size: 9, symbol: look.symbol },
    line: { dash: look.dash },
    error_y: {
      visible: !isOwn,
      type: "data",
      array: points.map(({ value, high }) => high - value),
      arrayminus: points.map(({ value, low }) => value - low),
      color,
      thickness: 1,
    },
  };
}
