// The state at a step of the lesson: the same, however the visitor came to it.

import { restored, snapshotOf } from "../../lib/history.js";
import { unpacked } from "../../lib/state.js";
import { exampleNamed } from "../recorded.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../recorded.js" */

/**
 * @param {State} state
 * @param {Recorded} recorded
 * @param {number} step
 * @returns {State}
 */
export function atStep(state, recorded, step) {
  const { example, look, cell } = recorded.lesson[step];
  const { name, result } = exampleNamed(recorded, example);
  const { before = snapshotOf(state), chosen = {} } = state.lesson ?? {};
  return {
    ...restored(
      state,
      unpacked(result, { kind: "example", name }, state.baseline, state.request.model),
    ),
    ...look,
    pointedCell: cell ? { ...cell, marked: true } : null,
    lesson: { step, chosen, before },
  };
}

/**
 * Keeps the lesson's step in the address of a page that has no draft, so that a reload finds it.
 * @param {Store} store
 * @param {Recorded} recorded
 */
export function keepLessonStep(store, recorded) {
  const step = Number(new URLSearchParams(location.hash.slice(1)).get("step")) - 1;
  if (recorded.lesson[step]) store.set(atStep(store.state, recorded, step));
  store.watch(
    ({ lesson }) => ({ hash: lesson ? `#step=${lesson.step + 1}` : "" }),
    ({ hash }) => {
      if (hash !== location.hash) history.replaceState(null, "", hash || location.pathname);
    },
  );
}
