// What works without a model: the recorded examples, and the lesson made from them.

import { opened } from "../lib/history.js";
import { firstState } from "../lib/state.js";

/** @import { Look } from "../lib/look.js" */
/** @import { Baseline } from "../lib/request.js" */
/** @import { Evaluation, Finished } from "../lib/result-types.js" */
/** @import { State } from "../lib/state.js" */

/**
 * @typedef {object} Example
 * @property {string} name
 * @property {string} title
 * @property {string | null} caption
 * @property {Finished} result
 * @property {Finished} [mended] the run with its explanation's mend
 */

/**
 * @typedef {object} LessonStep
 * @property {string} title
 * @property {string} example the name of the one that it is about
 * @property {boolean} [mended] whether it is about that one's mended run
 * @property {string} view that shows once the visitor has chosen
 * @property {Partial<Look>} [look] that the view needs, to show what the text says
 * @property {{row: number, column: number}} [cell] of the heatmap, to mark
 * @property {string} teach
 * @property {string} ask
 * @property {string[]} options
 * @property {number} right the place of the right option
 * @property {string} reveal
 */

/**
 * @typedef {object} Recorded
 * @property {Example[]} examples
 * @property {Example[]} [baseExamples] for models without a chat template
 * @property {LessonStep[]} lesson
 * @property {Evaluation[]} evaluations
 */

/** @param {Recorded} recorded */
export function allExamples({ examples, baseExamples = [] }) {
  return [...examples, ...baseExamples];
}

/**
 * @param {Recorded} recorded
 * @param {Baseline} [baseline]
 */
export function onFirstExample({ examples, evaluations }, baseline) {
  const [{ name, result }] = examples;
  return firstState(result, { kind: "example", name }, evaluations, baseline);
}

/**
 * @param {Recorded} recorded
 * @param {string} name
 */
export function exampleNamed(recorded, name) {
  const example = allExamples(recorded).find((each) => each.name === name);
  if (!example) throw new Error(`There is no example named ${name}.`);
  return example;
}

/**
 * @param {State} state
 * @param {Example} example
 */
export function exampleOpened(state, { name, result }) {
  return opened(state, result, { kind: "example", name });
}

/**
 * The example on show, as it was recorded under another decoder.
 * @param {State} state
 * @param {Recorded} recorded
 * @param {string} decoder
 */
export function recordedTwin({ shown }, { examples }, decoder) {
  if (shown.origin.kind !== "example") return null;
  const twin = examples.find(
    ({ result }) => result.prompt === shown.result.prompt && result.settings.decoder === decoder,
  );
  return twin?.result ?? null;
}
