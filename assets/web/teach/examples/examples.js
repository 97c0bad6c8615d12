// A button for each recorded example, and what to look at in the one on show.

import { answersAreStale } from "../../lib/derived.js";
import { button, byId, say } from "../../lib/dom.js";
import { exampleNamed, exampleOpened } from "../recorded.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../recorded.js" */

/**
 * @param {Store} store
 * @param {Recorded} recorded
 */
export function mountExamples(store, recorded) {
  for (const example of recorded.examples) {
    const node = button(example.title, () => store.set(exampleOpened(store.state, example)));
    byId("examples").append(node);
    store.watch(
      (state) => ({ pressed: currentExample(state) === example.name }),
      ({ pressed }) => node.setAttribute("aria-pressed", String(pressed)),
    );
  }
  store.watch(
    (state) => ({ name: currentExample(state) }),
    ({ name }) => say("example-says", (name && exampleNamed(recorded, name).caption) ?? ""),
  );
}

/** @param {State} state */
function currentExample(state) {
  const { origin } = state.shown;
  if (origin.kind !== "example" || state.lesson) return null;
  return answersAreStale(state) ? null : origin.name;
}
