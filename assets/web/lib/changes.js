// The changes that touch several parts of the state at once. Each gives the next state.

import { groupsAreStale } from "./derived.js";
import { sameGroups, sameSweep } from "./request.js";
import { sameAttention } from "./result.js";
import { NOTHING_POINTED, unpacked } from "./state.js";

/** @import { Request } from "./request.js" */
/** @import { Result } from "./result-types.js" */
/** @import { Origin, Shown, State, Task, TaskName } from "./state.js" */

/**
 * @param {State} state
 * @param {TaskName} name
 * @param {Task} task
 * @returns {State}
 */
export function withTask(state, name, task) {
  return { ...state, work: { ...state.work, [name]: task } };
}

/**
 * @param {State} state
 * @param {TaskName[]} names
 * @returns {State}
 */
export function withoutTasks(state, ...names) {
  const work = { ...state.work };
  for (const name of names) delete work[name];
  return { ...state, work };
}

/**
 * The visitor has changed the request. Work that can no longer be shown for it ends.
 * @param {State} state
 * @param {Request} request
 */
export function edited(state, request) {
  const { run, sweep } = state.work;
  let next = { ...state, request, stopped: false, mergeRefused: false };
  if (run && !sameGroups(run.request, request)) next = withoutTasks(next, "run");
  if (sweep && !sameSweep(sweep.request, request)) next = withoutTasks(next, "sweep");
  // Otherwise the next groups clear it, so that it doesn't blink at every key.
  if (!groupsAreStale(next)) next.failure = null;
  return next;
}

/**
 * Another result goes on show. What was chosen for the last one stays where it still fits.
 * @param {State} state
 * @param {Shown} shown
 * @returns {State}
 */
export function showing(state, shown) {
  const [before, after] = [state.shown.result, shown.result];
  const next = {
    ...withoutTasks(state, "compare"),
    ...NOTHING_POINTED,
    shown,
    failure: null,
    stopped: false,
    twin: null,
  };
  if (!sameAttention(before, after)) {
    return {
      ...withoutTasks(next, "attention"),
      layerAttention: null,
      zoom: null,
      dotsAbove: null,
    };
  }
  if (before.settings.threshold !== after.settings.threshold) return { ...next, dotsAbove: null };
  return next;
}

/**
 * An example or a file takes the place of both the result and the request, and ends the lesson.
 * @param {State} state
 * @param {Result} result
 * @param {Origin} origin
 * @returns {State}
 */
export function opened(state, result, origin) {
  const { request, shown, sweep } = unpacked(result, origin, state.baseline);
  return { ...showing(withoutTasks(state, "run", "sweep"), shown), request, sweep, lesson: null };
}

/**
 * Stop ends all work but grouping, which only ever follows the request.
 * @param {State} state
 * @returns {State}
 */
export function halted(state) {
  const stopped = state.stopped || Boolean(state.work.run || state.work.sweep);
  return { ...withoutTasks(state, "run", "compare", "attention", "sweep", "batch"), stopped };
}
