// The visitor's work, kept in the tab's own storage, so that no reload or restart loses it.

import { outOfLesson, restored, resumed, snapshotOf } from "../lib/history.js";
import { identical } from "../lib/likeness.js";
import { lookOf } from "../lib/look.js";
import { ifOffered, withSettings } from "../lib/request.js";
import { viewOfRequest } from "../lib/saving.js";
import { atStep } from "../teach/lesson/steps.js";
import { allExamples } from "../teach/recorded.js";

/** @import { Request } from "../lib/request.js" */
/** @import { Snapshot, State, Undoable } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */
/** @import { Recorded } from "../teach/recorded.js" */

/**
 * @typedef {object} Stored
 * @property {{request: Request, view: unknown, step?: number}} draft written at every change
 * @property {{undo: Undoable[], redo: Undoable[]}} history
 * @property {Snapshot} page large, so written only as the page is left
 * @property {State["batch"]} batch likewise
 * @property {State["pins"]} pins likewise
 * @property {boolean} running whether the page was left in mid-run
 */

// The number changes whenever the shape of what is stored does.
const PREFIX = `wordfold-1:${location.pathname}:`;
// Gradio reloads the page unasked after an outage, even one too short for us to notice.
const RUN_LOST = "The page was reloaded, so the run didn't finish. Press Run to start it again.";

/**
 * Storage may be full or forbidden. Then nothing is kept under this name, not even the old.
 * @template {keyof Stored} Name
 * @param {Name} name
 * @param {Stored[Name]} value
 */
function write(name, value) {
  try {
    sessionStorage.removeItem(PREFIX + name);
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    // The page works without it.
  }
}

/**
 * Reads it and frees its room, which the draft may need.
 * @template {keyof Stored} Name
 * @param {Name} name
 * @returns {Stored[Name] | null}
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

/** @param {Store} store */
export function keepDraft(store) {
  store.watch(
    (state) => ({
      ...lookOf(state),
      request: state.request,
      sweep: state.sweep,
      step: state.lesson?.step,
    }),
    ({ step }) => {
      const own = outOfLesson(store.state);
      write("draft", { request: own.request, view: viewOfRequest(own), step });
    },
  );
  /** @param {Undoable[]} pile */
  const requestsOf = (pile) => pile.map(({ act, request }) => ({ act, request }));
  store.watch(
    ({ undo, redo }) => ({ undo, redo }),
    ({ undo, redo }) => write("history", { undo: requestsOf(undo), redo: requestsOf(redo) }),
  );
  addEventListener("pagehide", () => {
    write("running", Boolean(store.state.work.run));
    write("pins", store.state.pins);
    write("page", snapshotOf(outOfLesson(store.state)));
    write("batch", store.state.batch);
  });
}

/**
 * @param {State} first
 * @param {Recorded} recorded
 * @returns {State}
 */
export function withDraft(first, recorded) {
  const [draft, page] = [take("draft"), take("page")];
  const { undo = [], redo = [] } = take("history") ?? {};
  /** @param {Undoable} step */
  const redone = (step) => ({ ...step, request: forThisServer(step.request, first) });
  const history = { undo: undo.map(redone), redo: redo.map(redone) };
  const state = { ...first, ...history, batch: take("batch"), pins: take("pins") ?? [] };
  if (!draft) return state;
  const request = forThisServer(draft.request, first);
  const isWhole = page && identical(page.request, request) && isStillKnown(page, recorded);
  const back = isWhole ? restored(state, page) : resumed(state, request, draft.view);
  const own = take("running") ? { ...back, failure: { message: RUN_LOST } } : back;
  const { step } = draft;
  return step !== undefined && step < recorded.lesson.length ? atStep(own, recorded, step) : own;
}

/**
 * The server may have come back with other models, or with one that fixes some settings.
 * @param {Request} request
 * @param {State} first
 */
function forThisServer(request, { baseline, request: usual }) {
  const model = ifOffered(request.model, baseline) ?? usual.model;
  return { ...withSettings(request, baseline.fixed), model };
}

/**
 * @param {Snapshot} page
 * @param {Recorded} recorded
 */
function isStillKnown({ views }, recorded) {
  const origin = views?.shown.origin;
  return (
    origin?.kind !== "example" || allExamples(recorded).some(({ name }) => name === origin.name)
  );
}
