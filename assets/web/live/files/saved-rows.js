// Reopens the JSON Lines that a file of prompts gave, one line to a call.

import { count } from "../../lib/wording.js";
import { routes } from "../server/routes.js";

/** @import { RowOutcome } from "../../lib/result-types.js" */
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
    const { line, error, columns } = parsed(text) ?? {};
    if (typeof line === "number" && typeof error === "string") {
      const row = { line, error, columns: areTexts(columns) ? columns : undefined };
      outcomes.push({ row, summary: row });
    } else {
      outcomes.push(
        await routes.openRow(new File([text], `Line ${i + 1} of ${file.name}`), RESULT_BYTES),
      );
    }
  }
  return outcomes;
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
 * @returns {{line?: unknown, error?: unknown, columns?: unknown} | null}
 */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
