// Runs a file's prompts with the page's settings, a few rows to a call.

import { channels } from "../server/channels.js";

/** @import { BadRow, RowOutcome, Settings } from "../../lib/result-types.js" */
/** @import { PromptRow } from "../server/routes.js" */

/**
 * @param {(PromptRow | BadRow)[]} rows
 * @param {{settings: Settings, rowsAtOnce: number, signal: AbortSignal}} how
 * @param {(outcome: RowOutcome) => void} onOutcome called for each row, in order
 */
export async function runRows(rows, { settings, rowsAtOnce, signal }, onOutcome) {
  /** @type {PromptRow[]} */
  const waiting = [];

  async function runWaiting() {
    if (!waiting.length) return;
    // Hand-made groups fit only the prompt that they were made for.
    const body = { rows: waiting.splice(0), settings: { ...settings, groups: null } };
    await channels.batch.call(body, signal, ({ row, summary }) => {
      if (row && summary) onOutcome(/** @type {RowOutcome} */ ({ row, summary }));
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
