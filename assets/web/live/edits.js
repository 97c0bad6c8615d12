// The edits of the request that are made in a view, not in a control.

import { edited } from "../lib/changes.js";
import { sameTypedTokens, withSettings } from "../lib/request.js";
import { isTyped } from "../lib/result.js";

/** @import { Settings } from "../lib/result-types.js" */
/** @import { Store } from "../lib/store.js" */

/**
 * @param {Store} store
 * @param {Settings} changes
 */
function edit(store, changes) {
  store.set(edited(store.state, withSettings(store.state.request, changes)));
}

/**
 * Builds on the request's own groups, so that clicks add up before the server has answered any.
 * @param {Store} store
 * @param {number} place of a token
 * @param {boolean} starts whether a group is to start there
 */
export function setBoundary(store, place, starts) {
  const { request, shown } = store.state;
  if (!sameTypedTokens(request, shown.request)) return;
  const { groups, tokens } = shown.result;
  const typed = groups.filter((group) => isTyped(group, tokens));
  const before = request.settings.groups ?? typed.map((group) => group.tokens.length);
  const sizes = resized(before, place - typed[0].tokens[0], starts);
  const tooLarge = Math.max(...sizes) > Number(request.settings.max_group);
  if (tooLarge) store.set({ mergeRefused: true });
  else edit(store, { groups: sizes });
}

/**
 * @param {number[]} sizes
 * @param {number} boundary in tokens from the start of the first group
 * @param {boolean} present
 */
function resized(sizes, boundary, present) {
  const edges = new Set([0]);
  let end = 0;
  for (const size of sizes) {
    end += size;
    edges.add(end);
  }
  if (present) edges.add(boundary);
  else edges.delete(boundary);
  const ordered = [...edges].sort((one, other) => one - other);
  return ordered.slice(1).map((edge, i) => edge - ordered[i]);
}

/** @param {Store} store */
export function dropHandGroups(store) {
  edit(store, { groups: null });
}

/**
 * Under the `relations` rule the dots decide the groups, so their threshold is the request's.
 * @param {Store} store
 * @param {number} threshold
 */
export function settleThreshold(store, threshold) {
  const { request, baseline } = store.state;
  const isFixed = "threshold" in baseline.fixed;
  if (request.settings.rule === "relations" && !isFixed) edit(store, { threshold });
}
