// What becomes of the other settings when the switch goes to another fold.

import { foldOf } from "./folds.js";
import { sameGroups, sameTypedTokens } from "./likeness.js";
import { withSettings } from "./request.js";

/** @import { Baseline, Request } from "./request.js" */
/** @import { State } from "./state.js" */

/**
 * Gives an edit that changes the fold a compression, a rule and a merge that suit the new one.
 * A fold comes back as it was left.
 * @param {State} state
 * @param {Request} edit
 * @returns {Pick<State, "request" | "foldsLeft">}
 */
export function followingFold({ request: before, baseline, foldsLeft }, edit) {
  const fold = foldOf(edit);
  if (fold === foldOf(before)) return { request: edit, foldsLeft };

  const left = foldsLeft[fold.name];
  const compression = (left?.settings ?? usualFor(edit, baseline)).compression;
  const isSameText = left && sameTypedTokens(left, edit);
  const { rule, merge } = isSameText ? left.settings : carriedOver(edit, baseline);
  return {
    request: withSettings(edit, { compression, rule, merge }),
    foldsLeft: { ...foldsLeft, [foldOf(before).name]: before },
  };
}

/**
 * Returns the request's rule and merge where its fold has them, and the usual ones where not.
 * @param {Request} request
 * @param {Baseline} baseline
 */
function carriedOver(request, { folds, usual }) {
  const { rules, merges } = folds[foldOf(request).name];
  const { rule, merge } = request.settings;
  return {
    rule: Object.hasOwn(rules, String(rule)) ? rule : usual.rule,
    merge: merges.includes(String(merge)) ? merge : usual.merge,
  };
}

/**
 * Returns the page's usual settings for the request's fold.
 * @param {Request} request
 * @param {Baseline} baseline
 * @returns {Baseline["usual"]}
 */
export function usualFor(request, { usual, folds }) {
  const { compression } = folds[foldOf(request).name];
  return { ...usual, fold: request.settings.fold, compression };
}

/**
 * Drops a mend of each head's groups once those are no longer the groups that it was made for.
 * @param {Request} before
 * @param {Request} request
 * @param {Baseline} baseline
 */
export function withoutStaleMend(before, request, baseline) {
  const { unfold } = request.settings;
  const isStale = unfold === before.settings.unfold && !sameGroups(before, request, baseline);
  return unfold && isStale ? withSettings(request, { unfold: null }) : request;
}
