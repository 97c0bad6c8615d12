// Asks for new groups, or for answers that are owed, whenever those on show no longer fit.

import { regrouped } from "../lib/changes.js";
import { answersFollow, needsGroups, requestFailed } from "../lib/derived.js";
import { groupsSetAside } from "../lib/history.js";
import { identical, sameGroups } from "../lib/likeness.js";
import { runRequest } from "./run.js";
import { checkedBody } from "./server/bodies.js";
import { operate } from "./server/operations.js";
import { noteProgress, perform } from "./tasks.js";

/** @import { Store } from "../lib/store.js" */
/** @import { Limits } from "./setup.js" */

const [TYPING_PAUSE_MS, DRAGGING_PAUSE_MS] = [150, 30];
const MISFIT = /^The sizes in groups add up to /;

/**
 * @param {Store} store
 * @param {Limits} limits
 */
export function keepGroupsCurrent(store, limits) {
  let quietAt = 0;
  let timer = 0;
  store.watch(
    ({ request }) => ({ request }),
    ({ request }) => {
      const pause = answersFollow(store.state) ? DRAGGING_PAUSE_MS : TYPING_PAUSE_MS;
      quietAt = performance.now() + (request.settings.groups ? 0 : pause);
    },
  );
  // An old link may not name its model, and a merge may build on another model's result.
  store.watch(
    (state) => ({ misfit: requestFailed(state) && MISFIT.test(state.failure?.message ?? "") }),
    ({ misfit }) => {
      if (misfit) store.set(groupsSetAside(store.state));
    },
  );
  store.watch(
    (state) => ({
      request: state.request,
      due: state.runIsOwed || (needsGroups(state) && !state.work.groups),
    }),
    ({ due }) => {
      clearTimeout(timer);
      if (due) timer = setTimeout(() => regroup(store, limits), quietAt - performance.now());
    },
  );
}

/**
 * @param {Store} store
 * @param {Limits} limits
 */
function regroup(store, limits) {
  if (store.state.runIsOwed || answersFollow(store.state)) return runRequest(store, limits);
  const { request } = store.state;
  const isStillWanted = () =>
    needsGroups(store.state) && sameGroups(request, store.state.request, store.state.baseline);
  return perform(store, "groups", async (signal) => {
    try {
      const result = await operate("groups", checkedBody(request, limits), signal, (news) =>
        noteProgress(store, "groups", news),
      );
      if (isStillWanted()) store.set(regrouped(store.state, result, request));
    } catch (error) {
      // What was refused may be a setting that the groups don't depend on, since mended.
      if (isStillWanted() && identical(request, store.state.request)) throw error;
    }
  });
}
