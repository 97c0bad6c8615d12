// The prompt's green: how firmly the heads keep each token whole.

import { directionOf } from "../../lib/direction.js";
import { keepersOf } from "../../lib/heads.js";
import { isShownWhole } from "../../lib/result.js";
import { FLOWING, boxesPicture } from "../../lib/svg.js";
import { colour } from "../../lib/theme.js";
import { spelled } from "../../lib/whitespace.js";

/** @import { FoldedCache, Result } from "../../lib/result-types.js" */

/**
 * @typedef {object} Glow
 * @property {number} heads how many key-value heads the model has
 * @property {number[]} keepers for each covered token, how many heads keep it whole
 * @property {number[]} strengths for each covered token, from 0 to 1
 */

export const GLOW_KEY =
  "The greener a token, the more firmly the heads keep it whole: each head that does so counts by how far the token's score passes the cut-off.";
// Many heads keep any rare word, and a linear scale would tint those all alike.
const SHARPENING = 1.5;
const TOKENS_IN_A_STRETCH = 12;

/**
 * Most heads keep the first token and a few of the last, so those don't set the scale.
 * @param {Result} result
 * @param {FoldedCache} cache
 * @returns {Glow}
 */
export function glowOf(result, cache) {
  const keepers = keepersOf(cache, result);
  const firmness = keepers.map((each) => each.firmness);
  const outliers = Math.floor(Math.sqrt(keepers.length) * 0.5);
  const full = Math.max(1, firmness.toSorted((a, b) => b - a)[outliers]);
  return {
    heads: cache.groups.flat().length,
    keepers: keepers.map(({ count }) => count),
    strengths: firmness.map((own) => Math.min(1, own / full) ** SHARPENING),
  };
}

/**
 * Returns the middle of the greenest stretch before the question.
 * @param {Glow} glow
 */
export function greenestPlace({ strengths }) {
  const sums = strengths.slice(0, -3 * TOKENS_IN_A_STRETCH).map((_, start) => {
    const stretch = strengths.slice(start, start + TOKENS_IN_A_STRETCH);
    return stretch.reduce((sum, one) => sum + one, 0);
  });
  return Math.max(0, sums.indexOf(Math.max(...sums))) + TOKENS_IN_A_STRETCH / 2;
}

/**
 * Lists the places of the tokens that the page shows.
 * @param {Result} result
 * @param {boolean} withTemplate
 */
export function placesOnShow(result, withTemplate) {
  const showsAll = withTemplate || isShownWhole(result);
  return result.tokens.flatMap(({ role }, place) => (showsAll || role === "user" ? [place] : []));
}

/**
 * Draws some tokens as flowing text, each in its tint.
 * @param {Result} result
 * @param {number[]} places
 * @param {(place: number) => {hue: string, strength: number}} tintOf
 * @param {number} width
 */
export function tintedPicture({ tokens }, places, tintOf, width) {
  const boxes = places.map((place) => {
    const { text } = tokens[place];
    const { hue, strength } = tintOf(place);
    const look = { fill: colour(hue), "fill-opacity": strength };
    return { text, labels: [spelled(text, { spaces: false })], look };
  });
  const direction = directionOf(boxes.map(({ text }) => text).join("")) ?? "ltr";
  return boxesPicture([boxes], direction, width, FLOWING);
}

/** @param {Glow} glow */
export function greenTints({ strengths }) {
  return (/** @type {number} */ place) => ({ hue: "kept", strength: strengths[place] ?? 0 });
}
