// The switch between the folds, drawn as a timeline of the model's reading.

import { byId, el } from "../../lib/dom.js";
import { FOLDS, foldOf } from "../../lib/folds.js";
import { capitalised } from "../../lib/wording.js";

/** @import { FoldRow } from "../../lib/folds.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountTimeline(store, can) {
  for (const fold of FOLDS) mountStop(store, can, fold);
}

/**
 * @param {Store} store
 * @param {Abilities} can
 * @param {FoldRow} fold
 */
function mountStop(store, can, fold) {
  const { name, when, knows, saves } = fold;
  const radio = el("input", { type: "radio", name: "wf-fold", value: name });
  const stop = el("span", { class: "wf-stop" }, radio, `Fold the ${name}`);
  const lines = [`Knows ${knows}. `, `Saves ${saves}.`].map((line) => el("span", {}, line));
  const facts = el("span", { class: "wf-facts" }, lines);
  byId("fold").append(el("label", {}, stop, el("strong", {}, capitalised(when)), facts));
  radio.addEventListener("change", () => can.foldInstead?.(name));
  store.watch(
    ({ request }) => ({
      isChosen: foldOf(request) === fold,
      isAtHand: can.foldInstead !== undefined && (can.hasFold?.(name) ?? true),
    }),
    ({ isChosen, isAtHand }) => {
      radio.checked = isChosen;
      radio.disabled = !isChosen && !isAtHand;
    },
  );
}
