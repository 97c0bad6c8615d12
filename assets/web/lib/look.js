// How the visitor chose to look at a result. It travels as `view` in files, links and drafts.

/** @import { LayerAttention, LayerChoice, Model, Result, SweepPoint } from "./result-types.js" */

/** @typedef {[first: number, last: number]} Span of tokens */
/** @typedef {{rows: Span, columns: Span}} Zoom */

/**
 * @typedef {object} Look
 * @property {boolean} templateInGroups
 * @property {boolean} templateInHeatmap
 * @property {boolean} scoresInHeatmap the bars that chose the groups, in place of the answer's rows
 * @property {boolean} entropyItself in place of how grouping changed it
 * @property {boolean} explained whether the groups are coloured by the harm that they did
 * @property {number | null} openGroup the place of the one that is looked into
 * @property {TokenColours} tokenColours in the answers
 * @property {number | null} dotsAbove null for the request's own threshold
 * @property {LayerChoice} layer
 * @property {Zoom | null} zoom
 * @property {boolean} everyHead whether the map of heads is open
 * @property {SweepView} sweepView
 * @property {boolean} everyLine of the sweep
 */

/** @typedef {"none" | "entropy" | "drift"} TokenColours */
/** @typedef {"prompt" | "drift" | "kept"} SweepView */
/** @typedef {Record<string, unknown>} Fields */

/** @type {LayerChoice} */
export const OWN_LAYER = { layer: 0, head: null };
/** @type {Look} */
export const PLAIN_LOOK = {
  templateInGroups: false,
  templateInHeatmap: false,
  scoresInHeatmap: false,
  entropyItself: false,
  explained: false,
  openGroup: null,
  tokenColours: "none",
  dotsAbove: null,
  layer: OWN_LAYER,
  zoom: null,
  everyHead: false,
  sweepView: "prompt",
  everyLine: false,
};
const MOST_SWEEP_POINTS = 100;

/**
 * @param {Look} state
 * @returns {Look}
 */
export function lookOf(state) {
  const names = /** @type {(keyof Look)[]} */ (Object.keys(PLAIN_LOOK));
  return { ...PLAIN_LOOK, ...Object.fromEntries(names.map((name) => [name, state[name]])) };
}

/**
 * @param {unknown} value
 * @returns {TokenColours}
 */
export function asTokenColours(value) {
  return value === "entropy" || value === "drift" ? value : "none";
}

/**
 * @param {unknown} value
 * @returns {SweepView}
 */
export function asSweepView(value) {
  return value === "drift" || value === "kept" ? value : "prompt";
}

/**
 * @param {LayerChoice} one
 * @param {LayerChoice} other
 */
export function sameLayer(one, other) {
  return one.layer === other.layer && one.head === other.head;
}

/**
 * A folded cache opens on the head that its result names.
 * @param {LayerChoice} layer
 * @param {Result["cache"]} cache
 * @returns {LayerChoice}
 */
export function resolvedLayer(layer, cache) {
  return cache && layer.head === null ? { layer: cache.shown[0], head: cache.shown[1] } : layer;
}

/**
 * A view comes from anyone, so each part that doesn't fit the result takes its plain form.
 * @param {unknown} view
 * @param {Result} result
 */
