// A mark in a table, which never stands without its answer and its reference.

import { el } from "./dom.js";
import { verdict } from "./wording.js";

/** @import { Answer } from "./result-types.js" */

const LONGEST_WITHOUT_SCROLLING = 200;

/**
 * Returns a text for a table's cell. None of it is cut, since a mark may rest on any part.
 * @param {string} text
 */
export function wholeText(text) {
  const scrolls = text.length > LONGEST_WITHOUT_SCROLLING;
  const look = { class: scrolls ? "wf-whole-text wf-scrolls" : "wf-whole-text", dir: "auto" };
  return el("div", { ...look, tabindex: scrolls && 0 }, text);
}

/**
 * Returns an answer's mark, and the answer below it.
 * @param {Answer} answer
 */
export function markedAnswer({ right, text }) {
  const mark = el("strong", { class: "wf-verdict", "data-right": String(right) }, verdict(right));
  return [mark, wholeText(text.trim())];
}
