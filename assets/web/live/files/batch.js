// Runs a file's prompts with the page's settings, a few rows to a call.

import { takesSystemMessage } from "../../lib/request.js";
import { operate } from "../server/operations.js";
import { notRun } from "./outcomes.js";

/** @import { BadRow, RowOutcome, Settings } from "../../lib/result-types.js" */
/** @import { PromptRow } from "../../lib/upload-types.js" */

/**
 * @typedef {object} How
 * @property {Settings} settings
 * @property {string} model
 * @property {number} rowsAtOnce
 * @property {AbortSignal} signal
 * @property {(loading: string | undefined) => void} onLoading
 */

/**
 * @param {(PromptRow | BadRow)[]} rows
 * @param {How} how
 * @param {(outcome: RowOutcome) => void} onOutcome called for each row, in order
 */
export async function runRows(rows, { settings, model, rowsAtOnce, signal, onLoading }, onOutcome) {
  /** @type {PromptRow[]} */
  const waiting = [];

  async function runWaiting() {
    if (!waiting.length) return;
    const sent = waiting.splice(0);
    // The document, hand-made groups and the expected answer fit only the page's own prompt.
    const body = {
      rows: sent.map((row) => withoutClash(row, settings)),
      settings: { ...settings, document: "", groups: null, unfold: null, expected: "" },
      model,
    };
    await operate("batch", body, signal, ({ row, summary, loading }) => {
      onLoading(loading);
      if (!row || !summary) return;
      const [given] = sent.splice(0, 1);
      if ("error" in row) onOutcome(notRun(given, row.error));
      else onOutcome(/** @type {RowOutcome} */ ({ row, summary }));
    });
  }

  for (const row of rows) {
    if ("error" in row) {
      await runWaiting();
      onOutcome({ row, summary: row });
    } else {
      waiting.push(row);
      if (waiting.length === rowsAtOnce) await runWaiting();
    }
  }
  await runWaiting();
}

/**
 * The page's system message gives way to a row that has its own, or that runs raw.
 * @param {PromptRow} row
 * @param {Settings} settings the page's
 */
function withoutClash(row, settings) {
  const request = { earlier: row.messages, settings: { ...settings, ...row.settings } };
  return takesSystemMessage(request) ? row : { ...row, settings: { system: "", ...row.settings } };
}
