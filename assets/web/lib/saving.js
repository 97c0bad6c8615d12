// What is on screen, in the forms in which it leaves the page.

import { groupsAreStale, sweepFor, thresholdOnShow } from "./derived.js";
import { foldOf } from "./folds.js";
import { lookOf } from "./look.js";
import { bodyOf, withSettings } from "./request.js";
import { isFinished } from "./result.js";

/** @import { Result } from "./result-types.js" */
/** @import { State } from "./state.js" */

/**
 * For a file. An unfinished run is saved as its groups alone, which is a whole result.
 * @param {State} state
 * @returns {Result}
 */
export function savable(state) {
  return { ...savableAlone(state), pinned: state.pins.length ? state.pins : undefined };
}

/**
 * The same without the pinned runs, as one of them is kept.
 * @param {State} state
 * @returns {Result}
 */
export function savableAlone(state) {
  const { layerAttention } = state;
  const { result, sweep } = resultAndSweep(state);
  const threshold = thresholdOnShow(state);
  const view = {
    ...lookOf(state),
    dotsAbove: threshold === result.settings.threshold ? null : threshold,
    layerAttention,
    sweepIsWhole: sweep?.whole,
  };
  const noAnswers = {
    standard: undefined,
    grouped: undefined,
    following: undefined,
    drift: undefined,
  };
  const unfinished = isFinished(result) ? {} : noAnswers;
  return { ...result, ...unfinished, sweep: sweep?.points ?? result.sweep, view };
}

/**
 * A file tells of one request. Groups without answers can take on that of a later sweep.
 * @param {State} state
 */
function resultAndSweep(state) {
  const { result, request } = state.shown;
  const canTakeOn = !isFinished(result) && !groupsAreStale(state);
  const later = canTakeOn && sweepFor(state, state.request);
  if (!later) return { result, sweep: sweepFor(state, request) };
  if (foldOf(result) !== foldOf(later.request)) return { result, sweep: null };
  const { rule, compression, groups, unfold, threshold } = result.settings;
  const { settings } = bodyOf(
    withSettings(later.request, { rule, compression, groups, unfold, threshold }),
  );
  return { result: { ...result, settings }, sweep: later };
}

/**
 * Returns the request for a link. It names the model whose groups are on show, which for an
 * example or a saved result may not be the one that this page would ask.
 * @param {State} state
 */
export function linkedRequest(state) {
  const { request, shown } = state;
  if (shown.origin.kind === "model" || groupsAreStale(state)) return request;
  return { ...request, model: shown.result.model.name };
}

/**
 * For a link or a draft, which hold the request and no result.
 * @param {State} state
 */
export function viewOfRequest(state) {
  const sweep = sweepFor(state, state.request);
  if (!sweep) return lookOf(state);
  const { name, merge, adapter } = sweep.model;
  const { points, whole } = sweep;
  return { ...lookOf(state), sweep: { model: { name, merge, adapter }, points, whole } };
}
