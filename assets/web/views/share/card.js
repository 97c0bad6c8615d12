// One picture to share: the question, the glowing text, both answers and the saving.

import { range } from "../../lib/range.js";
import { endsOf } from "../../lib/result.js";
import { barPicture, stacked, textPicture } from "../../lib/svg.js";
import { inBytes, sentences, shorten } from "../../lib/wording.js";
import { answersPicture } from "../answers/figure.js";
import { glowOf, greenTints, greenestPlace, placesOnShow, tintedPicture } from "../groups/glow.js";
import { linesOf } from "../groups/lines.js";

/** @import { Finished } from "../../lib/result-types.js" */

// A longer text or answer is shown in part, and the card says so.
const MOST_TOKENS = 150;
const MOST_STEPS = 60;
const LONGEST_QUESTION = 160;

/**
 * @param {Finished} result
 * @param {number} width
 */
export function cardPicture(result, width) {
  const { standard, grouped, cache } = result;
  const glow = cache && glowOf(result, cache);
  const places = placesOnShow(result, false);
  const middle = glow ? places.indexOf(greenestPlace(glow)) : places.length;
  const first = Math.max(0, Math.min(places.length - MOST_TOKENS, middle - MOST_TOKENS / 2));
  const part = places.slice(first, first + MOST_TOKENS);
  const key = sentences(
    glow ? "Green: the words that the model holds on to." : "Each colour is one folded group.",
    part.length < places.length && `This is ${part.length} of its ${places.length} tokens.`,
  );
  const saving = `Cache: ${inBytes(grouped.cache_bytes)} in place of ${inBytes(standard.cache_bytes)}`;
  return stacked([
    questionPicture(result, width),
    tintedPicture(result, part, glow ? greenTints(glow) : groupTints(result), width),
    textPicture(key, width),
    answersPicture(result, "none", width, MOST_STEPS),
    barPicture(saving, Math.min(1, grouped.cache_bytes / standard.cache_bytes), width),
  ]);
}

/**
 * @param {Finished} result
 * @param {number} width
 */
export function questionPicture({ prompt }, width) {
  return textPicture(`Asked: ${shorten(prompt, LONGEST_QUESTION)}`, width, "strong");
}

/**
 * Gives each token its group's colour on the page.
 * @param {Finished} result
 */
function groupTints(result) {
  /** @type {Map<number, number>} */
  const hues = new Map();
  for (const { group, hue } of linesOf(result, false).flat()) {
    const { first, last } = endsOf(group);
    if (hue !== null) for (const place of range(first, last + 1)) hues.set(place, hue);
  }
  return (/** @type {number} */ place) => ({
    hue: `fill-${hues.get(place) ?? 0}`,
    strength: hues.has(place) ? 1 : 0,
  });
}
