// Which lines the sweep draws: this prompt's own, or those of the evaluations of its model.

import { sweepOnShow } from "../../lib/derived.js";
import { FOLDS, foldNamed, foldOf } from "../../lib/folds.js";
import { CONTROL_RULE, LEARNED_RULE, linesOf, usualMerge } from "./lines.js";

/** @import { FoldRow } from "../../lib/folds.js" */
/** @import { Evaluation, Model, SweepPoint } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Line } from "./lines.js" */

/** @typedef {ReturnType<typeof sweepOf>} Sweep */

const PASSAGES = "xquad_en.jsonl";
const MOST_LINES_WITHOUT_A_SWITCH = 4;

/**
 * Gathers what the sweep is drawn from. A view that has nothing to show gives way to one that has.
 * The store compares each field by identity, so none is a new list.
 * @param {State} state
 */
export function sweepOf(state) {
  const sweep = sweepOnShow(state);
  const { model } = state.shown.result;
  const fold = foldOf(sweep?.request ?? state.shown.request);
  const shipped = {
    everyEvaluation: state.evaluations,
    modelName: model.merge === "checkpoint" ? null : model.name,
    adapter: model.adapter,
  };
  const isEvaluated = evaluationsOf(shipped).length > 0;
  const hasOwn = sweep !== null || state.baseline.models.length > 0;
  const own = hasOwn || !isEvaluated ? "prompt" : "kept";
  return {
    view: state.sweepView === "prompt" || !isEvaluated ? own : state.sweepView,
    everyLine: state.everyLine,
    points: sweep?.points,
    fold,
    merge: usualMerge(fold, model),
    isEvaluated,
    ...shipped,
  };
}

/**
 * Returns the model's largest evaluation of each fold, the last fold's first.
 * Another model's or adapter's would mislead.
 * @param {{everyEvaluation: Evaluation[], modelName: string | null, adapter: Model["adapter"]}} sweep
 */
export function evaluationsOf({ everyEvaluation, modelName, adapter }) {
  const largestFirst = everyEvaluation
    .filter(({ file, model }) => file === PASSAGES && model.name === modelName)
    .sort((one, other) => other.prompts - one.prompts);
  return FOLDS.toReversed().flatMap((fold) => {
    const ofFold = largestFirst.filter((each) => foldEvaluated(each) === fold);
    return ofFold.find(({ model }) => !fold.usesAdapter || model.adapter === adapter) ?? [];
  });
}

/**
 * @param {Evaluation} evaluation
 * @returns {FoldRow}
 */
export function foldEvaluated({ rows }) {
  return foldNamed(rows[0].fold);
}

/**
 * Says whether every point knows the whole prompt's saving. Those of older results don't.
 * @param {SweepPoint[]} points
 */
export function isOfWholePrompt(points) {
  return points.every((point) => point.cache_ratio !== undefined);
}

/** @param {Sweep} sweep */
function ownLines({ points = [], fold, merge: usual }) {
  const isWhole = isOfWholePrompt(points);
  const measured = points.map(({ rule, merge, ratio, cache_ratio: whole, kl }) => {
    const x = (isWhole && whole) || ratio;
    return { rule, merge, x, value: kl, low: kl, high: kl };
  });
  return linesOf(measured, fold, usual);
}

/**
 * @param {Evaluation} evaluation
 * @param {"kl" | "kept"} measure
 */
export function evaluatedLines(evaluation, measure) {
  const measured = evaluation.rows.flatMap((row) => {
    const { rule, merge, cache_ratio: x, [measure]: estimate } = row;
    return estimate && x ? [{ rule, merge, x, ...estimate }] : [];
  });
  const fold = foldEvaluated(evaluation);
  return linesOf(measured, fold, usualMerge(fold, evaluation.model));
}

/**
 * Returns the lines that are drawn, and whether the view has more than it starts with.
 * @param {Sweep} sweep
 */
export function seriesOf(sweep) {
  const { view, everyLine } = sweep;
  const isOwn = view === "prompt";
  const measure = view === "kept" ? "kept" : "kl";
  const all = isOwn
    ? ownLines(sweep)
    : evaluationsOf(sweep).flatMap((each) => evaluatedLines(each, measure));
  const main = all.filter(isOwn ? isMainOnAPrompt : isMainInAnEvaluation);
  const hasMore = all.length > Math.max(MOST_LINES_WITHOUT_A_SWITCH, main.length);
  return { drawn: hasMore && !everyLine ? main : all, hasMore };
}

/** @param {Line} line */
function isMainOnAPrompt({ subject }) {
  return subject !== "merge";
}

/** @param {Line} line */
function isMainInAnEvaluation({ subject, rule }) {
  return subject === "rule" && (rule === LEARNED_RULE || rule === CONTROL_RULE);
}
