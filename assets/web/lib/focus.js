// When the focused control is hidden or removed, the focus moves to what held it.

/** @import { Store } from "./store.js" */

/** @param {Store} store */
export function keepFocus(store) {
  /** @type {HTMLElement[]} */
  let outwards = [];
  document.addEventListener("focusin", (event) => {
    outwards = event.composedPath().filter((node) => node instanceof HTMLElement);
  });
  document.addEventListener("focusout", ({ target }) => {
    // A control that is still there a moment later was left on purpose.
    setTimeout(() => {
      const wasLeft = target === outwards[0] && outwards[0].checkVisibility();
      if (wasLeft && document.activeElement === document.body) outwards = [];
    });
  });

  function rescue() {
    if (!outwards.length || outwards[0].checkVisibility()) return;
    const holder = outwards.find((node) => node.checkVisibility() && node.offsetHeight > 0);
    if (!holder) return;
    if (!holder.hasAttribute("tabindex")) holder.tabIndex = -1;
    holder.focus({ preventScroll: true });
  }

  // After every view has been drawn.
  store.watch(
    (state) => ({ state }),
    () => queueMicrotask(rescue),
  );
}
