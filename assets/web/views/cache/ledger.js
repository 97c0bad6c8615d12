// What was saved, beside what was lost.

import { el } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { coveredCount } from "../../lib/result.js";
import { count, inBits, inBytes, percent, sentences } from "../../lib/wording.js";

/** @import { Finished, Timings } from "../../lib/result-types.js" */

/** @typedef {[name: string, value: string, isLoss?: boolean]} Entry */

const READING = "Reading time (prefill)";

/** @param {Finished} result */
export function ledger(result) {
  const { saved, lost } = savedAndLost(result);
  return [column("Saved", saved), column("Lost", lost)];
}

/**
 * Sorts the changes by their direction: a cost that folding raised is a loss.
 * @param {Finished} result
 */
export function savedAndLost(result) {
  const entries = [...changesInAnswer(result), ...costs(result)];
  return {
    saved: entries.filter(([, , isLoss]) => !isLoss),
    lost: entries.filter(([, , isLoss]) => isLoss),
  };
}

/**
 * @param {Finished} result
 * @returns {Entry[]}
 */
function costs(result) {
  const { standard, grouped } = result;
  const bytes = `${inBytes(standard.cache_bytes)} → ${inBytes(grouped.cache_bytes)}`;
  /** @type {Entry} */
  const memory = ["KV cache", bytes, grouped.cache_bytes > standard.cache_bytes];
  const entries = [memory, ...readingTimes(result)];
  if (foldOf(result).reading !== "shorter") return entries;
  // Every position attends to those before it, so the work grows with their square.
  const workLeft = (grouped.prefill_positions / standard.prefill_positions) ** 2;
  return [...entries, ["Attention work (estimate)", `${percent(1 - workLeft)} less`]];
}

/**
 * Lists how long the model took to read, for the original answer and the folded one.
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
      return [timeEntry(READING, timings, grouping, lacksPass)];
    }
    case "once":
      return [
        ["Reading all before the question", readingOnce(result)],
        timeEntry("Reading the question", timings, 0, false),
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
 * @param {string} name
 * @param {Timings} timings
 * @param {number} besides seconds that only the folded answer has to spend
 * @param {string | false} note on those
 * @returns {Entry}
 */
function timeEntry(name, timings, besides, note) {
  const { reused = [], shared } = timings;
  if (reused.includes("grouped_prefill_s")) return [name, "the same: nothing is folded"];
  const original = timings.standard_prefill_s.toFixed(2);
  const folded = (besides + timings.grouped_prefill_s).toFixed(2);
  const value = sentences(
    `${original} → ${folded} s`,
    reused.includes("standard_prefill_s") && "(the first from an earlier run)",
    note,
    Boolean(shared) && "(other work ran too)",
  );
  return [name, value, Number(folded) > Number(original)];
}

/**
 * @param {Finished} result
 * @returns {Entry[]}
 */
function changesInAnswer({ agreement: { kl, first_divergence: parted } }) {
  return [
    ["Drift (KL): how far the model's chances moved", inBits(kl), true],
    ["First difference", parted === null ? "none" : `token ${parted + 1}`, true],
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
