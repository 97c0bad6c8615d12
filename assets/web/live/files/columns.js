// A file's own columns, as the preview and the summary both show them.

import { el } from "../../lib/dom.js";
import { documentOf } from "../../lib/request.js";
import { shorten } from "../../lib/wording.js";

/** @import { RowLabel, Settings } from "../../lib/result-types.js" */
/** @import { Unit } from "../../lib/upload-types.js" */

const LONGEST_CELL = 90;

/** @param {RowLabel[]} rows */
export function namesIn(rows) {
  return [...new Set(rows.flatMap((row) => Object.keys(row.columns ?? {})))];
}

/** @param {string} text a column's name, or a cell */
export function ownText(text) {
  return el("div", { class: "wf-own-cell", dir: "auto" }, shorten(text, LONGEST_CELL));
}

/**
 * @param {RowLabel} row
 * @param {string[]} names
 */
export function cellsOf(row, names) {
  // A map, since a column may be called "constructor".
  const cells = new Map(Object.entries(row.columns ?? {}));
  return names.map((name) => ownText(cells.get(name) ?? ""));
}

/**
 * Returns the start of a row's document, to stand above its prompt, or nothing if it has none.
 * @param {{settings: Settings}} row
 */
export function documentLine(row) {
  const start = shorten(documentOf(row), LONGEST_CELL);
  return start ? [el("div", { class: "wf-row-document" }, "Document: ", el("bdi", {}, start))] : [];
}

/** @param {Unit | undefined} unit saved results don't say which it was */
export function headingOf(unit) {
  return unit === "line" ? "Line" : "Row";
}
