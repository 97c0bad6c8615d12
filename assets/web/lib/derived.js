// What follows from the state. It is worked out each time, so it can't fall behind.

import { sameGroups, sameRequest, sameSweep } from "./request.js";
import { isFinished, sameModel } from "./result.js";

/** @import { Request } from "./request.js" */
/** @import { Result } from "./result-types.js" */
/** @import { State } from "./state.js" */

/** @param {Pick<State, "request" | "shown">} state */
export function groupsAreStale({ request, shown }) {
  return !sameGroups(request, shown.request);
}

/** @param {State} state */
export function answersAreStale({ request, shown }) {
  return shown.result.standard !== undefined && !sameRequest(request, shown.request);
}

/**
 * Whether grouping or running failed for the request as it now stands.
 * @param {State} state
 */
export function requestFailed({ failure, request }) {
  if (!failure?.from) return false;
  const { task, request: asked } = failure.from;
  return (task === "groups" || task === "run") && sameRequest(asked, request);
}

/**
 * A run brings groups of its own, and what has just failed is not asked again.
 * @param {State} state
 */
export function needsGroups(state) {
  return groupsAreStale(state) && !state.work.run && !requestFailed(state);
}

/**
 * @param {State} state
 * @param {Request} request
 */
function sweepPointsFor({ sweep, shown }, request) {
  if (!sweep || !sameModel(sweep.model, shown.result.model)) return null;
  return sameSweep(sweep.request, request) ? sweep.points : null;
}

/**
 * A sweep stays for as long as it holds for the request as edited, or for the result on show.
 * @param {State} state
 */
export function sweepOnShow(state) {
  return sweepPointsFor(state, state.request) ?? sweepPointsFor(state, state.shown.request);
}

/**
 * An unfinished run is saved as its groups alone, which is a whole result.
 * @param {State} state
 * @returns {Result}
 */
export function savable(state) {
  const { result, request } = state.shown;
  if (!isFinished(result)) {
    return { ...result, standard: undefined, grouped: undefined, following: undefined };
  }
  return { ...result, sweep: sweepPointsFor(state, request) ?? result.sweep };
}
