// How much each step of the answer attends to a group, beside its tokens when they are apart.

import { axis, baseLayout, tickLabel, ticks } from "../../lib/figure.js";
import { pieceLabel } from "../../lib/pieces.js";
import { range } from "../../lib/range.js";
import { colour } from "../../lib/theme.js";

/** @import { Data, ScatterLine } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Inside, Step } from "../../lib/result-types.js" */

const LABELLED_SHARE = 0.6;
const LOWEST_TOP = 0.02;

/**
 * @param {Inside} inside
 * @param {Step[]} steps
 * @param {number} width
 * @returns {Figure}
 */
export function attentionFigure({ attention, attention_apart: apart }, steps, width) {
  /**
   * @param {string} name
   * @param {number[]} y
   * @param {Partial<ScatterLine>} line
   * @returns {Data}
   */
  const trace = (name, y, line) => ({
    name,
    x: range(0, y.length),
    y,
    mode: y.length > 1 ? "lines" : "markers",
    line,
  });
  /** @param {number} index */
  const label = (index) => tickLabel(pieceLabel(steps, index));
  const top = 1.05 * Math.max(LOWEST_TOP, ...attention, ...apart);
  return {
    data: [
      trace("to its tokens, unmerged", apart, { color: colour("soft"), width: 2 }),
      trace("to the group", attention, { color: colour("up"), width: 2, dash: "dot" }),
    ],
    layout: baseLayout({
      height: 240,
      dragmode: false,
      hovermode: "x",
      xaxis: axis({ ...ticks(0, steps.length - 1, LABELLED_SHARE * width, label), tickangle: -90 }),
      yaxis: axis({
        title: { text: "Attention" },
        tickformat: ".1%",
        range: [0, top],
        showgrid: true,
      }),
    }),
  };
}
