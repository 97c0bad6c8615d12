// The changes that touch several parts of the state at once. Each gives the next state.

import { groupsAreStale } from "./derived.js";
import { sameAnswers, sameDecoding, sameGroups, sameSweep, sameTypedTokens } from "./likeness.js";
import { OWN_LAYER, checkedView } from "./look.js";
import { withSettings } from "./request.js";
import { isFinished, sameAttention, sameInput } from "./result.js";
import { NOTHING_POINTED } from "./state.js";
import { withoutStaleMend } from "./switching.js";

/** @import { Request } from "./request.js" */
/** @import { Finished, Folded } from "./result-types.js" */
/** @import { Shown, State, Task, TaskName } from "./state.js" */

export const RUN_CUT_OFF = {
  message: "The connection was lost, so the run didn't finish. Press Run to start it again.",
};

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
 * A run that ends so is owed anew, unless the question or the model is another.
 * @param {State} state
 * @param {Request} edit
 * @returns {State}
 */
export function edited(state, edit) {
  const { work, answered, baseline, failure } = state;
  const request = withoutStaleMend(state.request, edit, baseline);
  let next = { ...state, request, stopped: false, mergeRefused: false };
  if (request.settings.threshold !== state.request.settings.threshold) next.dotsAbove = null;
  if (work.run && !sameGroups(work.run.request, request, baseline)) {
    next = { ...withoutTasks(next, "run"), runIsOwed: true };
  }
  if (work.groups && !sameGroups(work.groups.request, request, baseline)) {
    next = withoutTasks(next, "groups");
  }
  if (work.sweep && !sameSweep(work.sweep.request, request, baseline)) {
    next = withoutTasks(next, "sweep");
  }
  if (answered && groupsAreStale(next) && sameGroups(answered.request, request, baseline)) {
    next = showing(next, answered);
  }
  const isAnswered =
    isFinished(next.shown.result) && sameAnswers(next.shown.request, request, baseline);
  if (isAnswered || !sameTypedTokens(state.request, request)) next.runIsOwed = false;
  // Otherwise the next groups clear it, so that it doesn't blink at every key.
  if (!groupsAreStale(next) || !failure?.from) next.failure = null;
  return next;
}

/**
 * Another result goes on show. What was chosen for the last one stays where it still fits.
 * @param {State} state
 * @param {Shown} shown
 * @returns {State}
 */
export function showing(state, shown) {
  const before = state.shown;
  const next = {
    ...withoutTasks(state, "compare", "explain", "inside", "answerAttention"),
    ...NOTHING_POINTED,
    shown,
    answered: isFinished(before.result) ? before : state.answered,
    failure: state.failure?.from ? null : state.failure,
    stopped: false,
    twin: null,
    explained: state.explained && shown.result.explanation !== undefined,
    openGroup: sameInput(before.result, shown.result) ? state.openGroup : null,
  };
  if (sameAttention(before.result, shown.result)) {
    const { overview } = before.result;
    return withAwaitedView(overview && !shown.result.overview ? addedTo(next, { overview }) : next);
  }
  const afresh = { layer: OWN_LAYER, layerAttention: null, closeUp: null, zoom: null };
  return withAwaitedView({ ...withoutTasks(next, "attention", "overview"), ...afresh });
}

/**
 * The result on show has more in it, and is otherwise the same.
 * @param {State} state
 * @param {Partial<Finished>} more
 * @returns {State}
 */
export function addedTo(state, more) {
  return { ...state, shown: { ...state.shown, result: { ...state.shown.result, ...more } } };
}

/**
 * A link's or a draft's view can be checked and taken only once its groups are on show.
 * @param {State} state
 * @returns {State}
 */
export function withAwaitedView(state) {
  const { awaitedView, shown, baseline } = state;
  if (!awaitedView || !sameGroups(awaitedView.request, shown.request, baseline)) return state;
  return { ...state, ...checkedView(awaitedView.view, shown.result).look, awaitedView: null };
}

/**
 * New groups have come. If the model would read just what it read before, the answers stay.
 * @param {State} state
 * @param {Folded} folded
 * @param {Request} request
 */
export function regrouped(state, folded, request) {
  const { shown, baseline } = state;
  const answersHold =
    shown.origin.kind === "model" &&
    isFinished(shown.result) &&
    sameInput(shown.result, folded) &&
    sameDecoding(shown.request, request, baseline);
  // The answers were judged against what was expected then.
  const settings = { ...folded.settings, expected: shown.result.settings.expected };
  const result = answersHold ? { ...shown.result, ...folded, settings } : folded;
  return showing(state, { result, request, origin: { kind: "model" } });
}

/**
 * The dots' slider and the request's threshold are one setting, unless the server has fixed that.
 * @param {State} state
 * @returns {State}
 */
export function thresholdSettled(state) {
  const { dotsAbove: threshold, request, baseline } = state;
  if (threshold === null || "threshold" in baseline.fixed) return state;
  return { ...edited(state, withSettings(request, { threshold })), dotsAbove: null };
}

/**
 * Stop ends all work but that which only ever follows the state: the groups and the heatmap.
 * @param {State} state
 * @returns {State}
 */
export function halted(state) {
  const stopped = state.stopped || state.runIsOwed || Boolean(state.work.run);
  const idle = batchStopped(withoutTasks(state, "run", "compare", "explain", "sweep"));
  return { ...idle, stopped, runIsOwed: false };
}

/**
 * @param {State} state
 * @returns {State}
 */
export function batchStopped(state) {
  const { batch } = state;
  return {
    ...withoutTasks(state, "batch"),
    batch: batch?.goesOn ? { ...batch, goesOn: false } : batch,
  };
}

/**
 * The server is out of reach, so nothing that is under way will be heard of again.
 * A file's run goes on when it is back.
 * @param {State} state
 * @returns {State}
 */
export function disconnected(state) {
  const failure = state.work.run ? RUN_CUT_OFF : state.failure;
  return { ...halted(state), batch: state.batch, work: {}, offline: true, failure };
}
