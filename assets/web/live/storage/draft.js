// The visitor's work, kept in the tab's own storage, so that no reload or restart loses it.

import { forThisServer } from "../../lib/absent.js";
import { RUN_CUT_OFF } from "../../lib/changes.js";
import { outOfLesson, remembered, restored, resumed } from "../../lib/history.js";
import { identical } from "../../lib/likeness.js";
import { checkedView, lookOf } from "../../lib/look.js";
import { isFinished } from "../../lib/result.js";
import { viewOfRequest } from "../../lib/saving.js";
import { atStep } from "../../teach/lesson/steps.js";
import { allExamples } from "../../teach/recorded.js";
import { Locker } from "./locker.js";

/** @import { Aside } from "../../lib/aside.js" */
/** @import { Request } from "../../lib/request.js" */
/** @import { Finished, LayerAttention, RowOutcome } from "../../lib/result-types.js" */
/** @import { Batch, Plan, Shown, State, Sweep, Undoable } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../../teach/recorded.js" */

/**
 * What is small, and written at every key.
 * @typedef {object} Draft
 * @property {Request} request
 * @property {unknown} view
 * @property {number} [step] of the lesson
 * @property {boolean} [running]
 * @property {string[] | null} [movedByThinking]
 * @property {string | null} [settingsFor]
 * @property {State["foldsLeft"]} [foldsLeft]
 * @property {boolean} [hasMore] whether the locker holds work too
 */

/**
 * What is large. Of a thing that there is one of, the list holds one or none.
 * @typedef {object} Large
 * @property {Shown[]} shown
 * @property {Sweep[]} sweep
 * @property {LayerAttention[]} layerAttention
 * @property {Finished[]} twin
 * @property {Finished[]} pins
 * @property {Undoable[]} undo
 * @property {Undoable[]} redo
 * @property {Aside[]} aside
 * @property {Batch[]} otherBatches
 * @property {Omit<Batch, "outcomes" | "plan">[]} batch
 * @property {Plan[]} plan
 * @property {RowOutcome[]} outcomes
 */

/** @typedef {{locker: Locker | null, lists: Partial<Large>}} Opened */

// The number changes whenever the shape of what is stored does.
const PREFIX = `wordfold-1:${location.pathname}:`;
const RUN_LOST = "The page was reloaded, so the run didn't finish. Press Run to start it again.";
const LOCKER_EMPTY = "This browser no longer has the results and pinned runs of this tab.";

/** Whether the tab is to open on something other than the first example. */
export function hasDraft() {
  try {
    return sessionStorage.getItem(`${PREFIX}draft`) !== null;
  } catch {
    return false;
  }
}

/** @returns {Promise<Opened>} */
export function openStorage() {
  return Locker.open().catch(() => ({ locker: null, lists: {} }));
}

/**
 * @param {Draft} draft
 * @returns {boolean} whether it is kept. If not, neither is the one before
 */
