// A finished run as a list of moments: tokens are read, the cache folds, the answer is written.

import { foldOf } from "../../lib/folds.js";
import { onceEach } from "../../lib/once.js";
import { range } from "../../lib/range.js";
import { coveredCount, isFinished } from "../../lib/result.js";

/** @import { Finished } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

/**
 * @typedef {object} Moment
 * @property {"read" | "fold" | "write"} stage
 * @property {string} says
 * @property {number} read how many of the prompt's tokens the model has read
 * @property {boolean} isFolded
 * @property {number} written how many steps of each answer there are
 * @property {number} wholeBytes of the original's cache
 * @property {number} foldedBytes of the folded one's
 */

// However long the prompt, reading it takes about this many moments.
const MOMENTS_OF_READING = 16;

/**
 * Returns the moment that the replay has come to, or null if there is no replay.
 * @param {Pick<State, "shown" | "replay">} state
 */
export function momentOf({ shown: { result }, replay }) {
  return replay && isFinished(result) ? momentsOf(result)[replay.frame] : null;
}

export const momentsOf = onceEach((/** @type {Finished} */ result) => [
  ...(foldOf(result).reading === "shorter" ? foldingFirst(result) : readingFirst(result)),
  ...writing(result),
]);

/**
 * Lists how many tokens have been read at each moment, from one place up to another.
 * @param {number} from
 * @param {number} to
 * @param {number} tokens in the whole prompt
 */
function stops(from, to, tokens) {
  const moments = Math.min(to - from, Math.ceil((MOMENTS_OF_READING * (to - from)) / tokens));
  return range(1, moments + 1).map((nth) => from + Math.round((nth * (to - from)) / moments));
}

/**
 * @param {Finished} result
 * @returns {Moment[]}
 */
function foldingFirst({ tokens, groups, standard, grouped }) {
  const unread = { read: 0, written: 0, wholeBytes: 0, foldedBytes: 0 };
  /** @type {(count: number) => Moment} */
  const having = (count) => {
    const read = groups[count - 1].tokens[0] + groups[count - 1].tokens.length;
    return {
      ...{ stage: "read", isFolded: true, read, written: 0 },
      says: "It reads each group as one token, so its cache grows more slowly.",
      wholeBytes: (standard.cache_bytes * read) / tokens.length,
      foldedBytes: (grouped.cache_bytes * count) / groups.length,
    };
  };
  return [
    { ...unread, stage: "fold", isFolded: false, says: "The prompt is cut into tokens." },
    { ...unread, stage: "fold", isFolded: true, says: "Neighbours are folded into groups." },
    ...stops(0, groups.length, groups.length).map(having),
  ];
}

/**
 * @param {Finished} result
 * @returns {Moment[]}
 */
function readingFirst(result) {
  const { tokens, standard, grouped } = result;
  const covered = coveredCount(result);
  const tokenBytes = standard.cache_bytes / tokens.length;
  /** @type {(read: number) => Moment} */
  const before = (read) => ({
    ...{ stage: "read", isFolded: false, read, written: 0 },
    says: "It reads, and keeps notes on every token: its cache.",
    wholeBytes: read * tokenBytes,
    foldedBytes: read * tokenBytes,
  });
  /** @type {(read: number) => Moment} */
  const after = (read) => ({
    ...before(read),
    isFolded: true,
    says: "Only now does it read the question.",
    foldedBytes: grouped.cache_bytes - (tokens.length - read) * tokenBytes,
  });
  return [
    ...stops(0, covered, tokens.length).map(before),
    { ...after(covered), stage: "fold", says: "Each head folds what it doesn't expect to need." },
    ...stops(covered, tokens.length, tokens.length).map(after),
  ];
}

/**
 * A written token joins the cache unfolded, once the next one is being chosen.
 * @param {Finished} result
 * @returns {Moment[]}
 */
function writing({ tokens, standard, grouped }) {
  const tokenBytes = standard.cache_bytes / standard.prefill_positions;
  const longest = Math.max(standard.steps.length, grouped.steps.length);
  /** @type {(answer: Finished["standard"], written: number) => number} */
  const bytesOf = ({ cache_bytes: bytes, steps }, written) =>
    bytes + (Math.min(written, steps.length) - 1) * tokenBytes;
  return range(1, longest + 1).map((written) => ({
    ...{ stage: "write", isFolded: true, read: tokens.length, written },
    says: "It writes the answer from what is left.",
    wholeBytes: bytesOf(standard, written),
    foldedBytes: bytesOf(grouped, written),
  }));
}
