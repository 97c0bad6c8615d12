// Runs the request, and shows its answers as they are written.

import { showing } from "../lib/changes.js";
import { suitedToThinker } from "../lib/thinking.js";
import { checkedBody } from "./server/bodies.js";
import { operate } from "./server/operations.js";
import { noteProgress, perform } from "./tasks.js";

/** @import { Finished, LaneName, Result, Step } from "../lib/result-types.js" */
/** @import { Store } from "../lib/store.js" */
/** @import { News } from "./server/operations.js" */
/** @import { Limits } from "./setup.js" */

const NO_STEPS = { standard: [], grouped: [], following: [] };

/**
 * @param {Store} store
 * @param {Limits} limits
 */
export function runRequest(store, limits) {
  store.set(suitedToThinker(store.state));
  const { request } = store.state;
  let isStreamed = false;

  /** @param {Result} result */
  function show(result) {
    store.set(showing(store.state, { result, request, origin: { kind: "model" } }));
  }

  /** @param {Result} result the one on show, with more in it */
  function grow(result) {
    store.set({ shown: { ...store.state.shown, result } });
  }

  /** @param {News} news */
  function onNews({ loading, place, folded, steps, first, drift }) {
    isStreamed ||= Boolean(folded);
    if (folded) show(withSteps(folded, NO_STEPS));
    if (steps) grow(withSteps(store.state.shown.result, steps));
    if (drift !== undefined) grow({ ...store.state.shown.result, drift });
    noteProgress(store, "run", { ...(folded ? { streaming: true } : { loading, place }), first });
  }

  store.set({ failure: null, stopped: false, runIsOwed: false });
  return perform(store, "run", async (signal) => {
    const result = await operate("run", checkedBody(request, limits), signal, onNews);
    if (isStreamed) grow(completed(store.state.shown.result, result));
    else show(result);
  });
}

/**
 * The last message leaves out the groups and the steps that came before it.
 * @param {Result} soFar
 * @param {Finished} rest
 * @returns {Result}
 */
function completed(soFar, rest) {
  /** @param {LaneName} name */
  const steps = (name) => [...(soFar[name]?.steps ?? []), ...rest[name].steps];
  return {
    ...soFar,
    ...rest,
    drift: undefined,
    standard: { ...rest.standard, steps: steps("standard") },
    grouped: { ...rest.grouped, steps: steps("grouped") },
    following: { ...rest.following, steps: steps("following") },
  };
}

/**
 * @param {Result} result
 * @param {Record<LaneName, Step[]>} more
 * @returns {Result}
 */
function withSteps(result, more) {
  /** @param {LaneName} name */
  const longer = (name) => ({ steps: [...(result[name]?.steps ?? []), ...more[name]] });
  return {
    ...result,
    standard: longer("standard"),
    grouped: longer("grouped"),
    following: longer("following"),
  };
}
