// The page's one state: plain data, never changed in place. Every view is drawn from it.

import { requestFrom } from "./request.js";

/** @import { Baseline, Request } from "./request.js" */
/** @import { AnswerName, Evaluation, Finished, LayerAttention } from "./result-types.js" */
/** @import { Model, Result, RowOutcome, SweepPoint } from "./result-types.js" */

/** @typedef {Core & Additions & Choices & Pointed & Surroundings} State */

/**
 * @typedef {object} Core
 * @property {Request} request as edited
 * @property {Shown} shown
 * @property {Partial<Record<TaskName, Task>>} work what is under way
 * @property {Failure | null} failure
 * @property {boolean} stopped whether Stop has just ended a run or a sweep
 */

/**
 * @typedef {object} Shown
 * @property {Result} result
 * @property {Request} request that made it
 * @property {Origin} origin
 */

/**
 * @typedef {{kind: "model"} | {kind: "saved"} | {kind: "example", name: string}
 *   | {kind: "file", name: string} | {kind: "row", name: string, line: number}} Origin
 */

/** @typedef {"groups" | "run" | "compare" | "attention" | "sweep" | "batch"} TaskName */
/** @typedef {{layer: number, head: number | null}} LayerChoice */

/**
 * A task lasts for as long as it is in `work`: taking it out cancels it.
 * @typedef {object} Task
 * @property {number} id
 * @property {Request} request
 * @property {LayerChoice} [wanted] by an attention task
 * @property {string} [loading] the server's news, while its model loads
 * @property {number} [place] in the queue; 0 once it is out of it
 * @property {boolean} [streaming] whether the result on show is this task's, and growing
 */

/** @typedef {{message: string, from?: {task: TaskName, request: Request}}} Failure */

/**
 * What was asked for besides the result.
 * @typedef {object} Additions
 * @property {{request: Request, model: Model, points: SweepPoint[]} | null} sweep
 * @property {LayerAttention | null} layerAttention in place of the result's own
 * @property {Finished | null} twin the result on show, under the other entropy decoder
 * @property {{request: Request, url: string} | null} link
 * @property {{name: string, total: number, outcomes: RowOutcome[]} | null} batch
 */

/** @typedef {{x: [number, number], y: [number, number]}} Zoom */

/**
 * How the visitor chose to look at it.
 * @typedef {object} Choices
 * @property {boolean} templateInGroups
 * @property {boolean} templateInHeatmap
 * @property {number | null} dotsAbove null for the result's own threshold
 * @property {Zoom | null} zoom
 * @property {{step: number, chosen: number | null} | null} lesson
 */

/**
 * @typedef {object} Pointed
 * @property {number | null} pointedGroup
 * @property {{lane: AnswerName, index: number} | null} pointedStep
 * @property {{x: number, y: number, weight: number} | null} pointedCell
 * @property {boolean} mergeRefused whether the last click asked for too large a group
 */

/**
 * @typedef {object} Surroundings
 * @property {Baseline} baseline
 * @property {Evaluation[]} evaluations
 * @property {string | null} serverNews while there is no model to ask
 * @property {{text: string, failed: boolean} | null} filesNotice
 */

/** @type {Pointed} */
export const NOTHING_POINTED = {
  pointedGroup: null,
  pointedStep: null,
  pointedCell: null,
  mergeRefused: false,
};

/**
 * A whole result that was made earlier, with the request and the sweep that it brings along.
 * @param {Result} result
 * @param {Origin} origin
 * @param {Baseline} baseline
 * @returns {Pick<State, "request" | "shown" | "sweep">}
 */
export function unpacked(result, origin, baseline) {
  const request = requestFrom(result, baseline);
  const sweep = result.sweep ? { request, model: result.model, points: result.sweep } : null;
  return { request, shown: { result, request, origin }, sweep };
}

/**
 * @param {Result} result
 * @param {Origin} origin
 * @param {Evaluation[]} evaluations
 * @param {Baseline} baseline
 * @returns {State}
 */
export function firstState(result, origin, evaluations, baseline = { defaults: {}, fixed: {} }) {
  return {
    ...unpacked(result, origin, baseline),
    work: {},
    failure: null,
    stopped: false,
    layerAttention: null,
    twin: null,
    link: null,
    batch: null,
    templateInGroups: false,
    templateInHeatmap: false,
    dotsAbove: null,
    zoom: null,
    lesson: null,
    ...NOTHING_POINTED,
    baseline,
    evaluations,
    serverNews: null,
    filesNotice: null,
  };
}
