// The words in which two answers differ.

import { isFinished, partingStep } from "../../lib/result.js";

/** @import { AnswerName, Result, Step } from "../../lib/result-types.js" */

/** @typedef {{text: string, start: number, end: number}} Word */

const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });

/**
 * Lists the steps of one answer that write a word which the other lacks. While they are still
 * being written, or if they differ in spacing alone, it is the step at which they part.
 * @param {Result} result
 * @param {AnswerName} lane
 * @returns {number[]}
 */
export function differingSteps(result, lane) {
  const parted = partingStep(result);
  if (parted === null) return [];
  const steps = result[lane]?.steps ?? [];
  const firstAlone = [withText(steps, parted)];
  if (!isFinished(result)) return firstAlone;

  const unmatched = differingWords(wordsOf(result.standard.steps), wordsOf(result.grouped.steps));
  if (!unmatched.standard.length && !unmatched.grouped.length) return firstAlone;
  let end = 0;
  return steps.flatMap(({ text }, index) => {
    const start = end;
    end += text.length;
    return unmatched[lane].some((word) => word.start < end && start < word.end) ? [index] : [];
  });
}

/**
 * A part of a character has no text to mark; the whole character comes a step or two later.
 * @param {Step[]} steps
 * @param {number} from
 */
function withText(steps, from) {
  const index = steps.findIndex((step, i) => i >= from && step.text);
  return index < 0 ? from : index;
}

/**
 * @param {Step[]} steps
 * @returns {Word[]}
 */
function wordsOf(steps) {
  return [...WORDS.segment(steps.map(({ text }) => text).join(""))]
    .filter(({ segment }) => segment.trim())
    .map(({ segment, index }) => ({ text: segment, start: index, end: index + segment.length }));
}

/**
 * Leaves out the words that only moved, unless nothing else differs.
 * @param {Word[]} one
 * @param {Word[]} other
 */
function differingWords(one, other) {
  const [standard, grouped] = outsideTheCommonSubsequence(one, other);
  /** @type {(own: Word[], others: Word[]) => Word[]} */
  const lacking = (own, others) => {
    const texts = new Set(others.map(({ text }) => text.toLowerCase()));
    return own.filter(({ text }) => !texts.has(text.toLowerCase()));
  };
  const unique = { standard: lacking(standard, grouped), grouped: lacking(grouped, standard) };
  return unique.standard.length || unique.grouped.length ? unique : { standard, grouped };
}

/**
 * Returns the words of each list that are not in their longest common subsequence.
 * @param {Word[]} one
 * @param {Word[]} other
 */
function outsideTheCommonSubsequence(one, other) {
  // The length of that subsequence from these two places on.
  const common = Array.from({ length: one.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = one.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      const isSame = one[i].text === other[j].text;
      const skipping = Math.max(common[i + 1][j], common[i][j + 1]);
      common[i][j] = isSame ? common[i + 1][j + 1] + 1 : skipping;
    }
  }

  const onlyInOne = [];
  const onlyInOther = [];
  let i = 0;
  let j = 0;
  while (i < one.length && j < other.length) {
    if (one[i].text === other[j].text) {
      i += 1;
      j += 1;
    } else if (common[i + 1][j] >= common[i][j + 1]) {
      onlyInOne.push(one[i]);
      i += 1;
    } else {
      onlyInOther.push(other[j]);
      j += 1;
    }
  }
  return [onlyInOne.concat(one.slice(i)), onlyInOther.concat(other.slice(j))];
}
