// Asks for whatever attention the heatmap lacks: another layer, weaker relations or finer cells.
// And for every head's, while their map is open.

import { addedTo, withoutTasks } from "../lib/changes.js";
import { groupsAreStale } from "../lib/derived.js";
import { hasAttention, layerOnShow } from "../lib/heads.js";
import { OWN_LAYER } from "../lib/look.js";
import { ifOffered } from "../lib/request.js";
import { hasGroupsPerHead } from "../lib/result.js";
import { gridOf, knowsEveryDot, sceneOf } from "../views/heatmap/scene.js";
import { bodyAbout } from "./server/bodies.js";
import { operate } from "./server/operations.js";
import { Unreachable } from "./server/routes.js";
import { messageOf, noteProgress, perform } from "./tasks.js";

/** @import { Zoom } from "../lib/look.js" */
/** @import { LayerChoice } from "../lib/result-types.js" */
/** @import { State } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */

/** @typedef {LayerChoice & {window?: {top: number, left: number, side: number}}} Lack */

// A side of the finest map that the server sends.
const MOST_CELLS = 256;

/**
 * What has failed is asked for again only once something else has been lacking.
 * @param {Store} store
 */
export function keepHeatmapCurrent(store) {
  store.watch(
    (state) => ({ lack: JSON.stringify(lackOf(state)), tokens: state.shown.result.tokens }),
    () => {
      const lack = lackOf(store.state);
      if (lack) perform(store, "attention", (signal) => supply(store, lack, signal));
      else if (store.state.work.attention) store.set(withoutTasks(store.state, "attention"));
    },
  );
  store.watch(
    ({ everyHead, offline, shown: { result } }) => ({
      isLacking: everyHead && !offline && !hasGroupsPerHead(result) && !result.overview,
      tokens: result.tokens,
    }),
    ({ isLacking }) => {
      if (isLacking) addOverview(store);
    },
  );
}

/** @param {Store} store */
export function addOverview(store) {
  return perform(store, "overview", async (signal) => {
    const overview = await operate(
      "overview",
      bodyAbout(store.state.shown.result),
      signal,
      (news) => noteProgress(store, "overview", news),
    );
    store.set(addedTo(store.state, { overview }));
  });
}

/**
 * @param {Store} store
 * @param {Lack} lack
 * @param {AbortSignal} signal
 */
async function supply(store, lack, signal) {
  const body = { ...bodyAbout(store.state.shown.result), ...lack };
  try {
    const map = await operate("attention", body, signal, (news) =>
      noteProgress(store, "attention", news),
    );
    store.set("top" in map ? { closeUp: map } : { layerAttention: map, pointedCell: null });
  } catch (error) {
    if (signal.aborted || error instanceof Unreachable) throw error;
    // The menus go back to what is on show, unless they also choose the groups.
    const { shown, layerAttention, layer: chosen } = store.state;
    const { layer, head } = hasGroupsPerHead(shown.result) ? chosen : (layerAttention ?? OWN_LAYER);
    const from = /** @type {const} */ ({ task: "attention", request: store.state.request });
    store.set({ layer: { layer, head }, failure: { message: messageOf(error), from } });
  }
}

/**
 * @param {State} state
 * @returns {Lack | null}
 */
function lackOf(state) {
  const { shown, layerAttention, offline, zoom, work, baseline } = state;
  const [scene, layer] = [sceneOf(state), layerOnShow(state)];
  const { overview, model } = shown.result;
  const isPerHead = hasGroupsPerHead(shown.result);
  const makesDo =
    (isPerHead || overview) && layer.head !== null && !ifOffered(model.name, baseline);
  if (offline || makesDo) return null;
  // It reads the prompt again, which must not hold the answers up.
  if (isPerHead && state.layer.head === null && (work.run || groupsAreStale(state))) return null;
  if (!hasAttention(state) || (!layerAttention && !knowsEveryDot(scene))) return layer;
  if (!zoom) return null;
  const window = squareAround(zoom, scene.tokens.length);
  return gridOf(scene).block > Math.ceil(window.side / MOST_CELLS) ? { ...layer, window } : null;
}

/**
 * No smaller than the server can send token by token, so that walking seldom leaves it.
 * @param {Zoom} zoom
 * @param {number} tokens
 */
function squareAround({ rows, columns }, tokens) {
  const longest = Math.max(rows[1] - rows[0], columns[1] - columns[0]) + 1;
  const side = Math.min(tokens, Math.max(MOST_CELLS, longest));
  /** @param {Zoom["rows"]} span */
  const startOf = ([first, last]) =>
    Math.max(0, Math.min(tokens - side, first - Math.floor((side - (last - first + 1)) / 2)));
  return { top: startOf(rows), left: startOf(columns), side };
}
