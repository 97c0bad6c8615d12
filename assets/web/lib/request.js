// A request, and which of its parts each thing on the page depends on.

/** @import { Message, Settings } from "./result-types.js" */

/**
 * @typedef {object} Request
 * @property {string} prompt
 * @property {Message[]} earlier the turns before the prompt
 * @property {Settings} settings
 */

/**
 * @typedef {object} Baseline
 * @property {Settings} defaults
 * @property {Settings} fixed what this server lets nobody change
 */

/** @typedef {{prompt: string | Message[], settings: Settings}} RequestBody */

const CHANGE_THE_GROUPS = [
  "rule",
  "compression",
  "threshold",
  "max_group",
  "groups",
  "seed",
  "system",
  "raw",
  "thinking",
];
const SET_BY_THE_SWEEP = ["rule", "compression", "groups"];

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
 * @param {Request} request
 * @returns {RequestBody}
 */
export function bodyOf({ prompt, earlier, settings }) {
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

/** @typedef {(one: Request, other: Request) => boolean} Likeness */

/**
 * @param {(setting: string) => boolean} matters
 * @returns {Likeness}
 */
function alikeIn(matters) {
  /** @type {(one: unknown, other: unknown) => boolean} */
  const equal = (one, other) => one === other || JSON.stringify(one) === JSON.stringify(other);
  return (one, other) => {
    const names = Object.keys({ ...one.settings, ...other.settings }).filter(matters);
    return (
      one.prompt === other.prompt &&
      equal(one.earlier, other.earlier) &&
      names.every((name) => equal(one.settings[name], other.settings[name]))
    );
  };
}

export const sameRequest = alikeIn(() => true);
export const sameGroups = alikeIn((setting) => CHANGE_THE_GROUPS.includes(setting));
export const sameSweep = alikeIn((setting) => !SET_BY_THE_SWEEP.includes(setting));
export const sameTypedTokens = alikeIn((setting) => setting === "raw");
