// The changes that could cost the visitor their work, each noted so that it can be undone.

import { forThisServer } from "./absent.js";
import { edited, showing, thresholdSettled, withAwaitedView, withoutTasks } from "./changes.js";
import { identical, inEffect, sameTypedTokens } from "./likeness.js";
import { checkedSweep, lookOf } from "./look.js";
import { withSettings } from "./request.js";
import { unpacked } from "./state.js";
import { withoutStaleMend } from "./switching.js";

/** @import { Request } from "./request.js" */
/** @import { Result } from "./result-types.js" */
/** @import { Act, Origin, Snapshot, State, Undoable } from "./state.js" */

const MOST_UNDO_STEPS = 50;

/**
 * @param {State} state
 * @returns {Snapshot}
 */
export function snapshotOf(state) {
  const { request, shown, sweep, layerAttention, twin } = state;
  return { request, views: { ...lookOf(state), shown, sweep, layerAttention, twin } };
}

/**
 * @param {State} state
 * @param {Snapshot} snapshot
 * @returns {State}
 */
export function restored(state, { request, views }) {
  if (!views) return edited(state, request);
  const idle = { ...withoutTasks(state, "run", "sweep", "attention"), awaitedView: null };
  const cleared = { answered: null, closeUp: null, failure: null, filesNotice: null };
  return { ...showing(idle, views.shown), ...views, ...cleared, request, runIsOwed: false };
}

/**
 * The page as it was before the lesson, if there is one.
 * @param {State} state
 * @returns {State}
 */
export function outOfLesson(state) {
  return state.lesson ? { ...restored(state, state.lesson.before), lesson: null } : state;
}

/**
 * Notes the page as it is, before `act` changes it.
 * @param {State} state
 * @param {Act} act
 * @param {Request} after what the act makes of the request
 * @param {State["pins"]} [pins] in place of those that there are
 * @returns {State}
 */
export function remembered(state, act, after, pins) {
  const step = {
    ...snapshotOf(state),
    act,
    after,
    pins: pins && { before: state.pins, after: pins },
  };
  /** @type {Undoable[]} */
  const steps = [...state.undo, step];
  return {
    ...state,
    pins: pins ?? state.pins,
    undo: steps.filter(({ lasting }, i) => lasting || i >= steps.length - MOST_UNDO_STEPS),
    redo: state.redo.filter(({ lasting }) => lasting),
  };
}

/**
 * @param {State} state
 * @param {Act} act
 * @param {Request} edit
 */
export function editedUndoably(state, act, edit) {
  const request = withoutStaleMend(state.request, edit, state.baseline);
  return edited(remembered(state, act, request), request);
}

/**
 * Hand-made groups fit one text only. They return when that text does.
 * @param {State} state
 * @param {Request} request with another text
 * @returns {State}
 */
export function retyped(state, request) {
  const bare = withSettings(request, { groups: null });
  if (state.request.settings.groups) return editedUndoably(state, "typing", bare);
  const last = state.undo.at(-1);
  if (last?.act !== "typing") return edited(state, request);
  const whole = withSettings(bare, { groups: last.request.settings.groups });
  if (!sameTypedTokens(whole, last.request)) return edited(state, request);
  return edited({ ...state, undo: state.undo.slice(0, -1) }, whole);
}

/**
 * The conversation goes on from the standard answer on show.
 * @param {State} state
 * @param {string} prompt
 */
export function followedUp(state, prompt) {
  const { request, shown } = state;
  const earlier = [
    ...request.earlier,
    { role: "user", content: request.prompt },
    { role: "assistant", content: shown.result.standard?.text ?? "" },
  ];
  const bare = withSettings(request, { groups: null, expected: "" });
  return editedUndoably(state, "follow", { ...bare, earlier, prompt });
}

/**
 * The earlier turns go, and with them the answer that was expected after them.
 * @param {State} state
 */
export function earlierForgotten(state) {
  const bare = withSettings(state.request, { expected: "" });
  return editedUndoably(state, "forget", { ...bare, earlier: [] });
}

/** @param {State} state */
export function isUntouchedExample({ shown, request }) {
  return shown.origin.kind === "example" && identical(request, shown.request);
}

/**
 * An untouched example is nobody's work, so Undo leads past any number of them.
 * @param {State} own out of the lesson
 * @param {Act} act
 * @param {Request} after
 * @returns {State}
 */
function aboutToReplace(own, act, after) {
  if (!isUntouchedExample(own)) return remembered(own, act, after);
  /** @param {Undoable} step */
  const ledHere = (step) => step.act === "example" && identical(step.after, own.request);
  return { ...own, undo: own.undo.map((step) => (ledHere(step) ? { ...step, act, after } : step)) };
}

/**
 * Settings that come whole were chosen for their own model, and thinking has moved none.
 * @param {string} model
 */
function madeFor(model) {
  return { settingsFor: model, movedByThinking: null, foldsLeft: {} };
}

/**
 * An example, a pinned run or a file takes the place of both the result and the request.
 * @param {State} state
 * @param {Result} result
 * @param {Origin} origin
 * @returns {State}
 */
export function opened(state, result, origin) {
  const act = origin.kind === "example" || origin.kind === "pin" ? origin.kind : "file";
  const own = outOfLesson(state);
  const page = unpacked(result, origin, own.baseline, own.request.model);
  const { request } = page;
  const before = result.pinned?.length
    ? remembered(own, act, request, result.pinned)
    : aboutToReplace(own, act, request);
  const { absent: lacking } = forThisServer({ ...request, model: result.model.name }, own.baseline);
  const absent =
    lacking && result.settings.groups ? { ...lacking, request, hadGroups: true } : null;
  const next = { ...restored(before, page), absent, ...madeFor(result.model.name) };
  // Where the groups depend on the threshold, taking the dots' would throw the result away.
  const decidesGroups = inEffect(next.request, next.baseline).includes("threshold");
  if (decidesGroups) return next;
  const settled = thresholdSettled(next);
  return { ...settled, absent: absent && { ...absent, request: settled.request } };
}

/**
 * A request comes with a view but no result, as from a draft.
 * @param {State} state
 * @param {Request} request
 * @param {unknown} view
 * @returns {State}
 */
export function resumed(state, request, view) {
  const sweep = checkedSweep(view);
  return withAwaitedView({
    ...edited(withoutTasks(state, "run", "sweep"), request),
    runIsOwed: false,
    sweep: sweep ? { ...sweep, request } : state.sweep,
    awaitedView: { request, view },
  });
}

/**
 * @param {State} state
 * @param {Request} wanted
 * @param {unknown} view
 * @returns {State}
 */
export function linkOpened(state, wanted, view) {
  const { request, absent } = forThisServer(wanted, state.baseline);
  const before = aboutToReplace(outOfLesson(state), "link", request);
  return { ...resumed(before, request, view), absent, ...madeFor(wanted.model) };
}

/**
 * The model has refused the hand-made groups: they count another model's tokens.
 * @param {State} state
 * @returns {State}
 */
export function groupsSetAside(state) {
  const request = withSettings(state.request, { groups: null });
  return { ...edited(state, request), failure: null, absent: { request, hadGroups: true } };
}
