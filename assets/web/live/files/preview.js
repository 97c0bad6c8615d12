// Shows what was read from a file of prompts before any of it runs, and lets the visitor correct it.

import { byId, byIdAs, el, onClick, say, table } from "../../lib/dom.js";
import { count, sentences, shorten } from "../../lib/wording.js";
import { routes } from "../server/routes.js";
import { messageOf } from "../tasks.js";
import { cellsOf, documentLine, headingOf, namesIn, ownText } from "./columns.js";
import { refuseIfSaved } from "./wrong-box.js";

/** @import { Choices, Preview, Upload } from "../../lib/upload-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Limits } from "../setup.js" */

const ROWS_SHOWN = 5;
const LONGEST_PROMPT = 200;
const LONGEST_OPTION = 60;

/** @typedef {[value: string, text: string]} Option */

/** @type {Option[]} */
const HEADERS = [
  ["true", "a heading"],
  ["false", "a row to run"],
];
/** @type {Option[]} */
const SPLITS = [
  ["lines", "a line"],
  ["blocks", "a block of lines"],
];

/**
 * @param {Store} store
 * @param {Limits} limits
 */
export function mountPreview(store, limits) {
  /** @param {Choices} changes */
  const choose = (changes) => {
    const { upload } = store.state;
    if (upload) read(store, { ...upload, choices: { ...upload.choices, ...changes } }, limits);
  };
  onPick("file-column", (column) => choose({ column }));
  onPick("file-context", (context) => choose({ context }));
  onPick("file-split", (split) => choose({ split }));
  // These three change what the columns are called.
  const unnamed = { column: undefined, context: undefined };
  onPick("file-sheet", (sheet) => choose({ sheet, ...unnamed, header: undefined }));
  onPick("file-encoding", (encoding) => choose({ encoding, ...unnamed }));
  onPick("file-header", (header) => choose({ header, ...unnamed }));
  onClick("drop-file", () => {
    store.set({ upload: null, filesNotice: null });
    byId("upload").focus();
  });
  store.watch(
    ({ upload }) => ({ upload }),
    ({ upload }) => draw(upload),
  );
}

/**
 * @param {Store} store
 * @param {Omit<Upload, "stage">} wanted
 * @param {Limits} limits
 */
export async function read(store, wanted, limits) {
  /** @type {Upload} */
  const upload = { ...wanted, stage: "reading" };
  store.set({ upload, filesNotice: null });
  const isLatest = () => store.state.upload === upload;
  try {
    await refuseIfSaved(upload.file);
    const preview = await routes.preview(upload.file, upload.choices, limits.UPLOAD_BYTES);
    if (isLatest()) store.set({ upload: { ...upload, preview, stage: "read" } });
  } catch (error) {
    const filesNotice = { text: messageOf(error), failed: true };
    if (isLatest()) store.set({ upload: { ...upload, stage: "refused" }, filesNotice });
  }
}

/**
 * What the status line says of a file that has yet to run.
 * @param {Upload} upload
 */
export function uploadLine({ file, preview, stage }) {
  if (stage === "reading" || !preview) return `Reading ${file.name}…`;
  const { rows, taken, unit, questions, notes } = preview;
  if (questions.length) {
    const mayBeProse = /\.csv$/i.test(file.name) && isAsked(preview, "column");
    return sentences(
      ...questions.map((question) => question.text),
      "Choose below.",
      mayBeProse && "If each whole line is a prompt, save the file as .txt.",
    );
  }
  const bad = rows.filter((row) => "error" in row);
  const from = taken.length ? `, from the column “${taken.join("” or “")}”` : "";
  return sentences(
    `${file.name} has ${count(rows.length - bad.length, "prompt")}${from}.`,
    bad.length > 0 && `${count(bad.length, unit)} can't run.`,
    ...notes,
    "Nothing has run yet.",
  );
}

/**
 * @param {string} name of a select
 * @param {(value: string | undefined) => void} handle
 */
function onPick(name, handle) {
  const select = byIdAs(name, HTMLSelectElement);
  select.addEventListener("change", () => handle(select.value || undefined));
}

