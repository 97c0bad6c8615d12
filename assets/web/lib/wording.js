// Numbers and tokens as they read in a sentence.

import { spelled } from "./whitespace.js";

/** @import { Mark } from "./result-types.js" */

export const NOT_JUDGED = "not judged";
export const ANSWER_NAMES = { standard: "Original", grouped: "Folded" };

/** @param {string} text a token's or a group's */
export function named(text) {
  return text ? `“${spelled(text.trim() || text)}”` : "a part of a character";
}

/**
 * Every digit that the share has, for a threshold.
 * @param {number} share
 */
export function exactPercent(share) {
  return `${Number((100 * share).toPrecision(6))}%`;
}

/** @param {number} share */
export function percent(share) {
  const isTiny = share > 0 && share < 0.01;
  return `${(100 * share).toFixed(isTiny ? 1 : 0)}%`;
}

/** @param {number} ratio */
export function times(ratio) {
  return `${Number(ratio.toFixed(ratio < 1.5 ? 2 : 1))}×`;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} bytes */
export function inBytes(bytes) {
  return bytes < 1e5 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} value */
export function inBits(value) {
  return `${value.toFixed(3)} bits`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {string} text
 * @param {number} most characters
 */
export function shorten(text, most) {
  const letters = Array.from(text);
  return letters.length > most ? `${letters.slice(0, most).join("")}…` : text;
}

/**
 * Joins the sentences that apply.
 * @param {(string | false | null)[]} parts
 */
export function sentences(...parts) {
  return parts.filter(Boolean).join(" ");
}

/** @param {Mark} right */
export function verdict(right) {
  if (right === undefined) return "";
  if (right === null) return NOT_JUDGED;
  return right ? "✓ right" : "✗ wrong";
}
