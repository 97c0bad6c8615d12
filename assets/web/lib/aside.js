// Work that fits only some requests is set aside by an edit, and returns when it fits again.

import { equal, sameGroups, sameQuestion, sameTypedTokens } from "./likeness.js";
import { withSettings } from "./request.js";

/** @import { Baseline, Request } from "./request.js" */
/** @import { State } from "./state.js" */

/** @typedef {"groups" | "unfold" | "expected"} Fitted */
/** @typedef {{name: Fitted, request: Request}} Aside a setting, in the request that it was made for */

const MOST_ASIDE = 50;
const EMPTY = { groups: null, unfold: null, expected: "" };
const FITTED = /** @type {Fitted[]} */ (Object.keys(EMPTY));

/**
 * Returns whether the work holds for the request too.
 * @param {Aside} work
 * @param {Request} request
 * @param {Baseline} baseline
 */
function fits({ name, request: own }, request, baseline) {
  const { fold, unfold } = own.settings;
  switch (name) {
    case "groups":
      return fold === request.settings.fold && sameTypedTokens(own, request);
    case "unfold":
      return sameGroups(own, withSettings(request, { unfold, groups: null }), baseline);
    case "expected":
      return sameQuestion(own, request);
  }
}

/**
 * Returns the edit with just those hand-made groups, mends and expected answers that fit it.
 * @param {State} state
 * @param {Request} edit
 * @returns {Pick<State, "request" | "aside">}
 */
export function withWorkThatFits({ request: before, aside: earlier, baseline }, edit) {
  // What the page has now, even if that is nothing, replaces what was set aside for it.
  const waiting = earlier.filter((work) => !fits(work, before, baseline));
  const leaving = FITTED.filter((name) => before.settings[name])
    .filter((name) => equal(before.settings[name], edit.settings[name]))
    .map((name) => ({ name, request: before }))
    .filter((work) => !fits(work, edit, baseline));
  const returning = waiting.filter((work) => fits(work, edit, baseline));
  const changes = [
    ...leaving.map(({ name }) => [name, EMPTY[name]]),
    ...returning.map(({ name, request }) => [name, request.settings[name]]),
  ];
  const aside = [...waiting.filter((work) => !returning.includes(work)), ...leaving];
  return {
    request: withSettings(edit, Object.fromEntries(changes)),
    aside: aside.slice(-MOST_ASIDE),
  };
}

/**
 * Returns the expected answer that was last set aside, if the visitor's own prompt has none.
 * @param {State} state
 */
export function expectedAside({ aside, request, shown }) {
  if (request.settings.expected || shown.origin.kind !== "model") return undefined;
  return aside.findLast(({ name }) => name === "expected")?.request.settings.expected;
}
