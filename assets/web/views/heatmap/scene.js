// What the heatmap shows: which attention, which tokens, and which relations get a dot.

/** @import { Attention, LayerAttention, Relation } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {ReturnType<typeof sceneOf>} Scene */

export const MOST_DOTS = 2000;
// The server's default, for a saved result that doesn't state its own.
const USUAL_THRESHOLD = 0.1;

/** @param {State} state */
export function sceneOf({ shown, layerAttention, dotsAbove, templateInHeatmap, zoom }) {
  const { tokens, groups, relations, attention, settings } = shown.result;
  const ownThreshold = settings.threshold ?? USUAL_THRESHOLD;
  const threshold = dotsAbove ?? ownThreshold;
  // The result lists its relations token by token, which blocks can't.
  const useListed = !layerAttention && attention.block > 1 && threshold >= ownThreshold;
  /** @type {Attention & Partial<LayerAttention>} */
  const map = layerAttention ?? attention;
  const listed = useListed ? relations : null;
  const chosenBy = shown.result.chosen_by;
  return {
    tokens,
    groups,
    chosenBy,
    map,
    listed,
    threshold,
    withTemplate: templateInHeatmap,
    zoom,
  };
}

/**
 * The first and the last token in view. The very first is the sink, and goes with the template.
 * @param {Scene} scene
 */
export function spanOf({ tokens, withTemplate }) {
  if (withTemplate) return { first: 0, last: tokens.length - 1 };
  const roles = tokens.map((token) => token.role);
  const last = roles.lastIndexOf("user");
  return { first: Math.min(last, Math.max(1, roles.indexOf("user"))), last };
}

/**
 * The relations in view that pass the threshold, the strongest first.
 * @param {Scene} scene
 */
export function dotsOf(scene) {
  const { first, last } = spanOf(scene);
  /** @param {number} place */
  const inView = (place) => place >= first && place <= last;
  return (scene.listed ?? cellsAbove(scene.map, scene.threshold))
    .filter(
      ({ source, target, weight }) => weight > scene.threshold && inView(source) && inView(target),
    )
    .sort((one, other) => other.weight - one.weight);
}

/**
 * @param {Attention} map
 * @param {number} threshold
 */
function cellsAbove({ weights, block }, threshold) {
  /** @param {number} cell */
  const middleToken = (cell) => cell * block + Math.floor(block / 2);
  /** @type {Relation[]} */
  const found = [];
  for (const [row, cells] of weights.entries()) {
    for (const [column, weight] of cells.entries()) {
      if (row === column || weight === null || weight <= threshold) continue;
      found.push({ source: middleToken(row), target: middleToken(column), weight });
    }
  }
  return found;
}
