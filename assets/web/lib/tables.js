// The tables of a visitor's files: one is on show, and the others wait to be asked for.

import { batchStopped } from "./changes.js";

/** @import { Batch, State } from "./state.js" */

/**
 * Puts a new table on show, and numbers it.
 * @param {State} state
 * @param {Batch} batch
 * @returns {State}
 */
export function withNewTable(state, batch) {
  const number = state.otherBatches.length + (state.batch ? 2 : 1);
  return { ...withTable(state, { ...batch, number }), upload: null };
}

/**
 * Puts a table on show. The one that makes way is stopped, and can be carried on later.
 * @param {State} state
 * @param {Batch} batch
 * @returns {State}
 */
export function withTable(state, batch) {
  const stopped = batchStopped(state);
  const otherBatches = [...state.otherBatches, stopped.batch ?? []]
    .flat()
    .filter((other) => other !== batch)
    .sort((one, other) => numberOf(one) - numberOf(other));
  return { ...stopped, batch, otherBatches, filesNotice: null };
}

/** @param {Batch} batch */
export function numberOf({ number = 1 }) {
  return number;
}
