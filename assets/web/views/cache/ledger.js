// What was saved, beside what was lost.

import { el } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { coveredCount } from "../../lib/result.js";
import { count, inBits, inBytes, percent, sentences } from "../../lib/wording.js";

/** @import { Finished, Timings } from "../../lib/result-types.js" */

/** @typedef {[name: string, value: string]} Entry */

const READING = "Reading time (prefill)";

/** @param {Finished} result */
export function ledger(result) {
  return [column("Saved", saved(result)), column("Lost", lost(result))];
}

/**
 * @param {Finished} result
 * @returns {Entry[]}
 */
function saved(result) {
  const { standard, grouped } = result;
  /** @type {Entry} */
  const memory = ["KV cache", `${inBytes(standard.cache_bytes)} → ${inBytes(grouped.cache_bytes)}`];
  const entries = [memory, ...readingTimes(result)];
  if (foldOf(result).reading !== "shorter") return entries;
  // Every position attends to those before it, so the work grows with their square.
  const workLeft = (grouped.prefill_positions / standard.prefill_positions) ** 2;
  return [...entries, ["Attention work (estimate)", `${percent(1 - workLeft)} less`]];
}

/**
 * Lists how long the model took to read, from tokens and from groups.
 * @param {Finished} result
 * @returns {Entry[]}
 */
export function readingTimes(result) {
  const { timings } = result;
  const { reused = [], grouping_s: grouping } = timings;
  switch (foldOf(result).reading) {
    case "whole":
      return [[READING, "none saved: the whole prompt is read"]];
    case "shorter": {
      const lacksPass = reused.includes("grouping_s") && "(without finding the surprises)";
      return [[READING, beforeAndAfter(timings, grouping, lacksPass)]];
    }
    case "once":
      return [
        ["Reading all before the question", readingOnce(result)],
        ["Reading the question", beforeAndAfter(timings, 0, false)],
      ];
  }
}

/**
 * Says how much of the folded text this run had to read. A follow-up adds only the last turns.
 * @param {Finished} result
 */
function readingOnce(result) {
  const { reused = [], document_prefill_s: seconds = 0 } = result.timings;
  if (reused.includes("document_prefill_s")) return "done once, in an earlier run";
  const covered = coveredCount(result);
  const read = covered - (result.timings.shared_prefix_positions ?? 0);
  return `${seconds.toFixed(2)} s, for ${read.toLocaleString("en")} of ${count(covered, "token")}`;
}

/**
 * @param {Timings} timings
 * @param {number} besides seconds that only the answer from groups has to spend
 * @param {string | false} note on those
 */
function beforeAndAfter(timings, besides, note) {
  const { reused = [], shared } = timings;
  if (reused.includes("grouped_prefill_s")) return "the same: nothing is folded";
  const fromGroups = besides + timings.grouped_prefill_s;
  return sentences(
    `${timings.standard_prefill_s.toFixed(2)} → ${fromGroups.toFixed(2)} s`,
    reused.includes("standard_prefill_s") && "(the first from an earlier run)",
    note,
    Boolean(shared) && "(other work ran too)",
  );
}

/**
 * @param {Finished} result
 * @returns {Entry[]}
 */
function lost({ agreement: { kl, first_divergence: parted } }) {
  return [
    ["Drift (KL): how far the model's chances moved", inBits(kl)],
    ["First difference", parted === null ? "none" : `token ${parted + 1}`],
  ];
}

/**
 * @param {string} title
 * @param {Entry[]} entries
 */
function column(title, entries) {
  const rows = entries.map(([name, value]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, value)),
  );
  return el("div", {}, el("h3", {}, title), el("dl", {}, rows));
}
