// One tab stop for a long row of items; the arrow keys move within it.

/**
 * @param {HTMLElement} container
 * @param {(index: number | null) => void} onPoint gets the `data-index` under pointer or focus
 */
export function roving(container, onPoint) {
  /** @param {Event} event */
  const point = ({ target }) => {
    const item = target instanceof Element ? target.closest("[data-index]") : null;
    onPoint(item ? Number(item.getAttribute("data-index")) : null);
  };
  container.addEventListener("pointerover", point);
  container.addEventListener("focusin", (event) => {
    if (!(event.target instanceof HTMLElement)) return;
    container.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    event.target.tabIndex = 0;
    point(event);
  });
  container.addEventListener("keydown", (event) => {
    const items = [...container.querySelectorAll("[tabindex]")];
    const at = items.findIndex((item) => item === event.target);
    const right = getComputedStyle(container).direction === "rtl" ? -1 : 1;
    /** @type {Record<string, number>} */
    const moves = { ArrowRight: at + right, ArrowLeft: at - right, Home: 0, End: items.length - 1 };
    const next = items[moves[event.key]];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  });
}
