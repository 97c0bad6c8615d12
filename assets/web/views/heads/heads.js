// Every head at a glance: how much of the prompt it kept, or where it looks.

import { byId, byIdAs, el, say } from "../../lib/dom.js";
import { layerOnShow } from "../../lib/heads.js";
import { OWN_LAYER, sameLayer } from "../../lib/look.js";
import { Plot } from "../../lib/plot.js";
import { hasGroupsPerHead } from "../../lib/result.js";
import { groupsTitle } from "../groups/captions.js";
import { cellOf, gridOf, headsFigure, shadingOf } from "./figure.js";

/** @import { LayerChoice, Result } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

const TOKENS_IN_A_STRETCH = 12;

/**
 * @param {Store} store
 * @param {LayerChoice} layer
 */
export function chooseLayer(store, layer) {
  const { layerAttention, failure } = store.state;
  store.set({
    layer,
    layerAttention: sameLayer(layer, OWN_LAYER) ? null : layerAttention,
    failure: failure?.from?.task === "attention" ? null : failure,
    pointedCell: null,
    pointedGroup: null,
  });
}

/** @param {Result} result */
export function headsKey(result) {
  return hasGroupsPerHead(result)
    ? "Each cell is a head: the darker, the more it kept."
    : "Each triangle is the heatmap of one head, one of the model's many readers, on its own scale and without the first token.";
}

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountHeads(store, can) {
  const [panel, plot] = [byIdAs("heads", HTMLDetailsElement), new Plot("heads")];
  panel.addEventListener("toggle", () => {
    if (!hasGroupsPerHead(store.state.shown.result)) store.set({ everyHead: panel.open });
  });
  mountChoosing(store, plot);
  store.watch(
    ({ shown: { result }, layer, everyHead }) => ({
      cache: result.cache,
      overview: result.overview,
      layer,
      everyHead,
    }),
    ({ cache, overview, everyHead }) => {
      const { result } = store.state.shown;
      const [grid, chosen] = [gridOf(result, false), layerOnShow(store.state)];
      panel.hidden = !cache && !overview && !can.run;
      panel.open = everyHead || cache !== undefined;
      plot.draw((width) => grid && headsFigure(result, grid, chosen, width));
    },
  );
  store.watch(
    (state) => ({ line: lineUnder(state) }),
    ({ line }) => say("heads-says", line),
  );
  store.watch(
    ({ shown, templateInGroups }) => ({ cache: shown.result.cache, templateInGroups }),
    () => drawKept(store.state),
  );
}

/** @param {State} state */
function lineUnder(state) {
  const { result } = state.shown;
  if (hasGroupsPerHead(result)) return `${groupsTitle(state)}.`;
  if (result.overview) return `${headsKey(result)} Press one to see it large.`;
  return state.work.overview ? "Reading the prompt…" : "That couldn't be computed.";
}

/**
 * @param {Store} store
 * @param {Plot} plot
 */
function mountChoosing(store, plot) {
  /** @type {(x: number, y: number) => void} */
  const choose = (x, y) => {
    const grid = gridOf(store.state.shown.result, false);
    if (!grid) return;
    const [layer, head] = (grid.layersAcross ? [x, y] : [y, x]).map((at) => Math.floor(at + 0.5));
    const isInside = layer >= 0 && layer < grid.layers && head >= 0 && head < grid.heads;
    if (isInside) chooseLayer(store, { layer, head });
  };
  /** @type {(right: number, down: number) => () => void} */
  const step = (right, down) => () => {
    const grid = gridOf(store.state.shown.result, false);
    const at = grid && cellOf(grid, layerOnShow(store.state));
    choose(at ? at.x + right : 0, at ? at.y + down : 0);
  };
  plot.onPoint(({ x, y, pressed }) => pressed && choose(x, y));
  plot.onKeys({
    ArrowUp: step(0, -1),
    ArrowDown: step(0, 1),
    ArrowLeft: step(-1, 0),
    ArrowRight: step(1, 0),
  });
}

/** @param {State} state */
function drawKept({ shown: { result }, templateInGroups }) {
  const box = byId("kept-text");
  byId("kept").hidden = !hasGroupsPerHead(result);
  if (!result.cache) return box.replaceChildren();
  const { shaded, heads, key } = shadingOf(result, result.cache, templateInGroups);
  const covered = shaded.filter(({ isCovered }) => isCovered);
  const spans = covered.map(({ label, keepers, strength }) => {
    const title = `${keepers} of ${heads} heads keep this whole`;
    return el("span", { style: `--strength: ${100 * strength}%`, title }, label);
  });
  const question = shaded.slice(covered.length).map(({ label }) => label);
  const framed = question.length ? [el("span", { class: "wf-uncovered" }, question.join(""))] : [];
  box.replaceChildren(...spans, ...framed);
  say("kept-key", key);
  // A long prompt opens on its most kept stretch before the question.
  const sums = shaded
    .slice(0, -3 * TOKENS_IN_A_STRETCH)
    .map((_, i) =>
      shaded.slice(i, i + TOKENS_IN_A_STRETCH).reduce((sum, one) => sum + one.strength, 0),
    );
  const best = spans[sums.indexOf(Math.max(...sums))];
  box.scrollTop = (best?.offsetTop ?? 0) - box.clientHeight / 3;
}
