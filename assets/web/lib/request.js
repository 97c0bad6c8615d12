// A request: how it is read from a result or a link, and how it is sent.

/** @import { Message, Settings } from "./result-types.js" */

/**
 * @typedef {object} Request
 * @property {string} prompt
 * @property {Message[]} earlier the turns before the prompt
 * @property {Settings} settings
 */

/**
 * @typedef {object} Baseline
 * @property {Settings} defaults for what a result or a link leaves out
 * @property {Settings} usual what the page starts with
 * @property {Settings} fixed what this server lets nobody change
 * @property {Record<string, string>} labels what the page calls each setting
 * @property {Record<"rule" | "decoder", Record<string, string[] | null>>} uses the settings that
 *   each method reads; null if it didn't say
 */

/** @typedef {{prompt: string | Message[], settings: Settings}} RequestBody */

/**
 * For a page without a model, whose request never changes.
 * @type {Baseline}
 */
export const NO_BASELINE = {
  defaults: {},
  usual: {},
  fixed: {},
  labels: {},
  uses: { rule: {}, decoder: {} },
};

/**
 * The request that a result or a link stands for, as this page would send it.
 * @param {RequestBody & {messages?: Message[]}} source
 * @param {Baseline} baseline
 * @returns {Request}
 */
export function requestFrom(source, { defaults, fixed }) {
  const settings = { ...defaults, ...source.settings, ...fixed };
  const given = source.messages ?? source.prompt;
  if (typeof given === "string") return { prompt: given, earlier: [], settings };
  const last = given.findLastIndex((turn) => turn.role === "user");
  return { prompt: given[last].content, earlier: given.slice(0, last), settings };
}

/**
 * A raw prompt has no system message, and a conversation may bring its own.
 * @param {Pick<Request, "earlier" | "settings">} request
 */
export function takesSystemMessage({ earlier, settings }) {
  return !settings.raw && earlier[0]?.role !== "system";
}

/**
 * Settings that have no effect are kept from clashing with those that do.
 * @param {Request} request
 * @returns {RequestBody}
 */
export function bodyOf(request) {
  const { prompt, earlier } = request;
  const settings = { ...request.settings };
  if (!takesSystemMessage(request)) settings.system = "";
  if (settings.groups) settings.max_group = Math.max(settings.max_group ?? 1, ...settings.groups);
  if (!earlier.length) return { prompt, settings };
  return { prompt: [...earlier, { role: "user", content: prompt }], settings };
}

/**
 * @param {Request} request
 * @param {Settings} changes
 * @returns {Request}
 */
export function withSettings(request, changes) {
  return { ...request, settings: { ...request.settings, ...changes } };
}
