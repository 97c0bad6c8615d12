// The first difference: the chance of each answer's token, before and after folding.

import { el, table } from "../../lib/dom.js";
import { pieceName } from "../../lib/pieces.js";
import { percent } from "../../lib/wording.js";

/** @import { AnswerName, Finished } from "../../lib/result-types.js" */

/** @param {Finished} result */
export function parting(result) {
  const { parting: rivals, first_divergence: step } = result.agreement;
  if (!rivals || step === null || !result.standard.steps[step] || !result.grouped.steps[step]) {
    return [];
  }
  /** @type {AnswerName[]} */
  const lanes = ["standard", "grouped"];
  const names = lanes.map((lane) => pieceName(result[lane].steps, step));
  const rows = [
    ["Original", ...lanes.map((lane) => percent(rivals[lane].from_tokens))],
    ["Folded", ...lanes.map((lane) => percent(rivals[lane].from_groups))],
  ];
  const [before, after] = /** @type {const} */ (["from_tokens", "from_groups"]).map((from) => {
    const [own, other] = lanes.map((lane) => rivals[lane][from]);
    return own ? own / (own + other) : 0;
  });
  const moved = `Of the two alone, ${names[0]} had ${percent(before)} before folding, and ${percent(after)} after.`;
  const meaning = `${moved} Even a small move can turn a right answer into a wrong one.`;
  return [table("", ["Chance of", ...names], rows), el("p", { class: "wf-aside" }, meaning)];
}
