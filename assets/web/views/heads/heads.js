// Every head at a glance: how much of the prompt it kept, or where it looks.

import { byId, byIdAs, say } from "../../lib/dom.js";
import { layerOnShow } from "../../lib/heads.js";
import { OWN_LAYER, sameLayer } from "../../lib/look.js";
import { Plot } from "../../lib/plot.js";
import { hasGroupsPerHead } from "../../lib/result.js";
import { count, sentences } from "../../lib/wording.js";
import { groupsTitle } from "../groups/captions.js";
import { AXIS_PX, cellOf, gridOf, headsFigure } from "./figure.js";

/** @import { LayerChoice, Result } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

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
  const { heads, kv_heads: shared } = result.model;
  const sharing =
    heads && shared && heads > shared
      ? `A layer's ${heads} query heads share ${count(shared, "key-value head")}, which hold the cache.`
      : null;
  const cells = hasGroupsPerHead(result)
    ? "Each cell is a key-value head: the darker, the more it kept."
    : "Each triangle is the heatmap of one query head, on its own scale and without the first token.";
  return sentences(cells, sharing);
}

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountHeads(store, can) {
  const panel = byIdAs("heads", HTMLDetailsElement);
  const plot = new Plot("heads", (drawn) => {
    scrollToChosen(store.state);
    drawn.on("plotly_afterplot", () => scrollToChosen(store.state));
  });
  panel.addEventListener("toggle", () => store.set({ everyHead: panel.open }));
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
      panel.open = everyHead;
      plot.draw((width) => grid && headsFigure(result, grid, chosen, width));
    },
  );
  store.watch(
    (state) => ({ line: lineUnder(state) }),
    ({ line }) => say("heads-says", line),
  );
}

/** @param {State} state */
function lineUnder(state) {
  const { result } = state.shown;
  if (hasGroupsPerHead(result)) return `${headsKey(result)} ${groupsTitle(state)}.`;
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

/**
 * Brings the chosen head's row into the map's frame, if it is out of sight.
 * @param {State} state
 */
function scrollToChosen(state) {
  const grid = gridOf(state.shown.result, false);
  if (!grid || grid.layersAcross) return;
  const frame = byId("heads-frame");
  const rowHeight = (frame.scrollHeight - AXIS_PX) / grid.layers;
  const top = AXIS_PX + layerOnShow(state).layer * rowHeight;
  const isInSight =
    top >= frame.scrollTop && top + rowHeight <= frame.scrollTop + frame.clientHeight;
  if (!isInSight) frame.scrollTop = top - frame.clientHeight / 2;
}
