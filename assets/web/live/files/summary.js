// The table of a file's results, a row for each.

import { button, byId, el, growingList, say } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { markedAnswer, wholeText } from "../../lib/marked-answer.js";
import { numberOf, withTable } from "../../lib/tables.js";
import { referencesText } from "../../lib/verdicts.js";
import { shorten } from "../../lib/wording.js";
import { saving } from "../../views/status/headline.js";
import { cellsOf, documentLine, headingOf, ownText } from "./columns.js";
import { everyRow, isAnswered, rowsLeft, totalsOf } from "./outcomes.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { Result, RowOutcome } from "../../lib/result-types.js" */
/** @import { Batch, Origin } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

/** @typedef {(result: Result, origin: Origin) => void} Open */

const LONGEST_PROMPT_IN_TABLE = 90;
const LONGEST_HEADING = 40;
const OUTCOME = ["Original", "Folded", "Fold", "Saving", "KL, bits", "Answers"];

/**
 * @param {Store} store
 * @param {Open} open
 */
export function mountSummary(store, open) {
  const drawRows = growingList(byId("rows"), (/** @type {RowOutcome} */ outcome) =>
    tableRow(outcome, store.state.batch, open),
  );
  store.watch(
    ({ batch, upload }) => ({ batch, previewing: Boolean(upload?.preview) }),
    ({ batch, previewing }) => {
      // Below another file's preview, it would be taken for that file's.
      byId("batch").hidden = !batch || (previewing && !batch.goesOn);
      if (!batch) return;
      byId("stop-batch").hidden = !batch.goesOn;
      byId("resume-batch").hidden = batch.goesOn || !rowsLeft(batch).length;
      const rows = batch.goesOn ? batch.outcomes : everyRow(batch);
      drawRows(rows);
      say("totals", totalsOf(rows));
      byId("batch").classList.toggle("wf-unmarked", !rows.some(isMarked));
    },
  );
  store.watch(
    ({ batch }) => ({ unit: batch?.unit, columns: batch?.columns }),
    ({ unit, columns = [] }) => {
      byId("row-headings").replaceChildren(
        ...[headingOf(unit), "Prompt"].map((text) => el("th", {}, text)),
        el("th", { class: "wf-row-expected" }, "Expected"),
        ...[...OUTCOME, ...columns.map(ownText)].map((text) => el("th", {}, text)),
      );
    },
  );
  store.watch(
    ({ otherBatches, batch }) => ({ otherBatches, isRunning: Boolean(batch?.goesOn) }),
    ({ otherBatches, isRunning }) => {
      const offered = isRunning ? [] : otherBatches;
      byId("other-tables").replaceChildren(...offered.map((each) => tableButton(store, each)));
    },
  );
}

/**
 * @param {Store} store
 * @param {Batch} batch
 */
function tableButton(store, batch) {
  return button(`Show table ${numberOf(batch)}: ${batch.name}`, () => {
    store.set(withTable(store.state, batch));
    byId("table").focus(); // the button that was pressed is gone
  });
}

/** @param {RowOutcome} outcome */
function isMarked(outcome) {
  return isAnswered(outcome) && outcome.row.standard.right !== undefined;
}

/**
 * Returns a cell that carries its column's heading, for a screen too narrow to show columns.
 * @param {string} heading
 * @param {Child | Child[]} content
 */
function cell(heading, content) {
  return el("td", { "data-label": heading }, content);
}

/** @param {string} references */
function expectedCell(references) {
  return el("td", { class: "wf-row-expected", "data-label": "Expected" }, wholeText(references));
}

/**
 * @param {RowOutcome} outcome
 * @param {Batch | null} batch
 * @param {Open} open
 */
function tableRow(outcome, batch, open) {
  const { name = "", columns = [], unit } = batch ?? {};
  const line = cell(headingOf(unit), String(outcome.row.line));
  const own = cellsOf(outcome.row, columns).map((text, i) =>
    cell(shorten(columns[i], LONGEST_HEADING), text),
  );
  if (!isAnswered(outcome)) {
    const prompt = el(
      "td",
      { dir: "auto" },
      shorten(outcome.row.prompt ?? "", LONGEST_PROMPT_IN_TABLE),
    );
    const error = el("td", { colspan: OUTCOME.length, class: "wf-failed" }, outcome.row.error);
    return el("tr", {}, line, prompt, expectedCell(""), error, own);
  }
  const { row, summary } = outcome;
  /** @type {Origin} */
  const origin = { kind: "row", name, line: row.line, unit };
  const parted = summary.first_divergence;
  const prompt = button(shorten(row.prompt, LONGEST_PROMPT_IN_TABLE), () => open(row, origin));
  const contents = [
    markedAnswer(row.standard),
    markedAnswer(row.grouped),
    foldOf(row).name,
    saving(row),
    summary.kl_bits.toFixed(3),
    parted === null ? "identical" : `part at token ${parted + 1}`,
  ];
  return el(
    "tr",
    {},
    line,
    el("td", {}, documentLine(row), prompt),
    expectedCell(referencesText(row.settings.expected)),
    contents.map((content, i) => cell(OUTCOME[i], content)),
    own,
  );
}
