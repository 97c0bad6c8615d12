// A request: how it is read from a result or a link, and how it is sent.

import { foldOf } from "./folds.js";

/** @import { Message, Settings } from "./result-types.js" */

/**
 * @typedef {object} Request
 * @property {string} prompt
 * @property {Message[]} earlier the turns before the prompt
 * @property {Settings} settings
 * @property {string} model
 */

/** @typedef {Record<"chat" | "takes_system" | "can_think" | "always_thinks", boolean>} Traits */

/**
 * A rule or a decoder.
 * @typedef {object} Method
 * @property {string} help
 * @property {string[] | null} uses the settings that it reads; null if it didn't say
 */

/**
 * What this server offers under one fold.
 * @typedef {object} OfferedFold
 * @property {string} slider the control that holds its compression
 * @property {string} label of that control
 * @property {number} compression the usual one
 * @property {string[]} merges
 * @property {Record<string, Method | undefined>} rules
 */

/**
 * @typedef {object} Baseline
 * @property {Settings} defaults for what a result or a link leaves out
 * @property {Settings} usual what the page starts with
 * @property {Settings} whenThinking the defaults that thinking changes
 * @property {Settings} fixed what this server lets nobody change
 * @property {Record<string, string>} labels what the page calls each setting
 * @property {Record<string, OfferedFold>} folds
 * @property {Record<string, Method | undefined>} decoders
 * @property {boolean} spendsQuota whether each pass through the model costs the visitor GPU time
 * @property {string[]} models that this server offers; the first is the usual one
 * @property {Record<string, Traits | undefined>} traits of those that it has loaded
 */

/** @typedef {{prompt: string | Message[], settings: Settings, model?: string}} RequestBody */

/**
 * For a page without a model, whose request never changes.
 * @type {Baseline}
 */
export const NO_BASELINE = {
  defaults: {},
  usual: {},
  whenThinking: {},
  fixed: {},
  labels: {},
  folds: {},
  decoders: {},
  spendsQuota: false,
  models: [],
  traits: {},
};

/**
 * The request that a result or a link stands for, as this page would send it.
 * @param {Omit<RequestBody, "model"> & {messages?: Message[]}} source
 * @param {Baseline} baseline
 * @param {string} model
 * @returns {Request}
 */
export function requestFrom(source, { defaults, fixed }, model) {
  const settings = { ...defaults, ...source.settings, ...fixed };
  const given = source.messages ?? source.prompt;
  if (typeof given === "string") return { prompt: given, earlier: [], settings, model };
  const last = given.findLastIndex((turn) => turn.role === "user");
  return { prompt: given[last].content, earlier: given.slice(0, last), settings, model };
}

/**
 * Returns the document of a request or a result. Those from before there were any have none.
 * @param {{settings: Settings}} source
 */
export function documentOf({ settings }) {
  return settings.document ?? "";
}

/**
 * @param {string | undefined} model
 * @param {Baseline} baseline
 */
export function ifOffered(model, { models }) {
  return models.find((each) => each === model);
}

/**
 * A base model goes on with a text instead of answering it, and has no chat template.
 * @param {Request} request
 * @param {Baseline} baseline
 */
export function asksBaseModel({ model }, { traits }) {
  return traits[model]?.chat === false;
}

/**
 * The settings that the request's model has no use for.
 * @param {Request} request
 * @param {Baseline} baseline
 */
export function ignoredByModel(request, baseline) {
  if (asksBaseModel(request, baseline)) return ["system", "raw", "thinking"];
  const traits = baseline.traits[request.model];
  return [
    ...(traits?.takes_system === false ? ["system"] : []),
    ...(traits?.can_think === false ? ["thinking"] : []),
  ];
}

/**
 * Returns the request's rule as its fold has it. A saved result may name one that isn't here.
 * @param {Request} request
 * @param {Baseline} baseline
 */
export function ruleOf(request, { folds }) {
  return folds[foldOf(request).name]?.rules[String(request.settings.rule)];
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
  const { prompt, earlier, model } = request;
  const settings = { ...request.settings };
  if (!takesSystemMessage(request)) settings.system = "";
  if (Array.isArray(settings.expected)) {
    const references = settings.expected.filter((text) => text.trim());
    settings.expected = references.length > 1 ? references : (references[0] ?? "");
  }
  if (settings.groups) settings.max_group = Math.max(settings.max_group ?? 1, ...settings.groups);
  for (const name of foldOf(request).ignoredSettings) delete settings[name];
  if (!earlier.length) return { prompt, settings, model };
  return { prompt: [...earlier, { role: "user", content: prompt }], settings, model };
}

/**
 * @param {Request} request
 * @param {Settings} changes
 * @returns {Request}
 */
export function withSettings(request, changes) {
  return { ...request, settings: { ...request.settings, ...changes } };
}
