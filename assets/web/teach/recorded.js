// What works without a model: the recorded examples, and the lesson made from them.

import { forThisServer } from "../lib/absent.js";
import { foldOf } from "../lib/folds.js";
import { isUntouchedExample, opened, resumed } from "../lib/history.js";
import { equal, identical, sameAnswers, sameGroups, sameTexts } from "../lib/likeness.js";
import { documentOf, requestFrom, withSettings } from "../lib/request.js";
import { firstState } from "../lib/state.js";
import { usualFor } from "../lib/switching.js";

/** @import { Baseline, Request } from "../lib/request.js" */
/** @import { Evaluation, Finished } from "../lib/result-types.js" */
/** @import { State } from "../lib/state.js" */
/** @import { Product } from "./lesson/product.js" */

/**
 * @typedef {object} Example
 * @property {string} name
 * @property {string | null} title none if it is reached by the switch or by a question alone
 * @property {string | null} caption
 * @property {Finished} result
 */

/**
 * @typedef {object} LessonStep
 * @property {string} title
 * @property {string} example the name of the one that it is about
 * @property {string} view that shows once the visitor has chosen
 * @property {Partial<State>} [look] that the view needs, to show what the text says
 * @property {{row: number, column: number}} [cell] of the heatmap, to mark
 * @property {Product} [product] to work out beside the text
 * @property {string} teach
 * @property {string} ask
 * @property {string[]} options
 * @property {number} right the place of the right option
 * @property {string} reveal
 */

/** @typedef {{document: string, prompt: string, expected: string}} Question */

/**
 * @typedef {object} Recorded
 * @property {Example[]} examples
 * @property {Example[]} [baseExamples] for models without a chat template
 * @property {Question[]} questions that were recorded about a document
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
 * Returns the page on the recording that a link was made from, with a note that this server lacks
 * its model, or null if the link is to none.
 * @param {State} state
 * @param {Request} wanted
 * @param {unknown} view
 * @param {Recorded} recorded
 * @returns {State | null}
 */
export function recordingLinked(state, wanted, view, recorded) {
  const { baseline } = state;
  /** @param {typeof sameGroups} same */
  const exampleWith = (same) =>
    allExamples(recorded).find(({ result }) =>
      same(requestFrom(result, baseline, result.model.name), wanted, baseline),
    );
  const example = exampleWith(sameAnswers) ?? exampleWith(sameGroups);
  const { request, absent } = forThisServer(wanted, baseline, state.request.model);
  if (!example || !absent) return null;
  const page = resumed(exampleOpened(state, example), request, view);
  return { ...page, absent: { ...absent, isRecorded: true } };
}

/**
 * Finds the recording of the untouched example's document with another fold or another question.
 * @param {State} state
 * @param {Recorded} recorded
 * @param {{fold?: string, prompt?: string}} change
 */
export function recordingWith(state, recorded, change) {
  const { request } = state;
  const { fold = foldOf(request).name, prompt = request.prompt } = change;
  if (!isUntouchedExample(state) || !documentOf(request)) return undefined;
  return allExamples(recorded).find(
    ({ result }) => sameTexts(result, { ...request, prompt }) && foldOf(result).name === fold,
  );
}

/**
 * An example's own settings leave when it is typed over, and return if the typing is taken back.
 * Its document stays, to be asked other questions.
 * @param {State} state
 * @param {Request} edit
 * @param {Recorded} recorded
 * @returns {Request}
 */
export function outOfExample({ request, shown, answered, baseline }, edit, recorded) {
  if (sameTexts(edit, request)) return edit;
  /** @type {(given: Request, texts: Request) => Request} */
  const withoutThoseOf = (given, texts) => {
    const own = allExamples(recorded).filter(
      ({ result }) => sameTexts(result, texts) && result.settings.fold === given.settings.fold,
    );
    const usual = { ...usualFor(given, baseline), ...baseline.fixed, document: documentOf(given) };
    const lent = Object.entries(usual).filter(([name]) =>
      own.some(({ result }) => equal(result.settings[name], given.settings[name])),
    );
    return withSettings(given, Object.fromEntries(lent));
  };
  const back = [shown, answered].find(
    (each) =>
      each?.origin.kind === "example" && identical(withoutThoseOf(each.request, edit), edit),
  );
  return back?.request ?? withoutThoseOf(edit, request);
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
    ({ result }) => sameTexts(result, shown.result) && result.settings.decoder === decoder,
  );
  return twin?.result ?? null;
}
