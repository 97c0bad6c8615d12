// The sweep's lines: this prompt's own, or those of the evaluation that ships with the model.

import { sweepOnShow } from "../../lib/derived.js";
import { EVICTION_RULES } from "../../lib/request.js";

/** @import { Estimate, Evaluation, Model, SweepPoint } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {{rule: string, merge: string, isOfCache: boolean}} Method */
/** @typedef {Method & {words: string, points: ({x: number} & Estimate)[]}} Series */
/** @typedef {ReturnType<typeof sweepOf>} Sweep */

export const CONTROL_RULE = "random";
const PASSAGES = "xquad_en.jsonl";
const LINES_AT_FIRST = 4;

/**
 * A view that has nothing to show gives way to one that has.
 * @param {State} state
 */
export function sweepOf(state) {
  const sweep = sweepOnShow(state);
  const [ofInput, ofCache] = [false, true].map((each) => evaluationOf(state, each));
  const isEvaluated = Boolean(ofInput ?? ofCache);
  const hasOwn = sweep !== null || state.baseline.models.length > 0;
  const own = hasOwn || !isEvaluated ? "prompt" : "kept";
  return {
    view: state.sweepView === "prompt" || !isEvaluated ? own : state.sweepView,
    everyLine: state.everyLine,
    points: sweep?.points,
    isOfCache: (sweep?.request ?? state.shown.request).settings.fold === "cache",
    merge: usualMerge(state.shown.result.model),
    ofInput,
    ofCache,
  };
}

/**
 * The input fold's merge under which the rules are compared, whichever the run on show used.
 * @param {Model} model
 * @returns {string}
 */
function usualMerge({ merge, adapter }) {
  if (merge === "checkpoint" || merge === "trained") return merge;
  return adapter ? "trained" : "untrained";
}

/**
 * The largest. Another model's or adapter's would mislead.
 * @param {State} state
 * @param {boolean} isOfCache
 */
function evaluationOf({ evaluations, shown }, isOfCache) {
  const { name, adapter, merge } = shown.result.model;
  return evaluations
    .filter(({ file, model }) => file === PASSAGES && model.name === name && merge !== "checkpoint")
    .filter(({ rows }) => (rows[0].fold === "cache") === isOfCache)
    .filter(({ model }) => isOfCache || model.adapter === adapter)
    .sort((one, other) => other.prompts - one.prompts)
    .at(0);
}

/**
 * Whether every point knows the whole prompt's saving. Those of older results don't.
 * @param {SweepPoint[]} points
 */
export function isOfWholePrompt(points) {
  return points.every((point) => point.cache_ratio !== undefined);
}

/**
 * @param {Method} method
 * @param {string} usual the input fold's merge
 */
function wordsFor({ rule, merge, isOfCache }, usual) {
  if (EVICTION_RULES.has(rule)) return `by ${EVICTION_RULES.get(rule)}`;
  if (merge === "drop") return "dropping tokens";
  if (!isOfCache && merge !== usual) return `merging ${merge}`;
  return rule === CONTROL_RULE ? "at random" : `by the ${rule} rule`;
}

/**
 * @param {(Method & {x: number} & Estimate)[]} points all of one fold
 * @param {string} usual
 * @returns {Series[]}
 */
function linesOf(points, usual) {
  const methods = new Map(points.map((point) => [wordsFor(point, usual), point]));
  return [...methods].map(([words, method]) => ({
    ...method,
    words,
    points: points.filter((point) => wordsFor(point, usual) === words),
  }));
}

/** @param {Sweep} sweep */
function ownSeries({ points = [], isOfCache, merge: usual }) {
  const isWhole = isOfWholePrompt(points);
  const placed = points.map(({ rule, merge = usual, ratio, cache_ratio: whole, kl }) => ({
    ...{ rule, merge, isOfCache, x: (isWhole && whole) || ratio },
    ...{ value: kl, low: kl, high: kl },
  }));
  return linesOf(placed, usual);
}

/**
 * @param {Evaluation | undefined} evaluation
 * @param {"kl" | "kept"} measure
 */
export function evaluatedSeries(evaluation, measure) {
  const placed = (evaluation?.rows ?? []).flatMap((row) => {
    const { rule, merge, fold, cache_ratio: x, [measure]: estimate } = row;
    return estimate && x ? [{ rule, merge, isOfCache: fold === "cache", x, ...estimate }] : [];
  });
  return linesOf(placed, "trained");
}

/**
 * The lines that are drawn, and whether the view has more than it starts with.
 * @param {Sweep} sweep
 */
export function seriesOf(sweep) {
  const { view, ofInput, ofCache, everyLine } = sweep;
  const measure = view === "kept" ? "kept" : "kl";
  const isOwn = view === "prompt";
  const all = isOwn
    ? ownSeries(sweep)
    : [ofCache, ofInput].flatMap((each) => evaluatedSeries(each, measure));
  /** @param {Series} series */
  const isMain = ({ words, rule }) =>
    isOwn ? !words.startsWith("merging") : rule === CONTROL_RULE || words === "by the learned rule";
  // A folded cache's own sweep has only its rule and that rule's controls.
  const hasMore = all.length > LINES_AT_FIRST && !(isOwn && sweep.isOfCache);
  const drawn = everyLine || !hasMore ? all : all.filter(isMain).slice(0, LINES_AT_FIRST);
  return { drawn, hasMore };
}
