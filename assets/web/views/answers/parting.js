// The first difference: a coin toss between two tokens, or a real change of mind.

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
    ["From tokens", ...lanes.map((lane) => percent(rivals[lane].from_tokens))],
    ["From groups", ...lanes.map((lane) => percent(rivals[lane].from_groups))],
  ];
  const [verdict, meaning] = rivals.coin_toss
    ? [
        "A coin toss",
        "Grouping hardly moved the odds between these two tokens, so parting here is no sign of damage. What follows may still be.",
      ]
    : ["A real change", "Grouping clearly moved the odds between these two tokens."];
  return [table(verdict, ["Chance of", ...names], rows), el("p", { class: "wf-aside" }, meaning)];
}
