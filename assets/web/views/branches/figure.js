// How much each token of the answer spreads attention: what the entropy decoder goes by.

import { axis, baseLayout, tickLabel } from "../../lib/figure.js";
import { range } from "../../lib/range.js";
import { colour } from "../../lib/theme.js";
import { stepAxis } from "../entropy/figure.js";
import { pairsOf } from "../entropy/pairs.js";

/** @import { Data, ScatterLine } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Finished } from "../../lib/result-types.js" */

export const SPREAD_KEY =
  "The attention-entropy difference: how much each token of the answer spreads the middle layer's attention.";

/**
 * @param {Finished} result
 * @param {number} width
 * @returns {Figure}
 */
export function spreadFigure(result, width) {
  const pairs = pairsOf(result);
  /** @type {(name: string, side: "before" | "after", line: Partial<ScatterLine>) => Data} */
  const lineOf = (name, side, line) => ({
    name,
    x: range(1, pairs.length + 1),
    y: pairs.map((pair) => pair[side].attention_entropy_diff),
    mode: pairs.length > 1 ? "lines" : "markers",
    line,
  });
  // The original decoder goes by another value, so its winner would be out of place here.
  const steps = result.settings.decoder === "entropy" ? result.standard.steps : [];
  const tried = steps.flatMap(({ candidates = [] }, i) =>
    candidates.filter(({ eligible }) => eligible).map((each) => ({ ...each, number: i + 1 })),
  );
  const symbol = tried.map(({ chosen }) => (chosen ? "star" : "diamond-open"));
  const branching = pairs.map(({ before }) => before.candidates?.length ?? 0);
  return {
    data: [
      lineOf("original", "before", { color: colour("soft"), width: 2 }),
      lineOf("folded", "after", { color: colour("up"), width: 2, dash: "dot" }),
      {
        name: "candidates that could win (★ won)",
        mode: "markers",
        x: tried.map(({ number }) => number),
        y: tried.map((each) => each.attention_entropy_diff ?? null),
        text: tried.map(({ text }) => tickLabel(text)),
        marker: { size: 11, color: colour("down"), symbol },
      },
    ],
    layout: baseLayout({
      height: 260,
      dragmode: false,
      xaxis: stepAxis(pairs, branching, width),
      yaxis: axis({ title: { text: "Spread (bits)" }, rangemode: "tozero", showgrid: true }),
    }),
  };
}
