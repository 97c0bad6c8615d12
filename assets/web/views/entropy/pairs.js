// Each step of the standard answer, beside the same step when the model reads the groups.

/** @import { Result, Step } from "../../lib/result-types.js" */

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

/** @param {Pair[]} pairs */
export function mostChanged(pairs) {
  const sizes = pairs.map((pair) => Math.abs(pair.change));
  return sizes.indexOf(Math.max(...sizes));
}
