// The server's routes for all that needs no model.

/** @import { RequestBody, Traits } from "../../lib/request.js" */
/** @import { AnsweredRow, Mark, Result, RowOutcome } from "../../lib/result-types.js" */
/** @import { Choices, Preview } from "../../lib/upload-types.js" */
/** @import { Recorded } from "../../teach/recorded.js" */

/**
 * @typedef {{name: string} & (Traits | {chat?: undefined})} Offered
 * @typedef {{ready: true, models: Offered[]} | {ready: false, news: string}} Readiness
 * @typedef {Readiness & {launch: string}} Status
 * @typedef {{prompt: string, expected: string[], answers: string[], opening: string}} ToJudge
 */

// Long enough for a server that a whole class keeps busy.
const STATUS_PATIENCE_MS = 10_000;

export class Unreachable extends Error {
  constructor() {
    super("The server can't be reached. Check the connection and try again.");
  }
}

export const routes = {
  /** @type {(folder: string, name: "first" | "recorded") => Promise<Recorded>} */
  recorded: async (folder, name) => (await fetch(`${folder}/${name}.json`)).json(),

  /** @type {() => Promise<Status>} */
  status: async () =>
    (await ask("status", { signal: AbortSignal.timeout(STATUS_PATIENCE_MS) })).json(),

  /** @type {(body: RequestBody) => Promise<string>} */
  makeLink: async (body) => (await post("make-link", body)).json(),

  /** @type {(payload: string) => Promise<RequestBody>} */
  openLink: async (payload) => (await post("open-link", { payload })).json(),

  /** @type {(asked: ToJudge) => Promise<Mark[]>} */
  judge: async (asked) => (await post("judge", asked)).json(),

  /** @type {(result: Result) => Promise<Blob>} */
  offlinePage: async (result) => (await post("export", result)).blob(),

  /** @type {(rows: RowOutcome["summary"][]) => Promise<Blob>} */
  summaryCsv: async (rows) => (await post("summary", { rows })).blob(),

  /** @type {(file: File, mostBytes: number) => Promise<Result>} */
  openResult: async (file, mostBytes) => (await upload("open", file, mostBytes)).json(),

  /** @type {(line: File, mostBytes: number) => Promise<AnsweredRow>} */
  openRow: async (line, mostBytes) => (await upload("open-row", line, mostBytes)).json(),

  /** @type {(file: File, choices: Choices, mostBytes: number) => Promise<Preview>} */
  preview: async (file, choices, mostBytes) =>
    (await upload("preview", file, mostBytes, choices)).json(),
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
  throw refusal?.error ? new Error(refusal.error) : new Unreachable();
}

/**
 * @param {string} route
 * @param {object} body
 * @param {RequestInit} [options]
 */
export function post(route, body, options) {
  return ask(route, { ...options, method: "POST", body: JSON.stringify(body) });
}

/**
 * @param {string} route
 * @param {File} file
 * @param {number} mostBytes
 * @param {Choices} choices
 */
function upload(route, file, mostBytes, choices = {}) {
  if (file.size > mostBytes) {
    throw new Error(`${file.name} is larger than the limit of ${mostBytes / 1e6} MB.`);
  }
  const query = new URLSearchParams({ name: file.name });
  for (const [name, value] of Object.entries(choices)) {
    if (value !== undefined) query.set(name, String(value));
  }
  return ask(`${route}?${query}`, { method: "POST", body: file });
}
