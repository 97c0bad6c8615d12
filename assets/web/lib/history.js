// The changes that could cost the visitor their work, and the ways back from them.

import { edited, showing, thresholdSettled, withAwaitedView, withoutTasks } from "./changes.js";
import { identical, inEffect, sameTypedTokens } from "./likeness.js";
import { checkedSweep, lookOf } from "./look.js";
import { unpacked } from "./state.js";

/** @import { Request } from "./request.js" */
/** @import { Result } from "./result-types.js" */
/** @import { Act, Origin, Snapshot, State } from "./state.js" */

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
  return { ...showing(idle, views.shown), ...views, ...cleared, request };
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
 * @returns {State}
 */
export function remembered(state, act) {
  const undo = [...state.undo, { ...snapshotOf(state), act }].slice(-MOST_UNDO_STEPS);
  return { ...state, undo, redo: [] };
}

/**
 * @param {State} state
 * @param {Act} act
 * @param {State["pins"]} pins in place of those that there are
 * @returns {State}
 */
export function repinned(state, act, pins) {
  const undo = [...state.undo, { ...snapshotOf(state), act, pins: state.pins }];
  return { ...state, pins, undo: undo.slice(-MOST_UNDO_STEPS), redo: [] };
}

/**
 * Undoes the last act, or does it again. What that replaces goes to the other pile.
 * @param {State} state
 * @param {"undo" | "redo"} pile
 * @returns {State}
 */
export function travelled(state, pile) {
  const last = state[pile].at(-1);
  if (!last) return state;
  const other = pile === "undo" ? "redo" : "undo";
  const pins = last.pins && state.pins;
  return {
    ...restored(state, last),
    pins: last.pins ?? state.pins,
    [pile]: state[pile].slice(0, -1),
    [other]: [...state[other], { ...snapshotOf(state), act: last.act, pins }],
  };
}

/**
 * Hand-made groups and earlier turns fit one text only. They return when that text does.
 * @param {State} state
 * @param {Request} request with another text
 * @returns {State}
 */
export function retyped(state, request) {
  const { earlier, settings } = state.request;
  const bare = { ...request, earlier: [], settings: { ...request.settings, groups: null } };
  if (settings.groups || earlier.length) return edited(remembered(state, "typing"), bare);
  const last = state.undo.at(-1);
  if (last?.act !== "typing") return edited(state, bare);
  const { groups } = last.request.settings;
  const whole = { ...bare, earlier: last.request.earlier, settings: { ...bare.settings, groups } };
  if (!sameTypedTokens(whole, last.request)) return edited(state, bare);
  return edited({ ...state, undo: state.undo.slice(0, -1) }, whole);
}

/**
 * An untouched example is nobody's work, so Undo leads past any number of them.
 * @param {State} state
 * @param {Act} act
 */
function aboutToReplace(state, act) {
  const own = outOfLesson(state);
  const isUntouched =
    own.shown.origin.kind === "example" && identical(own.request, own.shown.request);
  return isUntouched ? own : remembered(own, act);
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
  const before = result.pinned?.length
    ? repinned(outOfLesson(state), act, result.pinned)
    : aboutToReplace(state, act);
  const next = restored(before, unpacked(result, origin, state.baseline, before.request.model));
  // Where the groups depend on the threshold, taking the dots' would throw the result away.
  const decidesGroups = inEffect(next.request, next.baseline).includes("threshold");
  return decidesGroups ? next : thresholdSettled(next);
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
    sweep: sweep ? { ...sweep, request } : state.sweep,
    awaitedView: { request, view },
  });
}

/**
 * @param {State} state
 * @param {Request} request
 * @param {unknown} view
 */
export function linkOpened(state, request, view) {
  return resumed(aboutToReplace(state, "link"), request, view);
}
