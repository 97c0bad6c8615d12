// Each step of an answer, with the model's entropy there before and after folding.

import { partingStep } from "../../lib/result.js";

/** @import { Place } from "../../lib/attended.js" */
/** @import { AnswerName, Result, Step } from "../../lib/result-types.js" */

/** @typedef {{before: Step, after: Step, change: number}} Pair */

/**
 * While a run streams, either lane may be ahead of the other.
 * @param {Result} result
 * @param {AnswerName} lane
 * @returns {Pair[]}
 */
export function pairsOf(result, lane = "standard") {
  const { standard, following, grouped, answer_attention: attention } = result;
  /** @type {(before: Step, after: Step) => Pair} */
  const pair = (before, after) => ({ before, after, change: after.entropy - before.entropy });
  if (lane === "grouped") {
    if (!grouped || !attention) return [];
    const entropies = attention.unfolded_entropies;
    return grouped.steps.map((after, i) => pair({ ...after, entropy: entropies[i] }, after));
  }
  if (!standard || !following) return [];
  const compared = following.steps.slice(0, standard.steps.length);
  return compared.map((after, i) => pair(standard.steps[i], after));
}

/**
 * Until the answers part, a step of the folded answer is also a step of the original.
 * @param {Result} result
 * @param {Place | null} pointed
 * @returns {Place | null}
 */
export function comparable(result, pointed) {
  if (!pointed) return null;
  const parted = partingStep(result);
  // While a run streams, the folded answer may be ahead.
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
