// The one line that says what happened, and the way on from it.

import { answersAreStale, groupsAreStale } from "../../lib/derived.js";
import { byId, byIdAs, onClick, say } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { documentOf } from "../../lib/request.js";
import { cacheRatio, isFinished, uncoveredCount } from "../../lib/result.js";
import { times } from "../../lib/wording.js";

/** @import { Finished, Result } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/** @param {Result} result */
export function headline(result) {
  return isFinished(result) ? `${saving(result)}, ${cost(result)}` : saving(result);
}

/** @param {Result} result */
export function saving(result) {
  const ratio = cacheRatio(result);
  const size = ratio < 1 ? `${times(1 / ratio)} larger` : `${times(ratio)} smaller`;
  return ratio === 1 ? "Nothing folded" : `Cache ${size}`;
}

/** @param {Finished} result */
function cost({ agreement, standard, grouped }) {
  if (agreement.first_divergence === null) return "same answer";
  if (standard.right && grouped.right) return "still right, in other words";
  const isLost = standard.right && grouped.right === false;
  return isLost ? "but the right answer is lost" : "but a different answer";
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
  if (can.otherFoldAtHand) return can.otherFoldAtHand();
  const differs = isFinished(result) && result.agreement.first_divergence !== null;
  return differs || outOfReach(result) ? foldOf(result).offersInstead : null;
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
  onClick("see-saved", () => {
    const card = byIdAs("saved", HTMLDetailsElement);
    card.open = true;
    card.querySelector("summary")?.focus({ preventScroll: true });
    card.scrollIntoView();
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
      if (offered) say("fold-instead", `Fold the ${offered} instead`);
      byId("fold-instead").hidden = !can.foldInstead || !offered || isStale;
    },
  );
}
