// Shows what was read from a file of prompts before any of it runs, and lets the visitor correct it.

import { byId, byIdAs, el, onClick, say, table } from "../../lib/dom.js";
import { count, sentences, shorten } from "../../lib/wording.js";
import { routes } from "../server/routes.js";
import { messageOf } from "../tasks.js";
import { cellsOf, headingOf, namesIn, ownText } from "./columns.js";

/** @import { Choices, Preview, Upload } from "../../lib/upload-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Limits } from "../setup.js" */

const ROWS_SHOWN = 5;
const LONGEST_PROMPT = 200;
const LONGEST_OPTION = 60;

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
  // The other three change what the columns are called.
  onPick("file-column", (column) => choose({ column }));
  onPick("file-sheet", (sheet) => choose({ sheet, column: undefined, header: undefined }));
  onPick("file-encoding", (encoding) => choose({ encoding, column: undefined }));
  const header = byIdAs("file-header", HTMLInputElement);
  header.addEventListener("change", () => choose({ header: header.checked, column: undefined }));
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
  const { rows, taken, unit } = preview;
  if (!rows.length) {
    return sentences(
      `Which column of ${file.name} holds the prompts? Choose it below.`,
      /\.csv$/i.test(file.name) && "If each whole line is a prompt, save the file as .txt.",
    );
  }
  const bad = rows.filter((row) => "error" in row);
  const from = taken.length ? `, from the column “${taken.join("” or “")}”` : "";
  return sentences(
    `${file.name} has ${count(rows.length - bad.length, "prompt")}${from}.`,
    bad.length > 0 && `${count(bad.length, unit)} can't run.`,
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
  byId("preview-rows").replaceChildren(...(isRefused ? [] : [firstRows(preview)]));
  const prompts = isRefused ? 0 : preview.rows.filter((row) => !("error" in row)).length;
  say("run-file", prompts ? `Run ${count(prompts, "prompt")}` : "Run the prompts");
  byIdAs("run-file", HTMLButtonElement).disabled = !prompts || stage !== "read";
}

/**
 * @param {Preview} preview
 * @param {Choices} choices
 */
function drawChoices(preview, choices) {
  const { columns, taken, sheets, encoding, encodings } = preview;
  /** @type {(name: string) => [string, string]} */
  const option = (name) => [name, shorten(name, LONGEST_OPTION)];
  const columnOptions = columns.map(option);
  const guessedColumn = taken.length === 1 ? taken[0] : "";
  if (!guessedColumn) columnOptions.unshift(["", taken.join(" or ") || "Choose a column…"]);
  offer("file-column", columns.length ? columnOptions : [], choices.column ?? guessedColumn);

  offer("file-sheet", sheets.length > 1 ? sheets.map(option) : [], choices.sheet ?? preview.sheet);

  /** @type {[string, string][]} */
  const encodingOptions = Object.entries(encodings).map(([name, use]) => [
    name,
    `${use} (${name})`,
  ]);
  encodingOptions.unshift(["", choices.encoding ? "Detect it" : `Detected: ${encoding}`]);
  offer("file-encoding", encoding ? encodingOptions : [], choices.encoding ?? "");

  const header = byIdAs("file-header", HTMLInputElement);
  header.checked = choices.header ?? Boolean(preview.header);
  header.closest("label")?.toggleAttribute("hidden", (choices.header ?? preview.header) === null);
}

/**
 * With no options, the control is hidden.
 * @param {string} name of a select
 * @param {[value: string, text: string][]} options
 * @param {string | null} chosen
 */
function offer(name, options, chosen) {
  const select = byIdAs(name, HTMLSelectElement);
  select.replaceChildren(...options.map(([value, text]) => el("option", { value }, text)));
  select.value = chosen ?? "";
  select.closest("label")?.toggleAttribute("hidden", !options.length);
}

/** @param {Preview} preview */
function firstRows({ rows, cells, unit, columns }) {
  if (!rows.length) {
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
  const settings = Object.keys(row.settings);
  const notes = sentences(
    earlier > 0 && `After ${count(earlier, "earlier message")}.`,
    settings.length > 0 && `Its own settings: ${settings.join(", ")}.`,
  );
  const prompt = shorten(row.messages[earlier].content, LONGEST_PROMPT);
  return [
    el("div", { class: "wf-prompt-cell", dir: "auto" }, prompt),
    el("div", { class: "wf-aside" }, notes),
  ];
}
