// A token's likeliest choices, just under the answer in which it is pointed at.

import { byId, el } from "../../lib/dom.js";
import { comparable } from "../entropy/pairs.js";
import { stepLine, topFive } from "../entropy/top-five.js";

/** @import { Store } from "../../lib/store.js" */

/** @param {Store} store */
export function mountChoices(store) {
  const [answers, panel] = [byId("both"), byId("choices")];
  const close = () => {
    const { pointedStep } = store.state;
    if (pointedStep?.inAnswer) store.set({ pointedStep: { ...pointedStep, inAnswer: false } });
  };
  answers.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType === "mouse") close();
  });
  answers.addEventListener("focusout", ({ relatedTarget }) => {
    if (!(relatedTarget instanceof Node && answers.contains(relatedTarget))) close();
  });
  document.addEventListener("pointerdown", ({ target }) => {
    if (!(target instanceof Node && answers.contains(target))) close();
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") close();
  });
  store.watch(
    ({ shown, pointedStep }) => ({ result: shown.result, pointedStep }),
    ({ result, pointedStep }) => {
      const at = pointedStep?.inAnswer ? comparable(result, pointedStep) : null;
      panel.hidden = !at;
      if (at) panel.replaceChildren(el("p", {}, stepLine(result, at)), ...topFive(result, at));
    },
  );
}
