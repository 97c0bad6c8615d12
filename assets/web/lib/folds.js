// Each fold has its own range of compressions, and settings that only it can use.

import { sameGroups, sameTypedTokens } from "./likeness.js";
import { withSettings } from "./request.js";

/** @import { Baseline, Request } from "./request.js" */
/** @import { State } from "./state.js" */

/**
 * A fold comes back as it was left.
 * @param {State} state
 * @param {Request} edit perhaps to the other fold
 * @returns {Pick<State, "request" | "otherFold">}
 */
export function followingFold({ request: before, baseline, otherFold }, edit) {
  const { fold, rule, merge } = edit.settings;
  if (fold === before.settings.fold) return { request: edit, otherFold };
  const usual = usualFor(edit, baseline);
  const left = otherFold?.settings.fold === fold ? otherFold : null;
  const own = left && sameTypedTokens(left, edit) ? left.settings : null;
  const request = withSettings(edit, {
    compression: left?.settings.compression ?? usual.compression,
    rule: own?.rule ?? (rule === "random" || rule === "none" ? rule : usual.rule),
    merge: own?.merge ?? (merge === "untrained" ? usual.merge : merge),
  });
  return { request, otherFold: before };
}

/**
 * The page's usual settings, with the request's own fold.
 * @param {Request} request
 * @param {Baseline} baseline
 * @returns {Baseline["usual"]}
 */
export function usualFor({ settings: { fold } }, { usual, whenCache }) {
  return fold === "cache" ? { ...usual, fold, compression: whenCache.compression } : usual;
}

/**
 * A mend of the cache fits only the groups that it was made for.
 * @param {Request} before
 * @param {Request} request
 * @param {Baseline} baseline
 */
export function withoutStaleMend(before, request, baseline) {
  const { unfold } = request.settings;
  const isStale = unfold === before.settings.unfold && !sameGroups(before, request, baseline);
  return unfold && isStale ? withSettings(request, { unfold: null }) : request;
}
