// What became of every row of a file, whether it ran or not.

import { modelName } from "../../lib/result.js";
import { count, sentences } from "../../lib/wording.js";

/** @import { AnsweredRow, BadRow, Mark, RowOutcome } from "../../lib/result-types.js" */
/** @import { Batch } from "../../lib/state.js" */
/** @import { PromptRow } from "../../lib/upload-types.js" */

const NOT_REACHED = "Not run: the file's run hadn't reached this row.";

/**
 * @param {RowOutcome} outcome
 * @returns {outcome is AnsweredRow}
 */
export function isAnswered(outcome) {
  return !("error" in outcome.row);
}

/**
 * @param {PromptRow | BadRow} given
 * @param {string} error why it has no answers, unless it couldn't even be read
 * @returns {RowOutcome}
 */
export function notRun(given, error) {
  if ("error" in given) return { row: given, summary: given };
  const { line, columns, messages } = given;
  const prompt = messages.findLast(({ role }) => role === "user")?.content;
  const row = { line, columns, prompt, error };
  return { row, summary: row };
}

/** @param {Batch} batch */
export function rowsLeft({ plan, outcomes }) {
  return plan?.rows.slice(outcomes.length) ?? [];
}

/** @param {Batch} batch */
export function everyRow(batch) {
  return [...batch.outcomes, ...rowsLeft(batch).map((row) => notRun(row, NOT_REACHED))];
}

/** @param {Mark[]} marks of one lane */
function tally(marks) {
  const right = marks.filter((mark) => mark === true).length;
  const judged = right + marks.filter((mark) => mark === false).length;
  return { judged, notJudged: marks.length - judged, score: `${right} of ${judged}` };
}

/** @param {RowOutcome[]} outcomes */
export function totalsOf(outcomes) {
  const rows = outcomes.filter(isAnswered).map(({ row }) => row);
  const marked = rows.filter(({ standard }) => standard.right !== undefined);
  const standard = tally(marked.map((row) => row.standard.right));
  const grouped = tally(marked.map((row) => row.grouped.right));
  const models = [...new Set(rows.map(({ model }) => modelName(model)))];
  const unmarked = rows.length - marked.length;
  const unrun = outcomes.length - rows.length;
  return sentences(
    standard.judged + grouped.judged > 0 &&
      `Right: ${standard.score} original, ${grouped.score} folded.`,
    standard.notJudged + grouped.notJudged > 0 &&
      `Not judged: ${standard.notJudged} original, ${grouped.notJudged} folded.`,
    marked.length > 0 && unmarked > 0 && `${count(unmarked, "row")} had no expected answer.`,
    unrun > 0 && `${count(unrun, "row")} did not run.`,
    models.length > 0 && `Model: ${models.join("; ")}.`,
  );
}
