// What was saved, beside what was lost.

import { el } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { inBits, inBytes, percent, sentences } from "../../lib/wording.js";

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
  const { standard, grouped, timings } = result;
  const { readingUnsaved } = foldOf(result);
  /** @type {Entry} */
  const memory = ["KV cache", `${inBytes(standard.cache_bytes)} → ${inBytes(grouped.cache_bytes)}`];
  if (readingUnsaved) return [memory, [READING, readingUnsaved]];
  // Every position attends to those before it, so the work grows with their square.
  const workLeft = (grouped.prefill_positions / standard.prefill_positions) ** 2;
  return [
    memory,
    [READING, readingTime(timings)],
    ["Attention work (estimate)", `${percent(1 - workLeft)} less`],
  ];
}

/** @param {Timings} timings */
export function readingTime(timings) {
  const { reused = [], shared } = timings;
  if (reused.includes("grouped_prefill_s")) return "the same: nothing is folded";
  const fromGroups = timings.grouping_s + timings.grouped_prefill_s;
  return sentences(
    `${timings.standard_prefill_s.toFixed(2)} → ${fromGroups.toFixed(2)} s`,
    reused.includes("standard_prefill_s") && "(the first from an earlier run)",
    reused.includes("grouping_s") && "(without finding the surprises)",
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
