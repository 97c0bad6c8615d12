// The page's one state: plain data, never changed in place. Every view is drawn from it.

import { PLAIN_LOOK, checkedView } from "./look.js";
import { NO_BASELINE, ifOffered, requestFrom, withSettings } from "./request.js";

/** @import { Aside } from "./aside.js" */
/** @import { Baseline, Request } from "./request.js" */
/** @import { Look } from "./look.js" */
/** @import { AnswerName, CloseUp, Evaluation, Finished, LayerAttention } from "./result-types.js" */
/** @import { Model, Result, RowOutcome, SweepPoint } from "./result-types.js" */
/** @import { Preview, Unit, Upload } from "./upload-types.js" */

/** @typedef {Core & Additions & Look & Kept & Pointed & Surroundings} State */

/**
 * @typedef {object} Core
 * @property {Request} request as edited
 * @property {Shown} shown
 * @property {Partial<Record<TaskName, Task>>} work what is under way
 * @property {Failure | null} failure
 * @property {boolean} stopped whether Stop has just ended a run
 * @property {boolean} runIsOwed whether an edit has ended a run, which is to start anew
 */

/**
 * @typedef {object} Shown
 * @property {Result} result
 * @property {Request} request that made it
 * @property {Origin} origin
 */

/**
 * @typedef {{kind: "model"} | {kind: "saved"} | {kind: "pin"} | {kind: "example", name: string}
 *   | {kind: "file", name: string} | {kind: "row", name: string, line: number, unit?: Unit}} Origin
 */

/**
 * @typedef {"groups" | "run" | "compare" | "explain" | "inside" | "judge" | "attention" | "sweep"
 *   | "overview" | "answerAttention" | "batch"} TaskName
 */

/**
 * A task lasts for as long as it is in `work`: taking it out cancels it.
 * @typedef {object} Task
 * @property {number} id
 * @property {Request} request
 * @property {string} [loading] the server's news, while its model loads
 * @property {number} [place] in the queue; 0 once it is out of it
 * @property {boolean} [streaming] whether the result on show is this task's, and growing
 * @property {string} [first] the standard answer's first token, until its step comes
 */

/**
 * @typedef {object} Failure
 * @property {string} message
 * @property {{task: TaskName, request: Request}} [from]
 * @property {boolean} [dismissed]
 */

/** @typedef {{request: Request, model: Model, points: SweepPoint[], whole: boolean}} Sweep */

/**
 * What was asked for besides the result.
 * @typedef {object} Additions
 * @property {Sweep | null} sweep
 * @property {LayerAttention | null} layerAttention in place of the result's own
 * @property {CloseUp | null} closeUp finer cells for the zoom
 * @property {Finished | null} twin the result on show, under the other entropy decoder
 * @property {Finished[]} pins
 * @property {{request: Request, view: string, url: string, copied?: boolean} | null} link
 * @property {Upload | null} upload a file of prompts that has yet to run
 * @property {Batch | null} batch
 * @property {Batch[]} otherBatches the tables that have made way for it
 */

/**
 * @typedef {object} Batch
 * @property {string} name
 * @property {number} [number] among the tab's tables
 * @property {number} total
 * @property {RowOutcome[]} outcomes
 * @property {string[]} [columns] the file's own
 * @property {Unit} [unit]
 * @property {Plan} [plan] none for a table that was reopened
 * @property {boolean} [goesOn] whether its run is to go on whenever the server can be reached
 */

/**
 * A file's rows, with the settings and the model that its run began with.
 * @typedef {Pick<Request, "settings" | "model"> & {rows: Preview["rows"]}} Plan
 */

/** @typedef {Look & Pick<State, "shown" | "sweep" | "layerAttention" | "twin">} Views */

/**
 * The page at some earlier time.
 * @typedef {{request: Request, views?: Views}} Snapshot
 */

/**
 * @typedef {"merge" | "split" | "drop" | "typing" | "reset" | "example" | "file" | "link"
 *   | "mend" | "keep" | "pin" | "unpin" | "follow" | "forget"} Act
 * @typedef {Snapshot & Change} Undoable
 */

/**
 * @typedef {object} Change
 * @property {Act} act
 * @property {Request} after the request as the act left it
 * @property {{before: Finished[], after: Finished[]}} [pins] if it changed them
 * @property {boolean} [lasting] whether it is the only way back to some work, which no edit may end
 */

