// The five likeliest tokens at one step.

import { bar, el } from "../../lib/dom.js";
import { pieceName } from "../../lib/pieces.js";
import { spelled } from "../../lib/whitespace.js";
import { ANSWER_NAMES, percent } from "../../lib/wording.js";
import { pairsOf } from "./pairs.js";

/** @import { Place } from "../../lib/attended.js" */
/** @import { Option, Result, Step } from "../../lib/result-types.js" */

const BYTES = "A choice such as \\xe5 is a byte token: a part of a character.";

/**
 * @param {Result} result
 * @param {Place} at
 */
export function stepLine(result, { lane, index }) {
  const steps = result[lane]?.steps ?? [];
  if (!steps[index]) return "";
  const name = `Token ${index + 1}, ${pieceName(steps, index)}`;
  const pair = pairsOf(result, lane)[index];
  if (!pair) return `${name}: ${bits(steps[index])}.`;
  return `${name}: ${bits(pair.before)}; folded, ${bits(pair.after)}.`;
}

/**
 * @param {Result} result
 * @param {Place} at
 */
export function topFive(result, { lane, index }) {
  const step = result[lane]?.steps[index];
  if (!step) return [];
  const columns = [column(ANSWER_NAMES[lane], step)];
  const following = lane === "standard" && result.following?.steps[index];
  if (following) columns.push(column(ANSWER_NAMES.grouped, following));
  const options = [...step.top, ...(following ? following.top : [])];
  const hasBytes = options.some(({ text }) => /\\x[\da-f]{2}/.test(text));
  const table = el("div", { class: "wf-pair" }, columns);
  return hasBytes ? [table, el("p", {}, BYTES)] : [table];
}

/** @param {Step} step */
function bits({ entropy }) {
  return `${entropy.toFixed(2)} bits`;
}

/**
 * @param {string} title
 * @param {Step} step
 */
function column(title, step) {
  const heading = el("h3", {}, title, el("small", {}, "top five"));
  return el("div", {}, heading, step.top.map(chance));
}

/** @param {Option} option */
function chance({ text, probability }) {
  return bar(spelled(text), percent(probability), probability);
}
