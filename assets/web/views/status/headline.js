// The one line that says what happened, and the way on from it.

import { answersAreStale, groupsAreStale } from "../../lib/derived.js";
import { byId, onClick, say } from "../../lib/dom.js";
import { foldNamed, foldOf } from "../../lib/folds.js";
import { documentOf } from "../../lib/request.js";
import { cacheRatio, isFinished, uncoveredCount } from "../../lib/result.js";
import { percent, times } from "../../lib/wording.js";

/** @import { Finished, Result } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

const SHARES = new Map([
  [2, "half"],
  [3, "a third"],
  [4, "a quarter"],
  [5, "a fifth"],
  [6, "a sixth"],
  [8, "an eighth"],
  [10, "a tenth"],
  [16, "a sixteenth"],
]);
// A ratio this close to a whole number, in proportion, takes that number's word.
const CLOSE = 0.01;

/** @param {Result} result */
export function headline(result) {
  const kept = memoryKept(cacheRatio(result));
  return isFinished(result) ? `${kept}, and ${outcome(result)}` : kept;
}

/** @param {number} ratio of the whole cache to the folded one */
function memoryKept(ratio) {
  if (ratio === 1) return "It kept all its memory";
  if (ratio < 1) return `It took ${times(1 / ratio)} the memory`;
  const isWhole = Math.abs(ratio / Math.round(ratio) - 1) <= CLOSE;
  const share = (isWhole && SHARES.get(Math.round(ratio))) || percent(Math.min(0.99, 1 / ratio));
  return `It kept ${share} of its memory`;
}

/** @param {Result} result */
export function saving(result) {
  const ratio = cacheRatio(result);
  const size = ratio < 1 ? `${times(1 / ratio)} larger` : `${times(ratio)} smaller`;
  return ratio === 1 ? "Nothing folded" : `Cache ${size}`;
}

/** @param {Finished} result */
function outcome({ agreement, standard, grouped }) {
  if (standard.right && grouped.right) return "still knows";
  if (agreement.first_divergence === null) return "gave the same answer";
  return standard.right && grouped.right === false ? "got it wrong" : "answered differently";
}

/**
 * Says so if most of the prompt lies where its fold doesn't reach.
 * @param {Result} result
 */
function outOfReach(result) {
  const { tokens, model, messages } = result;
  const fold = foldOf(result);
  const others = tokens.filter(({ role }) => role !== "user").length;
  if (fold.reachesTemplate || model.merge === "checkpoint" || 2 * others <= tokens.length)
    return "";
  const earlier = documentOf(result) ? "document, earlier turns" : "earlier turns";
  const parts = `${messages ? earlier : "system message"} and chat template`;
  const where = tokens[0].role === "memory" ? "model's memory and chat template" : parts;
  const counts = [others, tokens.length].map((number) => number.toLocaleString("en"));
  return `The ${fold.name} fold can't reach ${counts.join(" of the ")} tokens: the ${where}.`;
}

/**
 * Says why the whole cache shrinks less than the slider asks, where a fold leaves out the question.
 * @param {Result} result
 */
function leftWhole(result) {
  const uncovered = uncoveredCount(result);
  const { ratio } = result.compression;
  if (!uncovered) return "";
  if (!documentOf(result).trim() && !result.messages) {
    return "There is no document, so only the system message is folded.";
  }
  return ratio === 1 ? "" : `Leaving out the question, it is ${times(ratio)} smaller.`;
}

/**
 * Returns the name of the fold that is worth trying in place of the result's, if there is one.
 * @param {Result} result
 * @param {Abilities} can
 */
function foldToOffer(result, can) {
  const { offersInstead: other } = foldOf(result);
  const differs =
    isFinished(result) && result.agreement.first_divergence !== null && !result.grouped.right;
  const isAtHand = other && (can.hasFold?.(other) ?? true);
  return isAtHand && (differs || outOfReach(result)) ? other : null;
}

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountHeadline(store, can) {
  onClick("fold-instead", () => {
    const offered = foldToOffer(store.state.shown.result, can);
    if (offered) can.foldInstead?.(offered);
  });
  store.watch(
    (state) => ({
      result: state.shown.result,
      isStale: groupsAreStale(state) || answersAreStale(state),
    }),
    ({ result, isStale }) => {
      const offered = foldToOffer(result, can);
      say("headline", headline(result));
      byId("headline").classList.toggle("wf-stale", isStale);
      say("reach", outOfReach(result) || leftWhole(result));
      if (offered) say("fold-instead", `Fold ${foldNamed(offered).when} instead`);
      byId("fold-instead").hidden = !can.foldInstead || !offered || isStale;
    },
  );
}
