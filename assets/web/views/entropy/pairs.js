// Each step of the standard answer, beside the same step when the model reads the groups.

import { partingStep } from "../../lib/result.js";

/** @import { Result, Step } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {{before: Step, after: Step, change: number}} Pair */

/**
 * While a run streams, either lane may be ahead of the other.
 * @param {Result} result
 * @returns {Pair[]}
 */
export function pairsOf({ standard, following }) {
  if (!standard || !following) return [];
  return following.steps.slice(0, standard.steps.length).map((after, i) => {
    const before = standard.steps[i];
    return { before, after, change: after.entropy - before.entropy };
  });
}

/**
 * Until the answers part, a step from groups is also a step of the standard answer.
 * @param {Result} result
 * @param {State["pointedStep"]} pointed
 * @returns {State["pointedStep"]}
 */
export function comparable(result, pointed) {
  if (!pointed) return null;
  const parted = partingStep(result);
  // While a run streams, the answer from groups may be ahead.
  if (!result.standard?.steps[pointed.index]) return pointed;
  const isShared = parted === null || pointed.index <= parted;
  return isShared ? { lane: "standard", index: pointed.index } : pointed;
}

/** @param {Pair[]} pairs */
export function mostUnsure(pairs) {
  const entropies = pairs.map((pair) => pair.before.entropy);
  return entropies.indexOf(Math.max(...entropies));
}

/** @param {Pair[]} pairs */
export function mostChanged(pairs) {
  const sizes = pairs.map((pair) => Math.abs(pair.change));
  return sizes.indexOf(Math.max(...sizes));
}
