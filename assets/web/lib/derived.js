// What follows from the state. It is worked out each time, so it can't fall behind.

import { foldOf } from "./folds.js";
import { identical, sameAnswers, sameDecoding, sameGroups, sameSweep } from "./likeness.js";
import { isFinished, sameModel } from "./result.js";

/** @import { Request } from "./request.js" */
/** @import { State } from "./state.js" */

// The server's default, for a saved result that doesn't state its own.
export const USUAL_THRESHOLD = 0.1;

/** @param {State} state */
export function groupsAreStale({ request, shown, baseline }) {
  return !sameGroups(request, shown.request, baseline);
}

/** @param {State} state */
export function answersAreStale({ request, shown, baseline }) {
  return shown.result.standard !== undefined && !sameAnswers(request, shown.request, baseline);
}

/**
 * Whether the answers on show are those of a run that ended early.
 * @param {State} state
 */
export function isCutShort({ shown: { result }, work }) {
  return result.standard !== undefined && !isFinished(result) && !work.run?.streaming;
}

/**
 * Whether grouping or running failed for the request as it now stands.
 * @param {State} state
 */
export function requestFailed({ failure, request }) {
  if (!failure?.from) return false;
  const { task, request: asked } = failure.from;
  return (task === "groups" || task === "run") && identical(asked, request);
}

/**
 * A run brings groups of its own, and what has just failed is not asked again.
 * @param {State} state
 */
export function needsGroups(state) {
  const isIdle = !state.work.run && !requestFailed(state) && !state.offline;
  return groupsAreStale(state) && isIdle && !groupsWaitForRun(state);
}

/**
 * Typing must not spend a visitor's GPU quota, as it would where the model reads before it folds.
 * @param {State} state
 */
export function groupsWaitForRun(state) {
  const { request, baseline } = state;
  const readsFirst = foldOf(request).reading !== "shorter" || request.settings.merge === "drop";
  return baseline.spendsQuota && readsFirst && !answersFollow(state);
}

/**
 * Once a prompt has run, its answers follow the switch and the slider.
 * @param {State} state
 */
export function answersFollow({ request, shown, answered, baseline, stopped }) {
  const last = isFinished(shown.result) ? shown.request : answered?.request;
  if (!last || stopped || !sameDecoding(last, request, baseline)) return false;
  return ["fold", "compression"].some((name) => last.settings[name] !== request.settings[name]);
}

/** @param {State} state */
export function thresholdOnShow({ dotsAbove, request }) {
  return dotsAbove ?? request.settings.threshold ?? USUAL_THRESHOLD;
}

/**
 * @param {State} state
 * @param {Request} request
 */
export function sweepFor({ sweep, shown, baseline }, request) {
  if (!sweep || !sameModel(sweep.model, shown.result.model)) return null;
  return sameSweep(sweep.request, request, baseline) ? sweep : null;
}

/**
 * A sweep stays for as long as it holds for the request as edited, or for the result on show.
 * @param {State} state
 */
export function sweepOnShow(state) {
  return sweepFor(state, state.request) ?? sweepFor(state, state.shown.request);
}
