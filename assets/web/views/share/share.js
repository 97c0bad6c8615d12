// The link, and the downloads of the result and of its figures.

import { button, byId, byIdAs, download, el, onClick, say } from "../../lib/dom.js";
import { identical } from "../../lib/likeness.js";
import { savable, viewOfRequest } from "../../lib/saving.js";
import { onThemeChange } from "../../lib/theme.js";
import { FIGURES, FORMATS, drawFigure, encodeFigure } from "./figures.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountShare(store, can) {
  onClick("make-link", () => can.makeLink?.());
  onClick("save-html", () => can.savePage?.());
  onClick("save-json", () =>
    download("wordfold-result.json", JSON.stringify(savable(store.state))),
  );
  for (const place of byId("views").querySelectorAll("[data-figure]")) {
    if (place instanceof HTMLElement) mountDownload(store, place);
  }
  mountCard(store);
  const box = byIdAs("link", HTMLInputElement);
  store.watch(
    (state) => ({ link: currentLink(state) }),
    ({ link }) => {
      box.hidden = !link;
      // Setting it again would end the selection.
      if (box.value !== (link?.url ?? "")) box.value = link?.url ?? "";
      const outcome = link?.copied ? "Copied." : "Not copied: copy the link below by hand.";
      say("copied", link?.copied === undefined ? "" : outcome);
    },
  );
}

/**
 * A link is on offer only while it leads to what is on screen.
 * @param {State} state
 */
function currentLink(state) {
  const { link, request } = state;
  if (!link || !identical(link.request, request)) return null;
  return link.view === JSON.stringify(viewOfRequest(state)) ? link : null;
}

/**
 * Puts a figure's download button in its place, which names the figure.
 * @param {Store} store
 * @param {HTMLElement} place
 */
function mountDownload(store, place) {
  const { figure: name = "", label } = place.dataset;
  const buttons = FORMATS.map((format) =>
    button(format.toUpperCase(), async () => {
      menu.open = false;
      const svg = await drawFigure(store.state, name);
      download(`wordfold-${name}.${format}`, await encodeFigure(svg, format));
    }),
  );
  const title = "Download this figure";
  const summary = label
    ? el("summary", { title }, ` ${label}`)
    : el("summary", { title, "aria-label": `Download the ${name} figure` });
  const menu = el("details", { class: "wf-download" }, summary, el("div", {}, buttons));
  place.append(menu);
  store.watch(
    (state) => ({ isOffered: FIGURES[name](state) !== null }),
    ({ isOffered }) => {
      place.hidden = !isOffered;
    },
  );
}

/**
 * Shows the card that can be downloaded, while its panel is open.
 * @param {Store} store
 */
function mountCard(store) {
  const panel = byIdAs("share", HTMLDetailsElement);
  const image = byIdAs("card", HTMLImageElement);
  const draw = async () => {
    image.hidden = !panel.open || FIGURES.card(store.state) === null;
    if (image.hidden) return;
    image.src = `data:image/svg+xml,${encodeURIComponent(await drawFigure(store.state, "card"))}`;
  };
  panel.addEventListener("toggle", draw);
  onThemeChange(draw);
  store.watch(({ shown }) => ({ result: shown.result }), draw);
  onClick("see-share", async () => {
    panel.open = true;
    panel.querySelector("summary")?.focus({ preventScroll: true });
    await draw();
    await image.decode().catch(() => {}); // there is no card without answers
    panel.scrollIntoView();
  });
}
