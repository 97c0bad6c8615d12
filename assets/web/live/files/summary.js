// The table of a file's results, a row for each.

import { button, byId, el, growingList } from "../../lib/dom.js";
import { shorten } from "../../lib/wording.js";
import { cellsOf, headingOf, ownText } from "./columns.js";

/** @import { AnsweredRow, Result, RowOutcome } from "../../lib/result-types.js" */
/** @import { Batch, Origin } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

/** @typedef {(result: Result, origin: Origin) => void} Open */

const LONGEST_PROMPT_IN_TABLE = 90;

/**
 * @param {Store} store
 * @param {Open} open
 */
export function mountSummary(store, open) {
  const drawRows = growingList(byId("rows"), (/** @type {RowOutcome} */ outcome) =>
    tableRow(outcome, store.state.batch, open),
  );
  store.watch(
    ({ batch, upload, work }) => ({
      batch,
      previewing: Boolean(upload?.preview),
      running: Boolean(work.batch),
    }),
    ({ batch, previewing, running }) => {
      // Below another file's preview, it would be taken for that file's.
      byId("batch").hidden = !batch || (previewing && !running);
      byId("stop-batch").hidden = !running;
      drawRows(batch?.outcomes ?? []);
    },
  );
  store.watch(
    ({ batch }) => ({ unit: batch?.unit, columns: batch?.columns }),
    ({ unit, columns = [] }) => {
      const ours = [headingOf(unit), "Prompt", "Ratio", "KL, bits", "Answers"];
      const headings = [...ours, ...columns.map(ownText)];
      byId("row-headings").replaceChildren(...headings.map((text) => el("th", {}, text)));
    },
  );
}

/**
 * @param {RowOutcome} outcome
 * @returns {outcome is AnsweredRow}
 */
function isAnswered(outcome) {
  return !("error" in outcome.row);
}

/**
 * @param {RowOutcome} outcome
 * @param {Batch | null} batch
 * @param {Open} open
 */
function tableRow(outcome, batch, open) {
  const line = el("td", {}, String(outcome.row.line));
  const { name = "", columns = [], unit } = batch ?? {};
  const own = cellsOf(outcome.row, columns).map((cell) => el("td", {}, cell));
  if (!isAnswered(outcome)) {
    const error = el("td", { colspan: 4, class: "wf-failed" }, outcome.row.error);
    return el("tr", {}, line, error, own);
  }
  const { row, summary } = outcome;
  /** @type {Origin} */
  const origin = { kind: "row", name, line: row.line, unit };
  const parted = summary.first_divergence;
  const contents = [
    button(shorten(row.prompt, LONGEST_PROMPT_IN_TABLE), () => open(row, origin)),
    `${summary.ratio.toFixed(2)}×`,
    summary.kl_bits.toFixed(3),
    parted === null ? "identical" : `part at token ${parted + 1}`,
  ];
  return el(
    "tr",
    {},
    line,
    contents.map((content) => el("td", {}, content)),
    own,
  );
}
