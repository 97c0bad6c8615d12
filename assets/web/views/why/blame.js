// How much harm each group did, as a colour and in words.

import { hasGroupsPerHead, isFinished } from "../../lib/result.js";
import { count, inBits, percent } from "../../lib/wording.js";

/** @import { Blame, Finished } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {{hue: "harm" | "help", strength: number}} Tint */

// The strongest colour needs at least this many bits, so that a trifle doesn't look like damage.
const LEAST_FULL_SCALE = 0.05;

/**
 * The explanation, if the visitor has asked for it.
 * @param {State} state
 */
export function explanationOnShow({ explained, shown: { result } }) {
  return explained && isFinished(result) ? (result.explanation ?? null) : null;
}

/**
 * The same, if it blames groups. Where each head has its own, it blames stretches in heads.
 * @param {State} state
 */
export function blameOnShow(state) {
  return hasGroupsPerHead(state.shown.result) ? null : explanationOnShow(state);
}

/**
 * A block's figure is shared out evenly among its groups.
 * @param {Blame[]} blames
 * @returns {Map<number, Tint>} by the group's place
 */
export function tintsOf(blames) {
  const shares = blames.map(({ removes, together }) => removes / together);
  const full = Math.max(LEAST_FULL_SCALE, ...shares.map(Math.abs));
  return new Map(
    blames.map(({ group }, i) => [
      group,
      { hue: shares[i] < 0 ? "help" : "harm", strength: Math.abs(shares[i]) / full },
    ]),
  );
}

/**
 * @param {Blame} blame
 * @param {Finished} result
 */
export function shareOfDrift({ removes }, { agreement }) {
  return agreement.kl ? Math.min(1, removes / agreement.kl) : 0;
}

/**
 * @param {Blame} blame
 * @param {Finished} result
 */
export function blameSentence(blame, result) {
  const { removes, together } = blame;
  const what = together > 1 ? `it with ${count(together - 1, "group")} near it` : "it";
  if (removes < 0) return `Splitting ${what} adds ${inBits(-removes)} of drift.`;
  const share = percent(shareOfDrift(blame, result));
  return `Splitting ${what} removes ${share} of the drift (${inBits(removes)}).`;
}