/**
 * A request that was made for another model, as it is used here.
 * @typedef {{model?: string, request: Request, hadGroups: boolean, isRecorded?: boolean}} Absent
 */

/**
 * What is kept out of sight, so that no work is lost.
 * @typedef {object} Kept
 * @property {Undoable[]} undo
 * @property {Undoable[]} redo
 * @property {string[] | null} movedByThinking the settings that its switch moved, if that is known
 * @property {string | null} settingsFor the model that the settings were chosen for
 * @property {Record<string, Request | undefined>} foldsLeft each as it was when the switch left it
 * @property {Aside[]} aside work that doesn't fit the request as edited
 * @property {Shown | null} answered the last answers that gave way to new groups
 * @property {{request: Request, view: unknown} | null} awaitedView for groups that are yet to come
 * @property {Lesson | null} lesson
 */

/**
 * @typedef {object} Lesson
 * @property {number} step
 * @property {Record<number, number | undefined>} chosen the option at each step that was answered
 * @property {Snapshot} before
 */

/**
 * @typedef {object} Pointed
 * @property {number | null} pointedGroup
 * @property {{lane: AnswerName, index: number} | null} pointedStep
 * @property {{row: number, column: number, marked?: boolean} | null} pointedCell
 * @property {{frame: number, isPlaying: boolean} | null} replay
 * @property {boolean} mergeRefused whether the last click asked for too large a group
 */

/**
 * @typedef {object} Surroundings
 * @property {Baseline} baseline
 * @property {Evaluation[]} evaluations
 * @property {string | null} serverNews while there is no model to ask
 * @property {boolean} offline
 * @property {Absent | null} absent
 * @property {"told" | "dismissed" | null} unkept while the browser fails to store the work
 * @property {string} selectedText in the document, the prompt or the groups
 * @property {{text: string, failed: boolean} | null} filesNotice
 */

/** @type {Pointed} */
export const NOTHING_POINTED = {
  pointedGroup: null,
  pointedStep: null,
  pointedCell: null,
  replay: null,
  mergeRefused: false,
};

/**
 * A whole result that was made earlier, with the request, sweep and look that it brings along.
 * @param {Result} saved
 * @param {Origin} origin
 * @param {Baseline} baseline
 * @param {string} picked the model to ask next, unless the result is the visitor's and its own is here
 * @returns {Required<Snapshot>}
 */
export function unpacked({ view, ...saved }, origin, baseline, picked) {
  const result = { ...saved, pinned: undefined };
  const { model, sweep: points } = result;
  const own = origin.kind === "example" ? undefined : ifOffered(model.name, baseline);
  const asked = requestFrom(result, baseline, own ?? picked);
  // Hand-made groups count one model's tokens.
  const request =
    asked.model === model.name ? asked : withSettings(asked, { groups: null, unfold: null });
  const { look, layerAttention, sweepIsWhole } = checkedView(view, result);
  const sweep = points ? { request, model, points, whole: sweepIsWhole } : null;
  const shown = { result, request, origin };
  // An example keeps its explanation to itself until it is asked why.
  if (origin.kind === "example") look.explained = false;
  return { request, views: { ...PLAIN_LOOK, ...look, shown, sweep, layerAttention, twin: null } };
}

/**
 * @param {Result} result
 * @param {Origin} origin
 * @param {Evaluation[]} evaluations
 * @param {Baseline} baseline
 * @returns {State}
 */
export function firstState(result, origin, evaluations, baseline = NO_BASELINE) {
  const [usual = result.model.name] = baseline.models;
  const { request, views } = unpacked(result, origin, baseline, usual);
  return {
    request,
    ...views,
    work: {},
    failure: null,
    stopped: false,
    runIsOwed: false,
    closeUp: null,
    pins: result.pinned ?? [],
    link: null,
    upload: null,
    batch: null,
    otherBatches: [],
    undo: [],
    redo: [],
    movedByThinking: null,
    settingsFor: result.model.name,
    foldsLeft: {},
    aside: [],
    answered: null,
    awaitedView: null,
    lesson: null,
    ...NOTHING_POINTED,
    baseline,
    evaluations,
    serverNews: null,
    offline: false,
    absent: null,
    unkept: null,
    selectedText: "",
    filesNotice: null,
  };
}
