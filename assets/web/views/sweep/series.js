// A sweep's points and the shipped evaluation's rows, rule by rule.

import { sweepOnShow } from "../../lib/derived.js";

/** @import { EvaluationRow, SweepPoint } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {ReturnType<typeof sweepOf>} Sweep */
/** @typedef {{rule: string, words: string, points: SweepPoint[], rows: EvaluationRow[]}} Series */

export const CONTROL_RULE = "random";
const PASSAGES = "xquad_en.jsonl";

/** @param {State} state */
export function sweepOf(state) {
  const { merge } = state.shown.result.model;
  return { points: sweepOnShow(state)?.points, evaluation: fittingEvaluation(state), merge };
}

/**
 * The largest evaluation with a random control. Another model's or adapter's would mislead.
 * @param {State} state
 */
function fittingEvaluation({ evaluations, shown }) {
  const { name, adapter, merge } = shown.result.model;
  return evaluations
    .filter(({ file, model }) => file === PASSAGES && model.name === name)
    .filter(({ model }) => !adapter || model.adapter === adapter)
    .filter(({ rows }) => rows.some((row) => row.rule === CONTROL_RULE && row.merge === merge))
    .sort((one, other) => other.prompts - one.prompts)
    .at(0);
}

/**
 * @param {Sweep} sweep
 * @returns {Series[]}
 */
export function seriesOf(sweep) {
  const points = sweep.points ?? [];
  const rows = sweep.evaluation?.rows.filter((row) => row.merge === sweep.merge) ?? [];
  const rules = new Set([...points, ...rows].map(({ rule }) => rule));
  return [...rules].map((rule) => ({
    rule,
    words: rule === CONTROL_RULE ? "at random" : `by the ${rule} rule`,
    points: points.filter((point) => point.rule === rule),
    rows: rows.filter((row) => row.rule === rule),
  }));
}
