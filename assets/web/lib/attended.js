// Where a token of an answer looked in the prompt, before and after folding.

import { isFinished } from "./result.js";

/** @import { AnswerName, Attended, Finished, Result } from "./result-types.js" */
/** @import { State } from "./state.js" */

/** @typedef {{lane: AnswerName, index: number}} Place a step of an answer */

/**
 * Returns the step whose attention is on show: the one that is pointed at, or else the one at
 * which folding lost a right answer.
 * @param {Pick<State, "shown" | "pointedStep" | "replay" | "explained">} state
 * @returns {Place | null}
 */
export function stepOnShow({ shown: { result }, pointedStep, replay, explained }) {
  if (pointedStep || replay || explained) return pointedStep;
  if (!isFinished(result) || !result.answer_attention) return null;
  if (!result.standard.right || result.grouped.right !== false) return null;
  return { lane: "standard", index: lostStep(result) };
}

/**
 * Finds the step that drifts most among those that write the expected answer, or among all.
 * @param {Finished} result
 */
function lostStep({ standard, agreement, settings }) {
  const starts = [settings.expected ?? []].flat().map((text) => ({
    start: standard.text.indexOf(text.trim()),
    length: text.trim().length,
  }));
  const { start = 0, length = Infinity } = starts.find((each) => each.start >= 0) ?? {};
  let end = 0;
  const drifts = standard.steps.map(({ text }, index) => {
    end += text.length;
    const writesIt = end > start && end - text.length < start + length;
    return writesIt ? agreement.kl_steps[index] : -1;
  });
  return drifts.indexOf(Math.max(...drifts));
}

/**
 * Returns a step's strongest spans of the prompt, the strongest first, if the result has them.
 * @param {Result} result
 * @param {Place | null} place
 * @returns {{whole: Attended[], folded: Attended[]} | null}
 */
export function attendedAt({ answer_attention: attention }, place) {
  if (!attention || !place) return null;
  const { whole, folded } = attention[place.lane];
  return { whole: whole[place.index] ?? [], folded: folded[place.index] ?? [] };
}

/**
 * Gives each token the weight of the strongest span that holds it.
 * @param {Attended[]} spans
 * @returns {Map<number, number>} by the token's place
 */
export function weightsByToken(spans) {
  const weights = new Map();
  for (const { start, stop, weight } of spans) {
    for (let place = start; place < stop; place++) {
      weights.set(place, Math.max(weight, weights.get(place) ?? 0));
    }
  }
  return weights;
}
