// The KV cache as layers by positions, before and after, and the sums that give its bytes.

import { axis, baseLayout } from "../../lib/figure.js";
import { range } from "../../lib/range.js";
import { uncoveredCount } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";
import { count, inBytes } from "../../lib/wording.js";

/** @import { Data } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Answer, Finished } from "../../lib/result-types.js" */

// A saved file may claim any number.
const MOST_LAYERS = 512;

/**
 * @param {Finished} result
 * @returns {Figure}
 */
export function cacheFigure(result) {
  const { standard, grouped, model, cache } = result;
  const layers = range(0, cache?.groups.length ?? Math.min(model.layers || 1, MOST_LAYERS));
  const before = layers.map(() => standard.prefill_positions);
  const after =
    cache?.groups.map((heads) => heads.flat().length / heads.length + uncoveredCount(result)) ??
    layers.map(() => grouped.prefill_positions);
  /** @type {(x: number[], xaxis: string, hue: string) => Data} */
  const bars = (x, xaxis, hue) => ({
    type: "bar",
    orientation: "h",
    x,
    y: layers,
    xaxis,
    marker: { color: colour(hue) },
    hovertemplate: "Layer %{y}: %{x:.0f} positions<extra></extra>",
  });
  /** @type {(text: string, domain: number[]) => ReturnType<typeof axis>} */
  const positions = (text, domain) =>
    axis({ title: { text }, domain, range: [0, standard.prefill_positions] });
  /** @type {(text: string, x: number) => object} */
  const heading = (text, x) => ({
    ...{ text: `<b>${text}</b>`, font: { size: 14 }, showarrow: false },
    ...{ x, y: 1, xref: "paper", yref: "paper", xanchor: "left", yanchor: "bottom" },
  });
  return {
    data: [bars(before, "x", "heat-1"), bars(before, "x2", "well"), bars(after, "x2", "kept")],
    layout: baseLayout({
      height: 320,
      margin: { l: 44, r: 10, t: 26, b: 40 },
      showlegend: false,
      dragmode: false,
      barmode: "overlay",
      bargap: 0.15,
      xaxis: positions("Positions", [0, 0.47]),
      xaxis2: positions(cache ? "Mean slots a head" : "Positions", [0.53, 1]),
      yaxis: axis({
        title: { text: "Layer" },
        range: [layers.length - 0.5, -0.5],
        zeroline: false,
      }),
      annotations: [
        heading(`Original: ${inBytes(standard.cache_bytes)}`, 0),
        heading(`Folded: ${inBytes(grouped.cache_bytes)}`, 0.53),
      ],
    }),
  };
}

/** @param {Finished} result */
export function sums(result) {
  const { standard, grouped, model, cache } = result;
  const { layers, kv_heads: heads, head_dim: numbers } = model;
  /** @param {Answer} answer */
  const perPosition = (answer) => answer.cache_bytes / answer.prefill_positions;
  const slotBytes = layers && heads ? perPosition(standard) / layers / heads : 0;
  const slot = `2 (key and value) × ${numbers} numbers × ${count(slotBytes / 2 / (numbers ?? 1), "byte")}`;
  /** @param {Answer} answer */
  const whole = (answer) => {
    // An older result doesn't state its sizes, and a checkpoint has its own.
    const isKnown = layers && heads && numbers && perPosition(answer) === perPosition(standard);
    const each = isKnown
      ? `${count(layers, "layer")} × ${count(heads, "key-value head")} × ${slot}`
      : count(perPosition(answer), "byte");
    return `${count(answer.prefill_positions, "position")} × ${each}`;
  };
  const uncovered = uncoveredCount(result);
  const questionSlots = uncovered * (cache?.groups.flat().length ?? 0);
  const slots = (cache?.groups.flat(2).length ?? 0) + questionSlots;
  const bias = cache ? grouped.cache_bytes / slots - slotBytes : 0;
  const folded = `${count(slots, "slot")} in all heads × (${slot}${bias ? ` + ${bias} for a bias` : ""})`;
  const lines = [
    `Original: ${whole(standard)} = ${inBytes(standard.cache_bytes)}.`,
    `Folded: ${cache ? folded : whole(grouped)} = ${inBytes(grouped.cache_bytes)}.`,
  ];
  if (!uncovered) return lines;
  const unfolded = `The ${count(uncovered, "token")} from the question on are not folded`;
  return [...lines, `${unfolded}, and take ${questionSlots.toLocaleString("en")} of those slots.`];
}
