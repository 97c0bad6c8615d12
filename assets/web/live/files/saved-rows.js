// Reopens the JSON Lines that a file of prompts gave, one line to a call.

import { marked } from "../../lib/verdicts.js";
import { NOT_JUDGED, count } from "../../lib/wording.js";
import { verdictsOn } from "../judging.js";
import { routes } from "../server/routes.js";

/** @import { AnsweredRow, RowOutcome } from "../../lib/result-types.js" */
/** @import { Limits } from "../setup.js" */

/**
 * @param {File} file
 * @param {Limits} limits
 * @returns {Promise<RowOutcome[] | null>} null if it is no such file
 */
export async function savedRows(file, { FILE_BYTES, RESULT_BYTES, UPLOAD_ROWS }) {
  if (!file.name.toLowerCase().endsWith(".jsonl") || file.size > FILE_BYTES) return null;
  const lines = (await file.text()).split("\n").filter((line) => line.trim());
  if (!lines.length || parsed(lines[0])?.line === undefined) return null;
  if (lines.length > UPLOAD_ROWS) {
    throw new Error(`${file.name} has ${count(lines.length, "row")}; the limit is ${UPLOAD_ROWS}.`);
  }
  const outcomes = [];
  for (const [i, text] of lines.entries()) {
    const { line, error, prompt, columns } = parsed(text) ?? {};
    if (typeof line === "number" && typeof error === "string") {
      const row = {
        line,
        columns: areTexts(columns) ? columns : undefined,
        prompt: typeof prompt === "string" ? prompt : undefined,
        error,
      };
      outcomes.push({ row, summary: row });
    } else {
      const saved = new File([text], `Line ${i + 1} of ${file.name}`);
      outcomes.push(await judgedAnew(await routes.openRow(saved, RESULT_BYTES)));
    }
  }
  return outcomes;
}

/**
 * Its marks may be an earlier release's.
 * @param {AnsweredRow} outcome
 * @returns {Promise<AnsweredRow>}
 */
async function judgedAnew({ row, summary }) {
  const rights = await verdictsOn(row);
  const [standard = null, grouped = null] = rights.map((right) => right ?? NOT_JUDGED);
  return {
    row: marked(row, row.settings.expected ?? "", rights),
    summary: { ...summary, standard_right: standard, grouped_right: grouped },
  };
}

/**
 * @param {unknown} columns
 * @returns {columns is Record<string, string>}
 */
function areTexts(columns) {
  if (typeof columns !== "object" || !columns || Array.isArray(columns)) return false;
  return Object.values(columns).every((cell) => typeof cell === "string");
}

/**
 * @param {string} text
 * @returns {{line?: unknown, error?: unknown, prompt?: unknown, columns?: unknown} | null}
 */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
