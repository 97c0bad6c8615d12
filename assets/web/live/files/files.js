// A visitor's own files: a saved result to reopen, or prompts to run into a summary table.

import { batchStopped } from "../../lib/changes.js";
import { byId, byIdAs, download, onClick, say } from "../../lib/dom.js";
import { opened } from "../../lib/history.js";
import { withNewTable } from "../../lib/tables.js";
import { count, sentences } from "../../lib/wording.js";
import { Unreachable, routes } from "../server/routes.js";
import { messageOf, noteProgress, perform } from "../tasks.js";
import { runRows } from "./batch.js";
import { namesIn } from "./columns.js";
import { everyRow } from "./outcomes.js";
import { mountPreview, read, uploadLine } from "./preview.js";
import { savedRows } from "./saved-rows.js";
import { mountSummary } from "./summary.js";
import { refuseUnlessSaved } from "./wrong-box.js";

/** @import { Result, RowOutcome } from "../../lib/result-types.js" */
/** @import { Origin, State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Limits, Setup } from "../setup.js" */

/**
 * @param {Store} store
 * @param {Setup} setup
 */
export function mountFiles(store, setup) {
  const outcomes = () => (store.state.batch ? everyRow(store.state.batch) : []);
  whenChosen("open", (file) => reporting(store, () => reopen(store, file, setup.limits)));
  whenChosen("upload", (file) => read(store, { file, choices: {}, preview: null }, setup.limits));
  mountPreview(store, setup.limits);
  onClick("run-file", () => startFile(store));
  onClick("stop-batch", () => {
    store.set(batchStopped(store.state));
    byId("resume-batch").focus(); // the button that was pressed is gone
  });
  onClick("resume-batch", () => carryOn(store));
  store.watch(
    ({ batch, work, offline }) => ({ due: batch?.goesOn && !work.batch && !offline }),
    ({ due }) => {
      if (due) runRest(store, setup);
    },
  );
  // After a reload, the table would otherwise seem to be gone.
  if (store.state.batch) byIdAs("files", HTMLDetailsElement).open = true;
  onClick("save-rows", () => {
    const lines = outcomes().map(({ row }) => `${JSON.stringify(row)}\n`);
    download("wordfold-results.jsonl", lines.join(""));
  });
  onClick("save-summary", () =>
    reporting(store, async () => {
      const summaries = outcomes().map(({ summary }) => summary);
      download("wordfold-summary.csv", await routes.summaryCsv(summaries));
    }),
  );

  mountSummary(store, (result, origin) => open(store, result, origin));
  store.watch(
    (state) => ({
      line: filesLine(state, setup.limits),
      failed: Boolean(state.filesNotice?.failed),
    }),
    ({ line, failed }) => {
      say("files-status", line);
      byId("files-status").classList.toggle("wf-failed", failed);
    },
  );
}

/**
 * @param {string} name of a file input
 * @param {(file: File) => void} handle
 */
function whenChosen(name, handle) {
  const input = byIdAs(name, HTMLInputElement);
  input.addEventListener("change", () => {
    const file = input.files?.[0];
    input.value = ""; // so that the same file can be chosen again
    if (file) handle(file);
  });
}

/**
 * A file's failure is told beside the files, not above the views.
 * @param {Store} store
 * @param {() => Promise<void>} job
 */
async function reporting(store, job) {
  try {
    await job();
  } catch (error) {
    store.set({ filesNotice: { text: messageOf(error), failed: true } });
  }
}

/**
 * @param {Store} store
 * @param {Result} result
 * @param {Origin} origin
 */
function open(store, result, origin) {
  store.set(opened(store.state, result, origin));
  byId("headline").scrollIntoView();
}

/**
 * @param {Store} store
 * @param {File} file
 * @param {Limits} limits
 */
async function reopen(store, file, limits) {
  const outcomes = await savedRows(file, limits);
  if (outcomes) {
    const columns = namesIn(outcomes.map(({ row }) => row));
    const batch = { name: file.name, total: outcomes.length, outcomes, columns };
    store.set(withNewTable(store.state, batch));
    return;
  }
  try {
    const result = await routes.openResult(file, limits.RESULT_BYTES);
    open(store, result, { kind: "file", name: file.name });
  } catch (error) {
    await refuseUnlessSaved(file);
    throw error;
  }
  store.set({ filesNotice: { text: `Opened ${file.name}.`, failed: false } });
}

/** @param {Store} store */
function startFile(store) {
  const { upload, request } = store.state;
  if (!upload?.preview) return;
  const { rows, unit } = upload.preview;
  const plan = { rows, settings: request.settings, model: request.model };
  const about = { name: upload.file.name, total: rows.length, columns: namesIn(rows), unit };
  store.set(withNewTable(store.state, { ...about, plan, outcomes: [] }));
  carryOn(store);
}

/** @param {Store} store */
function carryOn(store) {
  const { batch } = store.state;
  store.set({ batch: batch && { ...batch, goesOn: true }, filesNotice: null });
  byId("stop-batch").focus(); // the button that was pressed is gone
}

/**
 * Runs the rows that have no outcome yet.
 * @param {Store} store
 * @param {Setup} setup
 */
function runRest(store, { rowsAtOnce }) {
  const { batch } = store.state;
  if (!batch?.plan) return;
  const { rows, settings, model } = batch.plan;
  let { outcomes } = batch;
  perform(store, "batch", async (signal) => {
    /** @param {RowOutcome} outcome */
    const add = (outcome) => {
      signal.throwIfAborted();
      outcomes = [...outcomes, outcome];
      store.set({ batch: { ...batch, outcomes } });
    };
    /** @param {string | undefined} loading */
    const onLoading = (loading) => noteProgress(store, "batch", { loading });
    const how = { settings, model, rowsAtOnce, signal, onLoading };
    try {
      await runRows(rows.slice(outcomes.length), how, add);
    } catch (error) {
      if (signal.aborted || error instanceof Unreachable) throw error;
      store.set({ filesNotice: { text: messageOf(error), failed: true } });
    }
    if (!signal.aborted) store.set(batchStopped(store.state));
  });
}

/**
 * @param {State} state
 * @param {Limits} limits
 */
function filesLine({ filesNotice, upload, batch, offline }, { UPLOAD_ROWS, UPLOAD_BYTES }) {
  if (filesNotice) return filesNotice.text;
  if (upload && upload.stage !== "refused") return uploadLine(upload);
  if (!batch) {
    return sentences(
      `A file of prompts may hold ${UPLOAD_ROWS} rows and ${UPLOAD_BYTES / 1e6} MB.`,
      "You see what was read first, and it then runs with the settings above.",
      "A row's document is in its column “context”.",
    );
  }
  const done = batch.outcomes.length;
  const ending = done < batch.total ? "Stopped" : "Done";
  const going = offline ? "Waiting for the server" : "Running";
  const stage = batch.goesOn ? going : ending;
  return `${stage}: ${done} of ${count(batch.total, "row")} of ${batch.name}.`;
}
