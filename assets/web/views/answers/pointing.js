// A token of an answer stays pointed at while the mouse is over it, or while it has the focus.

import { byId } from "../../lib/dom.js";

/** @import { Store } from "../../lib/store.js" */

// The parts of the page in which a token of an answer can be pointed at.
const POINTERS = ["both", "entropy-plot", "heatmap-plot"];

/** @param {Store} store */
export function releasePointing(store) {
  const release = () => {
    const { pointedStep, replay } = store.state;
    if (pointedStep && !replay) store.set({ pointedStep: null });
  };
  for (const part of POINTERS.map(byId)) {
    part.addEventListener("pointerleave", ({ pointerType }) => {
      if (pointerType === "mouse" && !part.matches(":focus-within")) release();
    });
    part.addEventListener("focusout", ({ relatedTarget }) => {
      const isStillPointed = POINTERS.map(byId).some(
        (each) => relatedTarget instanceof Node && each.contains(relatedTarget),
      );
      if (!isStillPointed) release();
    });
  }
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") release();
  });
}
