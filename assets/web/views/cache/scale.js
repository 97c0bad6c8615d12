// Why it matters: a large model's cache beside one GPU's memory, folded by the ratio on show.

import { byId, byIdAs, el, say } from "../../lib/dom.js";
import { cacheRatio } from "../../lib/result.js";
import { count, times } from "../../lib/wording.js";
import { GPU, LENGTHS, SHAPES, cacheBytes, cacheSum } from "./large-models.js";
import { inGigabytes, pastWindow, roomNeeded } from "./large-models.js";

/** @import { Store } from "../../lib/store.js" */
/** @import { Shape } from "./large-models.js" */

/** @param {Store} store */
export function mountScale(store) {
  const model = byIdAs("scale-model", HTMLSelectElement);
  const length = byIdAs("scale-length", HTMLInputElement);
  model.replaceChildren(...SHAPES.map(({ name }) => el("option", {}, name)));
  length.max = String(LENGTHS.length - 1);
  length.value = length.max;

  const redraw = () => {
    // It is rounded as it is shown, so that a visitor's own division gives the same.
    const ratio = parseFloat(times(cacheRatio(store.state.shown.result)));
    draw(SHAPES[model.selectedIndex], LENGTHS[length.valueAsNumber], ratio);
  };
  model.addEventListener("change", redraw);
  length.addEventListener("input", redraw);
  store.watch(({ shown }) => ({ ratio: cacheRatio(shown.result) }), redraw);
}

/**
 * @param {Shape} shape
 * @param {number} tokens
 * @param {number} ratio
 */
function draw(shape, tokens, ratio) {
  const original = cacheBytes(shape, tokens);
  const folded = original / ratio;
  const longest = Math.max(original, folded, GPU.bytes);
  byId("scale-bars").style.setProperty("--gpu", `${(100 * GPU.bytes) / longest}%`);
  byId("scale-bars").replaceChildren(
    memoryBar("original", "Original cache", original, longest),
    memoryBar("folded", `Folded ${times(ratio)}, as above`, folded, longest),
    memoryBar("gpu", `One GPU (${GPU.name})`, GPU.bytes, longest),
  );
  byId("scale-length").setAttribute("aria-valuetext", count(tokens, "token"));
  say("scale-tokens", count(tokens, "token"));
  say("scale-sum", cacheSum(shape, tokens));
  say("scale-room", roomNeeded(shape, tokens, ratio));
  say("scale-window", pastWindow(shape, tokens));
}

/**
 * @param {"original" | "folded" | "gpu"} kind
 * @param {string} name
 * @param {number} bytes
 * @param {number} longest the bytes of a full bar
 */
function memoryBar(kind, name, bytes, longest) {
  const label = el("p", {}, `${name}: `, el("strong", {}, inGigabytes(bytes)));
  const fill = el("div", { "data-kind": kind, style: `width: ${(100 * bytes) / longest}%` });
  return el("div", {}, label, el("div", { class: "wf-memory" }, fill));
}
