// Which expected answer a result is to be judged by, and the result with its marks.

import { equal, sameQuestion } from "./likeness.js";
import { requestFrom } from "./request.js";

/** @import { Expected, Finished, Mark, Result } from "./result-types.js" */
/** @import { State } from "./state.js" */

/**
 * @param {Expected | undefined} expected
 * @returns {string[]} any of which is right
 */
export function referencesIn(expected) {
  return [expected ?? []].flat().filter((text) => text.trim());
}

/**
 * Returns the references as they read beside a mark.
 * @param {Expected | undefined} expected
 */
export function referencesText(expected) {
  return referencesIn(expected)
    .map((text) => `“${text.trim()}”`)
    .join(" or ");
}

/**
 * Returns what a result's marks were given by, or nothing if it has none.
 * @param {Result} result
 */
export function expectedLine({ standard, settings }) {
  return standard?.right === undefined ? "" : `Expected: ${referencesText(settings.expected)}.`;
}

/**
 * The page's expected answer holds for the page's question. Any other keeps its own.
 * @param {State} state
 * @param {Result} result
 * @returns {Expected}
 */
export function expectedOf({ request, baseline }, result) {
  const isAsked = sameQuestion(request, requestFrom(result, baseline, result.model.name));
  return (isAsked ? request : result).settings.expected ?? "";
}

/**
 * What the template puts after the prompt, which tells whether an answer starts inside a thought.
 * @param {Result} result
 */
export function openingOf({ tokens }) {
  const after = tokens.slice(tokens.findLastIndex(({ role }) => role === "user") + 1);
  return after.map(({ text }) => text).join("");
}

/**
 * @template {Finished} Run
 * @param {Run} result
 * @param {Expected} expected
 * @param {Mark[]} rights of the standard and the grouped answer; none while they are unknown
 * @returns {Run} the very same one if nothing changes
 */
export function marked(result, expected, [standard, grouped]) {
  const isSame =
    equal(result.settings.expected ?? "", expected) &&
    result.standard.right === standard &&
    result.grouped.right === grouped;
  if (isSame) return result;
  return {
    ...result,
    settings: { ...result.settings, expected },
    standard: { ...result.standard, right: standard },
    grouped: { ...result.grouped, right: grouped },
  };
}
