// Undo and Redo, each named for what it would do.

import { byId, onClick, say } from "../../lib/dom.js";
import { travelled } from "../../lib/history.js";

/** @import { Act } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

/** @type {Record<Act, string>} */
const ACTS = {
  merge: "the merge",
  split: "the split",
  drop: "dropping your groups",
  typing: "the typing",
  reset: "the reset",
  example: "opening the example",
  file: "opening the file",
  link: "opening the link",
  mend: "the mend",
  keep: "keeping the words",
  pin: "opening the pinned run",
  unpin: "unpinning",
};
/** @type {Act[]} */
const ON_GROUPS = ["merge", "split", "drop", "mend", "keep"];

/** @param {Store} store */
export function mountHistory(store) {
  mountButton(store, "undo", "undo", () => true);
  mountButton(store, "redo", "redo", () => true);
  mountButton(store, "undo-hand", "undo", (act) => ON_GROUPS.includes(act));
}

/**
 * @param {Store} store
 * @param {string} name
 * @param {"undo" | "redo"} pile
 * @param {(act: Act) => boolean} isOffered
 */
function mountButton(store, name, pile, isOffered) {
  onClick(name, () => store.set(travelled(store.state, pile)));
  store.watch(
    (state) => ({ act: state.lesson ? undefined : state[pile].at(-1)?.act }),
    ({ act }) => {
      byId(name).hidden = !act || !isOffered(act);
      if (act) say(name, `${pile === "undo" ? "Undo" : "Redo"} ${ACTS[act]}`);
    },
  );
}
