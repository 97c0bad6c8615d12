// The server's plain routes, for all that needs no model.

/** @import { RequestBody } from "../../lib/request.js" */
/** @import { BadRow, Message, Result, RowOutcome, Settings } from "../../lib/result-types.js" */
/** @import { Recorded } from "../../teach/recorded.js" */

/** @typedef {{line: number, messages: Message[], settings: Settings}} PromptRow */

export const LOST =
  "The server can't be reached, or refused the request. Check the connection and try again.";

export const routes = {
  /** @type {() => Promise<Recorded>} */
  recorded: async () => (await ask("recorded")).json(),

  /** @type {() => Promise<{ready: true} | {ready: false, news: string}>} */
  status: async () => (await ask("status")).json(),

  /** @type {(body: RequestBody) => Promise<string>} */
  makeLink: async (body) => (await post("make-link", body)).json(),

  /** @type {(payload: string) => Promise<RequestBody>} */
  openLink: async (payload) => (await post("open-link", { payload })).json(),

  /** @type {(result: Result) => Promise<Blob>} */
  offlinePage: async (result) => (await post("export", result)).blob(),

  /** @type {(rows: RowOutcome["summary"][]) => Promise<Blob>} */
  summaryCsv: async (rows) => (await post("summary", { rows })).blob(),

  /** @type {(file: File, mostBytes: number) => Promise<Result>} */
  openResult: async (file, mostBytes) => (await upload("open", file, mostBytes)).json(),

  /** @type {(file: File, mostBytes: number) => Promise<(PromptRow | BadRow)[]>} */
  readRows: async (file, mostBytes) => (await upload("rows", file, mostBytes)).json(),
};

/**
 * @param {string} route
 * @param {RequestInit} [options]
 */
async function ask(route, options) {
  const response = await fetch(`page/${route}`, options).catch(() => null);
  if (response?.ok) return response;
  /** @type {{error?: string} | null | undefined} */
  const refusal = await response?.json().catch(() => null);
  throw new Error(refusal?.error ?? LOST);
}

/**
 * @param {string} route
 * @param {object} body
 */
function post(route, body) {
  return ask(route, { method: "POST", body: JSON.stringify(body) });
}

/**
 * @param {string} route
 * @param {File} file
 * @param {number} mostBytes
 */
function upload(route, file, mostBytes) {
  if (file.size > mostBytes) {
    throw new Error(`${file.name} is larger than the limit of ${mostBytes / 1e6} MB.`);
  }
  return ask(`${route}?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
}
