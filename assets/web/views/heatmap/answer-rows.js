// Under the heatmap, on its axis: a row for each token of an answer, marked where it looked.

import { axis, tickLabel, ticks } from "../../lib/figure.js";
import { pieceLabel } from "../../lib/pieces.js";
import { colour } from "../../lib/theme.js";
import { count, shorten } from "../../lib/wording.js";

/** @import { Data } from "plotly.js" */
/** @import { Attended } from "../../lib/result-types.js" */
/** @import { Scene } from "./scene.js" */

const WEAKEST_DRAWN = 0.03;
// A mark of this weight is drawn in full.
const FULL_WEIGHT = 0.4;
const LONGEST_LABEL = 9;

/**
 * @param {Scene} scene
 * @param {number} height of the rows together, in pixels
 */
export function answerRowsOf({ answerAttention, answerLane, answerSteps }, height) {
  if (!answerAttention || !answerSteps) return null;
  const { whole, folded } = answerAttention[answerLane];
  const last = answerSteps.length - 1;
  /** @param {number} index */
  const label = (index) => tickLabel(shorten(pieceLabel(answerSteps, index), LONGEST_LABEL));
  /** @type {(text: string, hue: string) => string} */
  const coloured = (text, hue) => `<span style="color:${colour(hue)}">■ ${text}</span>`;
  const heads = count(answerAttention.heads.length, "copying head");
  return {
    data: [marks("folded", folded, "looked", 1), marks("original", whole, "down", 0.45)],
    axis: axis({
      ...ticks(0, last, height, label),
      range: [last + 0.5, -0.5],
      zeroline: false,
      showgrid: true,
      gridcolor: colour("well"),
    }),
    title: `Answer, in ${heads}: ${coloured("original", "down")} ${coloured("folded", "up")}`,
  };
}

/**
 * @param {string} name
 * @param {Attended[][]} bySteps
 * @param {string} hue
 * @param {number} thickness as a share of a row
 * @returns {Data & {base: number[]}}
 */
function marks(name, bySteps, hue, thickness) {
  const drawn = bySteps.flatMap((spans, step) =>
    spans.filter(({ weight }) => weight >= WEAKEST_DRAWN).map((span) => ({ ...span, step })),
  );
  return {
    name,
    type: "bar",
    orientation: "h",
    yaxis: "y2",
    showlegend: false,
    base: drawn.map(({ start }) => start - 0.5),
    x: drawn.map(({ start, stop }) => stop - start),
    y: drawn.map(({ step }) => step),
    width: thickness,
    marker: {
      color: colour(hue),
      opacity: drawn.map(({ weight }) => Math.min(1, weight / FULL_WEIGHT)),
      // So that one token of a long prompt can still be seen.
      line: { color: colour(hue), width: 4 * thickness },
    },
  };
}
