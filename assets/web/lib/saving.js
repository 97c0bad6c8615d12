// What is on screen, in the forms in which it leaves the page.

import { sweepFor, thresholdOnShow } from "./derived.js";
import { OWN_LAYER, lookOf } from "./look.js";
import { isFinished } from "./result.js";

/** @import { Result } from "./result-types.js" */
/** @import { State } from "./state.js" */

/**
 * For a file. An unfinished run is saved as its groups alone, which is a whole result.
 * @param {State} state
 * @returns {Result}
 */
export function savable(state) {
  const { shown, layerAttention } = state;
  const { result } = shown;
  const sweep = sweepFor(state, shown.request);
  const threshold = thresholdOnShow(state);
  const { layer, head } = layerAttention ?? OWN_LAYER;
  const view = {
    ...lookOf(state),
    dotsAbove: threshold === result.settings.threshold ? null : threshold,
    layer: { layer, head },
    layerAttention,
    sweepIsWhole: sweep?.whole,
  };
  const noAnswers = { standard: undefined, grouped: undefined, following: undefined };
  const unfinished = isFinished(result) ? {} : noAnswers;
  return { ...result, ...unfinished, sweep: sweep?.points ?? result.sweep, view };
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
