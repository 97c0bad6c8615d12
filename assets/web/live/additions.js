// Asks the model for more than the result holds: another layer, another decoder, a sweep.

import { withoutTasks } from "../lib/changes.js";
import { recordedTwin } from "../teach/recorded.js";
import { bodyAbout, checkedBody } from "./server/bodies.js";
import { channels } from "./server/channels.js";
import { perform } from "./tasks.js";

/** @import { SweepPoint } from "../lib/result-types.js" */
/** @import { LayerChoice } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */
/** @import { Recorded } from "../teach/recorded.js" */
/** @import { Limits } from "./setup.js" */

/**
 * @param {Store} store
 * @param {LayerChoice} wanted
 */
export function chooseLayer(store, wanted) {
  if (store.state.failure?.from?.task === "attention") store.set({ failure: null });
  const isTheResultsOwn = wanted.layer === 0 && wanted.head === null;
  if (isTheResultsOwn) {
    store.set({
      ...withoutTasks(store.state, "attention"),
      layerAttention: null,
      pointedCell: null,
    });
    return;
  }
  const body = { ...bodyAbout(store.state.shown.result), ...wanted };
  /** @param {AbortSignal} signal */
  const job = async (signal) => {
    store.set({ pointedCell: null });
    const layerAttention = await channels.attention.call(body, signal);
    store.set({ layerAttention, pointedCell: null });
  };
  perform(store, "attention", job, { wanted });
}

/**
 * @param {Store} store
 * @param {Recorded} recorded
 * @param {string} decoder
 */
export function findTwin(store, recorded, decoder) {
  const twin = recordedTwin(store.state, recorded, decoder);
  if (twin) {
    store.set({ twin });
    return;
  }
  const body = bodyAbout(store.state.shown.result, { decoder });
  perform(store, "compare", async (signal) => {
    store.set({ twin: await channels.compare.call(body, signal) });
  });
}

/**
 * Sweeps the request as edited, which the result on show may not have caught up with.
 * @param {Store} store
 * @param {Limits} limits
 */
export function sweep(store, limits) {
  const { request, shown, work } = store.state;
  if (work.sweep) return;
  const { model } = shown.result;
  /** @type {SweepPoint[]} */
  let points = [];
  store.set({ stopped: false });
  perform(store, "sweep", async (signal) => {
    const body = { ...checkedBody(request, limits), made_by: model };
    await channels.sweep.call(body, signal, ({ point }) => {
      if (!point) return;
      points = [...points, point];
      store.set({ sweep: { request, model, points } });
    });
  });
}