/** @param {Upload | null} upload */
function draw(upload) {
  byId("preview").hidden = !upload?.preview;
  if (!upload?.preview) return;
  const { preview, choices, stage } = upload;
  drawChoices(preview, choices);
  const isRefused = stage === "refused";
  const isEmpty = !preview.rows.length && !preview.cells.length;
  byId("preview-rows").replaceChildren(...(isRefused || isEmpty ? [] : [firstRows(preview)]));
  const prompts = isRefused ? 0 : preview.rows.filter((row) => !("error" in row)).length;
  say("run-file", prompts ? `Run ${count(prompts, "prompt")}` : "Run the prompts");
  byIdAs("run-file", HTMLButtonElement).disabled = !prompts || stage !== "read";
}

/**
 * @param {Preview} preview
 * @param {Choices} choices
 */
function drawChoices(preview, choices) {
  const { columns, taken, header, split, sheet, sheets, encoding, encodings } = preview;
  /** @type {(name: string) => Option} */
  const option = (name) => [name, shorten(name, LONGEST_OPTION)];
  /**
   * With no options, the control is hidden.
   * @param {keyof Choices} choice
   * @param {Option[]} options
   * @param {string | null} found what was read from the file: an option's value, or else in words
   * @param {string} asking what it shows until the visitor has answered
   */
  const offer = (choice, options, found, asking = "Choose…") => {
    const select = byIdAs(`file-${choice}`, HTMLSelectElement);
    const asked = isAsked(preview, choice);
    const isListed = !asked && options.some(([value]) => value === found);
    const first = isListed ? [] : [["", (!asked && found) || asking]];
    const all = [...first, ...options];
    select.replaceChildren(...all.map(([value, text]) => el("option", { value }, text)));
    select.value = choices[choice] ?? (isListed ? String(found) : "");
    select.setAttribute("aria-invalid", String(asked));
    select.closest("label")?.toggleAttribute("hidden", !options.length);
  };
  offer("sheet", sheets.length > 1 ? sheets.map(option) : [], sheet);
  // Which columns there are depends on the sheet.
  const names = isAsked(preview, "sheet") ? [] : columns;
  offer("column", names.map(option), taken.join(" or "));
  const others = taken.length ? names.filter((name) => !taken.includes(name)) : [];
  /** @type {Option[]} */
  const contexts = [["none", "no column"], ...others.map(option)];
  offer("context", others.length ? contexts : [], "any column named so");
  offer("header", header === null || isAsked(preview, "sheet") ? [] : HEADERS, String(header));
  offer("split", split ? SPLITS : [], split);
  /** @type {Option[]} */
  const uses = Object.entries(encodings).map(([name, use]) => [name, `${use} (${name})`]);
  const detected = choices.encoding ? "Detect it" : `Detected: ${encoding}`;
  offer("encoding", encoding ? uses : [], detected, `${detected}? Choose…`);
}

/**
 * @param {Preview} preview
 * @param {keyof Choices} choice
 */
function isAsked({ questions }, choice) {
  return questions.some((question) => question.choice === choice);
}

/** @param {Preview} preview */
function firstRows({ rows, cells, unit }) {
  if (!rows.length) {
    const columns = namesIn(cells);
    const shown = cells.slice(0, ROWS_SHOWN);
    const body = shown.map((row) => [String(row.line), ...cellsOf(row, columns)]);
    return table(caption(shown, cells), [headingOf(unit), ...columns.map(ownText)], body);
  }
  const shown = rows.filter((row, i) => i < ROWS_SHOWN || "error" in row);
  const names = namesIn(rows);
  const body = shown.map((row) => [String(row.line), promptOf(row), ...cellsOf(row, names)]);
  return table(caption(shown, rows), [headingOf(unit), "Prompt", ...names.map(ownText)], body);
}

/**
 * @param {unknown[]} shown
 * @param {unknown[]} all
 */
function caption(shown, all) {
  return shown.length < all.length ? `${shown.length} of its ${all.length} rows` : "What was read";
}

/** @param {Preview["rows"][number]} row */
function promptOf(row) {
  if ("error" in row) return el("div", { class: "wf-failed wf-prompt-cell" }, row.error);
  const earlier = row.messages.length - 1;
  const settings = Object.keys(row.settings).filter((name) => name !== "document");
  const notes = sentences(
    earlier > 0 && `After ${count(earlier, "earlier message")}.`,
    settings.length > 0 && `Its own settings: ${settings.join(", ")}.`,
  );
  const prompt = shorten(row.messages[earlier].content, LONGEST_PROMPT);
  return [
    ...documentLine(row),
    el("div", { class: "wf-prompt-cell", dir: "auto" }, prompt),
    el("div", { class: "wf-aside" }, notes),
  ];
}
