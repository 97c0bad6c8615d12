// What Undo and Redo would do now. Neither may cost the work that was done since their step.

import { forThisServer } from "./absent.js";
import { edited } from "./changes.js";
import { isUntouchedExample, restored, snapshotOf } from "./history.js";
import { equal, identical, sameAnswers, sameGroups, sameTypedTokens } from "./likeness.js";
import { groupsFit, rebased, rebasedPins, withTextOf } from "./rebasing.js";
import { withSettings } from "./request.js";
import { MOST_PINS } from "./result.js";

/** @import { Request } from "./request.js" */
/** @import { Finished } from "./result-types.js" */
/** @import { Act, State, Undoable } from "./state.js" */

/** @typedef {"undo" | "redo"} Pile */

/**
 * @typedef {object} Move
 * @property {Undoable} step
 * @property {Request} request that it leads to
 * @property {Finished[]} pins likewise
 * @property {boolean} swaps whether newer work makes way, and must be kept for a way back
 * @property {State["absent"]} [absent]
 */

/** @type {Act[]} */
const REPLACE_THE_PROMPT = ["typing", "example", "file", "link", "pin", "follow", "forget"];

/**
 * The latest step that still applies. The others wait, since their text or their room may return.
 * @param {State} state
 * @param {Pile} pile
 */
export function nextMove(state, pile) {
  for (const step of state[pile].toReversed()) {
    const move = (REPLACE_THE_PROMPT.includes(step.act) ? replacement : amendment)(state, step);
    if (move) return move;
  }
  return null;
}

/**
 * Undoes the last act, or does it again. What that replaces goes to the other pile.
 * @param {State} state
 * @param {Pile} pile
 * @returns {State}
 */
export function travelled(state, pile) {
  const move = nextMove(state, pile);
  if (!move) return state;
  const { step, request, pins, swaps, absent = null } = move;
  const other = pile === "undo" ? "redo" : "undo";
  /** @type {Undoable} */
  const back = {
    ...snapshotOf(state),
    act: step.act,
    after: request,
    pins: step.pins && { before: state.pins, after: pins },
    lasting: swaps || step.lasting,
  };
  return {
    ...arrived(state, move),
    pins,
    absent,
    [pile]: state[pile].filter((each) => each !== step),
    [other]: [...state[other], back],
  };
}

/**
 * @param {State} state
 * @param {Move} move
 */
function arrived(state, { step: { act, views }, request }) {
  if (REPLACE_THE_PROMPT.includes(act)) return restored(state, { request, views });
  /** @param {State["shown"]} shown */
  const answers = (shown) => sameAnswers(shown.request, request, state.baseline);
  if (!views || act === "unpin" || answers(state.shown) || !answers(views.shown)) {
    return edited(state, request);
  }
  return restored(state, { request, views: { ...views, sweep: state.sweep ?? views.sweep } });
}

/**
 * An act that changed some settings or pins changes back only those.
 * @param {State} state
 * @param {Undoable} step
 * @returns {Move | null}
 */
function amendment(state, step) {
  const { request: current, baseline } = state;
  let request = withoutMisfitMend(rebased(current, step.after, step.request), state, step);
  const isOnGroups = !equal(step.request.settings.groups, step.after.settings.groups);
  const groupsReturn =
    equal(current.settings.groups, step.after.settings.groups) &&
    request.settings.fold === step.request.settings.fold &&
    sameTypedTokens(request, step.request);
  if (isOnGroups && !groupsReturn) {
    if (step.act !== "reset") return null;
    request = withSettings(request, { groups: current.settings.groups });
  }
  const pins = pinsAfter(state, step);
  const isPossible =
    pins.length <= MOST_PINS &&
    groupsFit(request, current, step.request) &&
    identical(forThisServer(request, baseline).request, request);
  const changesAny = !identical(request, current) || pins.length !== state.pins.length;
  return isPossible && changesAny ? { step, request, pins, swaps: false } : null;
}

/**
 * An act that replaced the prompt brings the earlier one back. Settings changed since then stay.
 * @param {State} state
 * @param {Undoable} step
 * @returns {Move}
 */
function replacement(state, step) {
  const { request: current, baseline } = state;
  const withText = withTextOf(rebased(current, step.after, step.request), step.request);
  const wanted = withoutMisfitMend(withText, state, step);
  const isNewText =
    !identical(withTextOf(current, step.after), current) && !isUntouchedExample(state);
  const merged = pinsAfter(state, step);
  const overflows = merged.length > MOST_PINS;
  const pins = overflows && step.pins ? step.pins.before : merged;
  const swaps = step.act === "typing" || isNewText || overflows;
  return { step, ...forThisServer(wanted, baseline), pins, swaps };
}

/**
 * A step brings a mend of the cache back only to the groups that it was made for.
 * @param {Request} request
 * @param {State} state
 * @param {Undoable} step
 */
function withoutMisfitMend(request, { request: current, baseline }, step) {
  const fits = [current, step.request].some((own) => sameGroups(own, request, baseline));
  return request.settings.unfold && !fits ? withSettings(request, { unfold: null }) : request;
}

/**
 * @param {State} state
 * @param {Undoable} step
 */
function pinsAfter(state, { pins }) {
  return pins ? rebasedPins(state.pins, pins.after, pins.before) : state.pins;
}
