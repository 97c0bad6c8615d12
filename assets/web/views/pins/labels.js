// Says how a pinned run was grouped, and whatever else tells it from the others.

import { documentOf } from "../../lib/request.js";
import { methodName, modelName } from "../../lib/result.js";
import { shorten } from "../../lib/wording.js";

/** @import { Finished } from "../../lib/result-types.js" */

/** @typedef {[name: string, of: (run: Finished) => unknown]} Fact */

const [LONGEST_TEXT, LEAD_IN, DIGEST_SHOWN] = [40, 12, 6];
// These have a column or words of their own.
const TOLD_OTHERWISE = ["document", "fold", "rule", "merge", "groups", "unfold", "expected"];

/**
 * A text from just before the place where it parts from the one most like it.
 * @param {string} text
 * @param {string[]} others
 */
function differingPart(text, others) {
  const letters = Array.from(text);
  const alike = others
    .filter((other) => other !== text)
    .map((other) => Array.from(other))
    .map((other) => [...letters, ""].findIndex((letter, i) => letter !== other[i]));
  const start = letters.length > LONGEST_TEXT ? Math.max(0, Math.max(...alike) - LEAD_IN) : 0;
  const part = shorten(letters.slice(start).join(""), LONGEST_TEXT);
  return text ? `${start ? "…" : ""}${part}` : "none";
}

/**
 * @param {Finished} pin
 * @param {Finished[]} pins
 * @param {Record<string, string>} labels of the settings, where the page has any
 */
export function described(pin, pins, labels) {
  const { rule, groups, unfold } = pin.settings;
  const settings = Object.keys(pin.settings).filter((name) => !TOLD_OTHERWISE.includes(name));
  /** @type {(name: string) => Fact} */
  const ofSetting = (name) => [labels[name] ?? name, (run) => run.settings[name]];
  /** @type {Fact[]} */
  const facts = [
    ["Model", ({ model }) => modelName(model)],
    ["Adapter", ({ model }) => model.adapter?.slice(0, DIGEST_SHOWN)],
    ["Document", documentOf],
    ["Prompt", ({ prompt }) => prompt],
    ["Earlier", ({ messages = [] }) => messages.slice(0, -1).map(({ content }) => content)],
    ...settings.map(ofSetting),
  ];
  const telling = facts.flatMap(([name, of]) => {
    const [own, ...all] = [pin, ...pins].map((run) => [of(run) ?? ""].flat().join(", "));
    return all.every((text) => text === own) ? [] : [`${name}: ${differingPart(own, all)}`];
  });
  const grouping = groups ? "hand-made groups" : `${rule} rule`;
  const how = [methodName(pin), grouping, ...(unfold ? ["mended"] : [])];
  return [...how, ...telling].join(" · ");
}