export function checkedView(view, { tokens, groups, model, explanation, cache }) {
  const given = fieldsOf(view);
  const { rows, columns } = fieldsOf(given.zoom);
  const layer = checkedLayer(
    given.layer,
    cache ? { layers: cache.groups.length, heads: cache.groups[0].length } : model,
  );
  const hasZoom = isSpan(rows, tokens.length) && isSpan(columns, tokens.length);
  /** @type {Look} */
  const look = {
    templateInGroups: given.templateInGroups === true,
    templateInHeatmap: given.templateInHeatmap === true,
    scoresInHeatmap: given.scoresInHeatmap === true,
    entropyItself: given.entropyItself === true,
    explained: explanation !== undefined && (view === undefined || given.explained === true),
    openGroup: !cache && isPlace(given.openGroup, groups.length) ? given.openGroup : null,
    tokenColours: asTokenColours(given.tokenColours),
    dotsAbove: isShare(given.dotsAbove) ? given.dotsAbove : null,
    layer,
    zoom: hasZoom ? { rows, columns } : null,
    everyHead: given.everyHead === true,
    sweepView: asSweepView(given.sweepView),
    everyLine: given.everyLine === true,
  };
  const map = given.layerAttention;
  const layerAttention =
    isMap(map, tokens.length) && sameLayer(map, resolvedLayer(layer, cache)) ? map : null;
  return { look, layerAttention, sweepIsWhole: given.sweepIsWhole !== false };
}

/**
 * The sweep in a link's or a draft's view, which has no result to hold it.
 * @param {unknown} view
 */
export function checkedSweep(view) {
  const { model, points, whole } = fieldsOf(fieldsOf(view).sweep);
  const fits = isListOf(points, isSweepPoint) && points.length <= MOST_SWEEP_POINTS;
  if (!fits || typeof fieldsOf(model).name !== "string") return null;
  return { model: /** @type {Model} */ (model), points, whole: whole === true };
}

/**
 * @param {unknown} value
 * @returns {Fields}
 */
function fieldsOf(value) {
  return typeof value === "object" && value ? /** @type {Fields} */ (value) : {};
}

/**
 * @template Item
 * @param {unknown} value
 * @param {(item: unknown) => item is Item} isItem
 * @returns {value is Item[]}
 */
function isListOf(value, isItem) {
  return Array.isArray(value) && value.every(isItem);
}

/**
 * @param {unknown} value
 * @returns {value is number}
 */
function isShare(value) {
  return typeof value === "number" && value >= 0 && value <= 1;
}

/**
 * @param {unknown} value
 * @param {number} total
 * @returns {value is number}
 */
function isPlace(value, total) {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value < total;
}

/**
 * @param {unknown} value
 * @param {number} tokens
 * @returns {value is Span}
 */
function isSpan(value, tokens) {
  if (!Array.isArray(value) || value.length !== 2) return false;
  return isPlace(value[1], tokens) && isPlace(value[0], value[1] + 1);
}

/**
 * @param {unknown} value
 * @returns {value is SweepPoint}
 */
function isSweepPoint(value) {
  const { rule, merge = "", ratio, cache_ratio: whole = 1, kl } = fieldsOf(value);
  return (
    typeof rule === "string" &&
    typeof merge === "string" &&
    Number.isFinite(ratio) &&
    Number.isFinite(whole) &&
    Number.isFinite(kl)
  );
}

/**
 * @param {unknown} value
 * @param {Pick<Model, "layers" | "heads">} sizes
 * @returns {LayerChoice}
 */
function checkedLayer(value, { layers = 0, heads = 0 }) {
  const { layer, head } = fieldsOf(value);
  const fits = isPlace(layer, layers) && (head === null || isPlace(head, heads));
  return fits ? { layer, head } : OWN_LAYER;
}

/**
 * @param {unknown} value
 * @param {number} tokens
 * @returns {value is LayerAttention}
 */
function isMap(value, tokens) {
  const { block, weights, relations, listed_above: listedAbove } = fieldsOf(value);
  if (!isPlace(block, tokens + 1) || !Array.isArray(weights)) return false;
  const side = Math.ceil(tokens / block);
  /** @param {unknown} row */
  const isRow = (row) =>
    Array.isArray(row) && row.length === side && row.every((one) => one === null || isShare(one));
  /** @param {Fields} relation */
  const isRelation = ({ source, target, weight }) =>
    isPlace(source, tokens) && isPlace(target, tokens) && isShare(weight);
  return (
    weights.length === side &&
    weights.every(isRow) &&
    isShare(listedAbove) &&
    Array.isArray(relations) &&
    relations.map(fieldsOf).every(isRelation)
  );
}
