// The menu of recorded examples, and what to look at in the one on show.

import { answersAreStale } from "../../lib/derived.js";
import { button, byId, byIdAs, el, say } from "../../lib/dom.js";
import { isUntouchedExample } from "../../lib/history.js";
import { asksBaseModel } from "../../lib/request.js";
import { decoderOf } from "../../views/branches/branches.js";
import { exampleNamed, exampleOpened } from "../recorded.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Example, Recorded } from "../recorded.js" */

/**
 * @param {Store} store
 * @param {Recorded} recorded
 */
export function mountExamples(store, recorded) {
  const menu = byIdAs("examples", HTMLSelectElement);
  /** @param {Example} example */
  const open = (example) => store.set(exampleOpened(store.state, example));
  /** @param {Example} example */
  const isAside = ({ result }) => decoderOf(result) !== undefined;
  menu.addEventListener("change", () => open(exampleNamed(recorded, menu.value)));
  store.watch(
    (state) => ({ offered: suitable(state, recorded), name: currentExample(state) }),
    ({ offered, name }) => {
      const options = offered
        .filter((example) => example.title && !isAside(example))
        .map((example) => el("option", { value: example.name }, example.title ?? ""));
      const current = name ? exampleNamed(recorded, name) : null;
      const [none, ...drawn] = menu.options;
      // An open menu would close.
      const isDrawn = drawn.length === options.length && drawn[0].value === options[0].value;
      if (!isDrawn) menu.replaceChildren(none, ...options);
      menu.value = current?.title && !isAside(current) ? current.name : "";
      say("example-says", current?.caption ?? "");
      say("decoder-example-says", (current && isAside(current) && current.caption) || "");
    },
  );
  store.watch(
    (state) => ({ offered: suitable(state, recorded) }),
    ({ offered }) => {
      const buttons = offered
        .filter(isAside)
        .map((one) => button(one.title ?? "", () => open(one)));
      byId("decoder-examples").replaceChildren(...buttons);
    },
  );
}

/**
 * The page opens on a chat before it can know that its model is a base one.
 * @param {Store} store
 * @param {Recorded} recorded
 */
export function suitExampleToModel(store, recorded) {
  store.watch(
    ({ baseline }) => ({ traits: baseline.traits }),
    () => {
      const { state } = store;
      const [current, offered] = [currentExample(state), suitable(state, recorded)];
      const isUntouched = current && isUntouchedExample(state) && !state.absent?.isRecorded;
      if (!isUntouched || state.work.run || offered.some(({ name }) => name === current)) return;
      if (asksBaseModel(state.request, state.baseline)) store.set(exampleOpened(state, offered[0]));
    },
  );
}

/**
 * @param {State} state
 * @param {Recorded} recorded
 */
function suitable({ request, baseline }, { examples, baseExamples = examples }) {
  return asksBaseModel(request, baseline) ? baseExamples : examples;
}

/** @param {State} state */
function currentExample(state) {
  const { origin } = state.shown;
  if (origin.kind !== "example" || state.lesson) return null;
  return answersAreStale(state) ? null : origin.name;
}
