// Which settings each thing on the page depends on, and so when two requests are as good as one.

import { foldOf } from "./folds.js";
import { documentOf, ignoredByModel, ruleOf, takesSystemMessage } from "./request.js";

/** @import { Baseline, Request } from "./request.js" */

/** @typedef {(request: Request, baseline: Baseline) => string[]} Dependence */

// These count only where the rule or the decoder reads them.
const OF_RULES = ["compression", "threshold", "max_group"];
const OF_DECODERS = ["candidates", "temperature", "top_k", "top_p"];
const OPTIONAL = [...OF_RULES, ...OF_DECODERS, "seed"];
const OF_THE_TEMPLATE = ["system", "raw", "thinking"];
const OF_ALL_GROUPS = ["fold", "rule", "groups", "unfold", "protect", "merge"];
// The sweep sets the rest of what its rules read.
const OF_THE_SWEEP = ["fold", "max_group", "seed", "protect"];

/** @type {Dependence} */
function framing(request, baseline) {
  const ignored = ignoredByModel(request, baseline);
  const templated = takesSystemMessage(request) ? OF_THE_TEMPLATE : ["raw", "thinking"];
  return (request.settings.raw ? ["raw"] : templated).filter((name) => !ignored.includes(name));
}

/** @type {Dependence} */
function grouping(request, baseline) {
  const { ignoredSettings } = foldOf(request);
  const used = ruleOf(request, baseline)?.uses ?? OPTIONAL;
  const read = request.settings.groups
    ? []
    : used.filter((name) => !ignoredSettings.includes(name));
  return [...framing(request, baseline), ...OF_ALL_GROUPS, ...read];
}

/** @type {Dependence} */
function decoding(request, baseline) {
  const others = [...OPTIONAL, ...OF_THE_TEMPLATE, ...OF_ALL_GROUPS, "expected"];
  const always = Object.keys(request.settings).filter((name) => !others.includes(name));
  const read = baseline.decoders[String(request.settings.decoder)]?.uses ?? OPTIONAL;
  return [...framing(request, baseline), ...always, ...read];
}

/**
 * The settings that the request's groups or answers depend on.
 * @type {Dependence}
 */
export function inEffect(request, baseline) {
  return [...grouping(request, baseline), ...decoding(request, baseline)];
}

/**
 * @param {unknown} one
 * @param {unknown} other
 */
export function equal(one, other) {
  return one === other || JSON.stringify(one) === JSON.stringify(other);
}

/**
 * Says whether the boxes for the document and the prompt hold the same for both.
 * @param {Pick<Request, "prompt" | "settings">} one
 * @param {Pick<Request, "prompt" | "settings">} other
 */
export function sameTexts(one, other) {
  return one.prompt === other.prompt && documentOf(one) === documentOf(other);
}

/**
 * @param {Request} one
 * @param {Request} other
 */
export function sameQuestion(one, other) {
  return sameTexts(one, other) && equal(one.earlier, other.earlier);
}

/**
 * @param {Request} one
 * @param {Request} other
 * @param {string[]} names
 */
function alikeIn(one, other, names) {
  return (
    sameQuestion(one, other) &&
    one.model === other.model &&
    names.every((name) => equal(one.settings[name], other.settings[name]))
  );
}

/**
 * @param {Dependence} dependence
 * @returns {(one: Request, other: Request, baseline: Baseline) => boolean}
 */
function alikeFor(dependence) {
  return (one, other, baseline) => one === other || alikeIn(one, other, dependence(one, baseline));
}

export const sameGroups = alikeFor(grouping);
export const sameDecoding = alikeFor(decoding);
export const sameAnswers = alikeFor(inEffect);
export const sameSweep = alikeFor((...given) => [...decoding(...given), ...OF_THE_SWEEP]);

/**
 * @param {Request} one
 * @param {Request} other
 */
export function identical(one, other) {
  return alikeIn(one, other, Object.keys({ ...one.settings, ...other.settings }));
}

/**
 * @param {Request} one
 * @param {Request} other
 */
export function sameTypedTokens(one, other) {
  return alikeIn(one, other, ["raw"]);
}
