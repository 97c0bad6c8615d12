// What the heatmap shows: which attention, which tokens, and which relations get a dot.

import { stepOnShow } from "../../lib/attended.js";
import { USUAL_THRESHOLD, thresholdOnShow } from "../../lib/derived.js";
import { foldOf } from "../../lib/folds.js";
import {
  coarseMaps,
  groupsOnShow,
  hasAttention,
  layerOnShow,
  scoresOnShow,
} from "../../lib/heads.js";
import { OWN_LAYER, sameLayer } from "../../lib/look.js";
import { coveredCount, hasGroupsPerHead, surroundings } from "../../lib/result.js";

/** @import { Zoom } from "../../lib/look.js" */
/** @import { Attention, CloseUp, Group, Relation } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {ReturnType<typeof sceneOf>} Scene */

export const MOST_DOTS = 2000;
// A result lists no more than these, however low its threshold.
const MOST_LISTED = 50_000;
/** @type {Relation[]} */
const NONE = [];
/** @type {Group[]} */
const NO_GROUPS = [];

/** @param {State} state */
export function sceneOf(state) {
  const { shown, closeUp, templateInHeatmap, zoom } = state;
  const { tokens, relations, attention, settings, overview, choice, model } = shown.result;
  const wanted = layerOnShow(state);
  // Until the head's own attention comes, its small picture stands in, or else the last one does.
  const coarse =
    overview && wanted.head !== null && !hasAttention(state)
      ? coarseMaps(overview, tokens.length)[wanted.layer]?.[wanted.head]
      : undefined;
  const layerAttention = coarse ? null : state.layerAttention;
  const { layer, head } = coarse ? wanted : (layerAttention ?? OWN_LAYER);
  const isCloser = zoom && closeUp && sameLayer(closeUp, { layer, head }) && covers(closeUp, zoom);
  // The lesson's heatmap comes before it has spoken of groups or answers.
  const answerAttention =
    state.lesson || state.scoresInHeatmap ? undefined : shown.result.answer_attention;
  const answerLane = stepOnShow(state)?.lane ?? "standard";
  return {
    tokens,
    answerAttention,
    answerLane,
    answerSteps: answerAttention && shown.result[answerLane]?.steps,
    covered: coveredCount(shown.result),
    groups: state.lesson ? NO_GROUPS : groupsOnShow(state),
    chosenBy: shown.result.chosen_by,
    choice,
    scores: state.lesson || answerAttention ? undefined : scoresOnShow(state),
    drops: model.merge === "drop",
    // Whether this is the very attention that the groups on show were chosen from.
    isTheChoosers: sameLayer({ layer, head }, hasGroupsPerHead(shown.result) ? wanted : OWN_LAYER),
    hasGroupsPerHead: hasGroupsPerHead(shown.result),
    reachesTemplate: foldOf(shown.result).reachesTemplate,
    isCoarse: coarse !== undefined,
    layer,
    head,
    /** @type {Attention} */
    map: coarse ?? layerAttention ?? attention,
    closeUp: isCloser ? closeUp : null,
    listed: coarse ? NONE : (layerAttention?.relations ?? relations),
    listedAbove: layerAttention?.listed_above ?? settings.threshold ?? USUAL_THRESHOLD,
    threshold: thresholdOnShow(state),
    withTemplate: templateInHeatmap || surroundings(tokens) === "memory",
    zoom,
    // A step of the lesson must go on showing what its text says.
    zoomable: state.lesson === null,
  };
}

/**
 * @param {CloseUp} closeUp
 * @param {Zoom} zoom
 */
function covers({ top, left, block, weights }, { rows, columns }) {
  const [bottom, right] = [top + block * weights.length, left + block * weights[0].length];
  return top <= rows[0] && rows[1] < bottom && left <= columns[0] && columns[1] < right;
}

/**
 * The finest cells at hand for what is in view.
 * @param {Scene} scene
 */
export function gridOf({ closeUp, map }) {
  return closeUp ?? { ...map, top: 0, left: 0 };
}

/**
 * All that can be seen without a zoom. The very first token is the sink, and goes with the template.
 * @param {Scene} scene
 * @returns {Zoom}
 */
export function wholeOf({ tokens, withTemplate, reachesTemplate }) {
  const roles = tokens.map((token) => (reachesTemplate ? "user" : token.role));
  const last = withTemplate ? tokens.length - 1 : roles.lastIndexOf("user");
  const first = withTemplate ? 0 : Math.min(last, Math.max(1, roles.indexOf("user")));
  return { rows: [first, last], columns: [first, last] };
}

/** @param {Scene} scene */
export function inView(scene) {
  return scene.zoom ?? wholeOf(scene);
}

/**
 * @param {Zoom} area
 * @param {number} row
 * @param {number} column
 */
export function holds({ rows, columns }, row, column) {
  return rows[0] <= row && row <= rows[1] && columns[0] <= column && column <= columns[1];
}

/**
 * Whether every relation above the threshold is known. Blocks hide them, so they must be listed.
 * @param {Scene} scene
 */
export function knowsEveryDot({ map, listed, listedAbove, threshold }) {
  if (map.block === 1) return true;
  const wasCut = listed.length >= MOST_LISTED && listed.every(({ weight }) => weight > threshold);
  return threshold >= listedAbove && !wasCut;
}

/**
 * The known relations in view that pass the threshold, the strongest first.
 * @param {Scene} scene
 */
export function dotsOf(scene) {
  const { map, listed, threshold } = scene;
  const area = inView(scene);
  return (map.block === 1 ? cellsAbove(map, threshold) : listed)
    .filter(({ source, target, weight }) => weight > threshold && holds(area, source, target))
    .sort((one, other) => other.weight - one.weight);
}

/**
 * @param {Attention} map
 * @param {number} threshold
 */
function cellsAbove({ weights }, threshold) {
  /** @type {Relation[]} */
  const found = [];
  for (const [source, cells] of weights.entries()) {
    for (const [target, weight] of cells.entries()) {
      if (source !== target && weight !== null && weight > threshold) {
        found.push({ source, target, weight });
      }
    }
  }
  return found;
}