function write(draft) {
  try {
    sessionStorage.removeItem(`${PREFIX}draft`);
    sessionStorage.setItem(`${PREFIX}draft`, JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}

/**
 * Reads it and frees its room.
 * @param {string} name
 */
function take(name) {
  try {
    const text = sessionStorage.getItem(PREFIX + name);
    sessionStorage.removeItem(PREFIX + name);
    return JSON.parse(text ?? "null");
  } catch {
    return null;
  }
}

/**
 * Whether there is more to lose than the request.
 * @param {State} state
 */
function hasResults({ shown, pins, batch }) {
  const hasAnswers = shown.origin.kind === "model" && isFinished(shown.result);
  return hasAnswers || pins.length > 0 || batch !== null;
}

/**
 * @param {Store} store
 * @param {Opened} opened
 */
export function keepDraft(store, { locker }) {
  const kept = { draft: true, large: true };
  const tell = () => {
    const unkept = !kept.draft || (!kept.large && hasResults(store.state));
    if (unkept !== Boolean(store.state.unkept)) store.set({ unkept: unkept ? "told" : null });
  };
  store.watch(
    (state) => ({
      ...lookOf(state),
      request: state.request,
      sweep: state.sweep,
      step: state.lesson?.step,
      // A reload cuts the connection just before the page goes.
      running: Boolean(state.work.run) || (state.offline && state.failure === RUN_CUT_OFF),
      hasMore: hasResults(state),
    }),
    ({ step, running, hasMore }) => {
      const own = outOfLesson(store.state);
      const { request, movedByThinking, settingsFor, foldsLeft } = own;
      const notes = { movedByThinking, settingsFor, foldsLeft };
      const view = viewOfRequest(own);
      kept.draft = write({ request, view, step, running, hasMore, ...notes });
      tell();
    },
  );
  let settled = outOfLesson(store.state).shown;
  const save = async () => {
    const own = outOfLesson(store.state);
    // A run's steps come several times a second, and a reload would end it anyway.
    if (!own.work.run?.streaming) settled = own.shown;
    const saving = locker?.save(largeOf({ ...own, shown: settled }));
    kept.large = (await saving?.then(() => true).catch(() => false)) ?? false;
    tell();
  };
  store.watch(
    ({ shown, work, sweep, layerAttention, twin, pins, undo, redo, aside, batch }) => ({
      shown: work.run?.streaming ? null : shown,
      ...{ sweep, layerAttention, twin, pins, undo, redo, aside, batch },
    }),
    save,
  );
  locker?.hold(save);
  addEventListener("beforeunload", (event) => {
    if (store.state.unkept) event.preventDefault();
  });
}

/**
 * @param {State} state
 * @returns {Large}
 */
function largeOf(state) {
  const { shown, sweep, layerAttention, twin, pins, undo, redo, aside, batch } = state;
  /** @type {<Thing>(thing: Thing | null | undefined) => Thing[]} */
  const ifAny = (thing) => (thing ? [thing] : []);
  const { outcomes = [], plan } = batch ?? {};
  return {
    shown: [shown],
    sweep: ifAny(sweep),
    layerAttention: ifAny(layerAttention),
    twin: ifAny(twin),
    pins,
    undo,
    redo,
    aside,
    otherBatches: state.otherBatches,
    batch: ifAny(batch && { ...batch, outcomes: undefined, plan: undefined }),
    plan: ifAny(plan),
    outcomes,
  };
}

/**
 * @param {State} first
 * @param {Recorded} recorded
 * @param {Opened} opened
 * @returns {State}
 */
export function withDraft(first, recorded, { lists }) {
  /** @type {Draft | null} */
  const draft = take("draft");
  const { undo = [], redo = [], batch: [about] = [], plan: [plan] = [], outcomes = [] } = lists;
  /** @param {Undoable} step */
  const checked = (step) =>
    !step.views || isStillKnown(step.views.shown, recorded) ? step : { ...step, views: undefined };
  // A tab that was open while the server was upgraded has its results in sessionStorage.
  const state = {
    ...first,
    undo: undo.map(checked),
    redo: redo.map(checked),
    aside: lists.aside ?? [],
    otherBatches: lists.otherBatches ?? [],
    pins: lists.pins ?? take("pins") ?? [],
    batch: about ? { ...about, plan, outcomes } : take("batch"),
  };
  if (!draft) return state;
  const shown = lists.shown?.[0] ?? take("page")?.views?.shown;
  const back = atDraft(state, draft, shown && isStillKnown(shown, recorded) ? shown : null, lists);
  const message = (draft.hasMore && !shown && LOCKER_EMPTY) || (draft.running && RUN_LOST);
  const own = {
    ...back,
    movedByThinking: draft.movedByThinking ?? null,
    settingsFor: draft.settingsFor ?? null,
    foldsLeft: draft.foldsLeft ?? {},
    failure: message ? { message } : back.failure,
  };
  const { step } = draft;
  return step !== undefined && step < recorded.lesson.length ? atStep(own, recorded, step) : own;
}

/**
 * The server may have come back with other models, or with one that fixes some settings.
 * @param {State} state
 * @param {Draft} draft
 * @param {Shown | null} shown
 * @param {Partial<Large>} lists
 * @returns {State}
 */
function atDraft(state, draft, shown, lists) {
  const { request, absent } = forThisServer(draft.request, state.baseline);
  if (shown && identical(draft.request, request)) {
    const views = {
      ...checkedView(draft.view, shown.result).look,
      shown,
      sweep: lists.sweep?.[0] ?? null,
      layerAttention: lists.layerAttention?.[0] ?? null,
      twin: lists.twin?.[0] ?? null,
    };
    return restored(state, { request, views });
  }
  // Undo has the groups, should their model come back.
  const before = absent?.hadGroups
    ? { ...state, undo: remembered({ ...state, request: draft.request }, "drop", request).undo }
    : state;
  return { ...resumed(before, request, draft.view), absent };
}

/**
 * @param {Shown} shown
 * @param {Recorded} recorded
 */
function isStillKnown({ origin }, recorded) {
  return (
    origin.kind !== "example" || allExamples(recorded).some(({ name }) => name === origin.name)
  );
}
