// A button for each recorded example.

import { groupsAreStale } from "../../lib/derived.js";
import { button, byId } from "../../lib/dom.js";
import { exampleOpened } from "../recorded.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../recorded.js" */

/**
 * @param {Store} store
 * @param {Recorded} recorded
 */
export function mountExamples(store, recorded) {
  for (const { name, title } of recorded.examples) {
    const node = button(title, () => store.set(exampleOpened(store.state, recorded, name)));
    byId("examples").append(node);
    store.watch(
      (state) => ({ pressed: currentExample(state) === name }),
      ({ pressed }) => node.setAttribute("aria-pressed", String(pressed)),
    );
  }
}

/** @param {State} state */
function currentExample(state) {
  const { origin } = state.shown;
  return origin.kind === "example" && !groupsAreStale(state) ? origin.name : null;
}
