// The five likeliest tokens at one step.

import { el } from "../../lib/dom.js";
import { stepLabel } from "../../lib/result.js";
import { spelled } from "../../lib/whitespace.js";
import { named, percent } from "../../lib/wording.js";

/** @import { AnswerName, Option, Result, Step } from "../../lib/result-types.js" */

const READOUTS = {
  standard: "the five likeliest choices. Point at any token of an answer to see its own.",
  grouped: "the answers have parted by now, so there is no standard step to compare it with.",
};

/**
 * @param {Result} result
 * @param {{lane: AnswerName, index: number}} at
 */
export function topFive(result, { lane, index }) {
  const step = result[lane]?.steps[index];
  if (!step) return [];
  const columns = [column(lane === "standard" ? "From tokens" : "From groups", step)];
  const following = lane === "standard" && result.following?.steps[index];
  if (following) columns.push(column("From groups, following", following));
  const readout = `Token ${index + 1}, ${named(stepLabel(step))}: ${READOUTS[lane]}`;
  return [el("p", { class: "wf-readout" }, readout), el("div", { class: "wf-pair" }, columns)];
}

/**
 * @param {string} title
 * @param {Step} step
 */
function column(title, step) {
  const heading = el("h3", {}, title, el("small", {}, `${step.entropy.toFixed(2)} bits`));
  return el("div", {}, heading, step.top.map(chance));
}

/** @param {Option} option */
function chance({ text, probability }) {
  const bar = { class: "wf-chance", style: `--share: ${100 * probability}%` };
  return el("div", bar, el("span", {}, spelled(text)), el("span", {}, percent(probability)));
}
