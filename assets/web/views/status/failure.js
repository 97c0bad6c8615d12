// Puts a refusal into the page's words. The server writes for every caller, in its API's terms.

import { foldOf } from "../../lib/folds.js";
import { sentences } from "../../lib/wording.js";

/** @import { State } from "../../lib/state.js" */

/**
 * What a visitor can do about a refusal, by a part of its text.
 * @type {[string, string][]}
 */
const WAYS_OUT = [
  ["can't take earlier turns", "Press “New conversation” to ask without them."],
  ["The prompt is empty", "Type one first."],
];

/**
 * Returns the text of the failure on show, which is empty if there is none.
 * @param {State} state
 */
export function failureText({ failure, request, baseline }) {
  if (!failure || failure.dismissed) return "";
  const { message, from } = failure;
  const fold = baseline.folds[foldOf(from?.request ?? request).name];
  // Each fold has its own slider for this setting. A page without a model has none.
  const labels = fold ? { ...baseline.labels, compression: fold.label } : baseline.labels;
  const waysOut = WAYS_OUT.filter(([part]) => message.includes(part)).map(([, advice]) => advice);
  return sentences(withLabels(message, labels), ...waysOut);
}

/**
 * Names each setting by its control. A plain word counts only as a message's subject.
 * @param {string} message
 * @param {Record<string, string>} labels
 */
function withLabels(message, labels) {
  return message.replace(/^[a-z]+(?= must | can't )|\b[a-z]+(_[a-z]+)+\b/g, (name) =>
    Object.hasOwn(labels, name) ? `“${labels[name]}”` : name,
  );
}
