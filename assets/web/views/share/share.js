// The link, and the downloads of the result and of its figures.

import { savable } from "../../lib/derived.js";
import { button, byId, byIdAs, download, onClick } from "../../lib/dom.js";
import { sameRequest } from "../../lib/request.js";
import { FIGURES, FORMATS, drawFigure, encodeFigure, hasFigure } from "./figures.js";

/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */
/** @import { FigureName, Format } from "./figures.js" */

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
  for (const name of FIGURES) {
    for (const format of FORMATS) mountFigureButton(store, name, format);
  }
  const box = byIdAs("link", HTMLInputElement);
  store.watch(
    ({ link, request }) => ({ link: link && sameRequest(link.request, request) ? link : null }),
    ({ link }) => {
      box.hidden = !link;
      box.value = link?.url ?? "";
    },
  );
}

/**
 * @param {Store} store
 * @param {FigureName} name
 * @param {Format} format
 */
function mountFigureButton(store, name, format) {
  const node = button(`${name}.${format}`, async () => {
    const svg = await drawFigure(store.state, name);
    download(`wordfold-${name}.${format}`, await encodeFigure(svg, format));
  });
  byId("figures").append(node);
  store.watch(
    (state) => ({ offered: hasFigure(state, name) }),
    ({ offered }) => {
      node.hidden = !offered;
    },
  );
}
