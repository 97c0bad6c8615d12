// Sorts a sweep's points into lines, one for each fold, rule and merge, and names them.

/** @import { FoldRow } from "../../lib/folds.js" */
/** @import { Estimate, Model } from "../../lib/result-types.js" */

/** @typedef {{fold: FoldRow, rule: string, merge: string}} Method */
/** @typedef {{x: number} & Estimate} Point */

/**
 * What a line is there to show: a rule, what dropping tokens does, or another merge.
 * @typedef {"rule" | "drop" | "merge"} Subject
 */

/** @typedef {Method & {subject: Subject, words: string, points: Point[]}} Line */

export const LEARNED_RULE = "learned";
export const CONTROL_RULE = "random";

/**
 * @param {Method} one
 * @param {Method} other
 */
export function sameMethod(one, other) {
  return one.fold === other.fold && one.rule === other.rule && one.merge === other.merge;
}

/**
 * Returns the merge under which a fold's rules are compared, whichever the run on show used.
 * @param {FoldRow} fold
 * @param {Model} model
 * @returns {string}
 */
export function usualMerge(fold, { merge, adapter }) {
  if (!fold.usesAdapter) return "trained";
  if (merge === "checkpoint" || merge === "trained") return merge;
  return adapter ? "trained" : "untrained";
}

/**
 * @param {(Point & {rule: string, merge?: string})[]} measured
 * @param {FoldRow} fold
 * @param {string} usual the fold's usual merge
 * @returns {Line[]}
 */
export function linesOf(measured, fold, usual) {
  /** @type {Omit<Line, "words">[]} */
  const lines = [];
  for (const { rule, merge = usual, ...point } of measured) {
    // Without an adapter a fold has one way to merge, whatever a result calls it.
    const method = { fold, rule, merge: fold.usesAdapter || merge === "drop" ? merge : usual };
    const line = lines.find((each) => sameMethod(each, method));
    if (line) line.points.push(point);
    else lines.push({ ...method, subject: subjectOf(method, usual), points: [point] });
  }
  return lines.map((line) => ({ ...line, words: wordsFor(line, lines) }));
}

/**
 * @param {Method} method
 * @param {string} usual
 * @returns {Subject}
 */
function subjectOf({ fold, rule, merge }, usual) {
  if (merge !== "drop") return merge === usual ? "rule" : "merge";
  const alwaysEvicts = fold.rulesEvict && rule !== LEARNED_RULE && rule !== CONTROL_RULE;
  return alwaysEvicts ? "rule" : "drop";
}

/**
 * A line about a merge names its rule only if that is needed to tell it from another.
 * @param {Omit<Line, "words">} line
 * @param {Omit<Line, "words">[]} lines
 */
function wordsFor(line, lines) {
  if (line.subject === "rule") return ruleWords(line);
  const words = line.subject === "drop" ? "dropping tokens" : `merging ${line.merge}`;
  const alike = lines.filter((each) => each.subject === line.subject && each.merge === line.merge);
  return alike.length > 1 ? `${words} ${ruleWords(line)}` : words;
}

/** @param {Method} method */
function ruleWords({ fold, rule }) {
  if (rule === CONTROL_RULE) return "at random";
  const published = fold.publishedRules.get(rule);
  return published ? `by ${published}` : `by the ${rule} rule`;
}
