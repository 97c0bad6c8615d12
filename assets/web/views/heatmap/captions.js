// What is said under the heatmap.

import { pieceName } from "../../lib/pieces.js";
import { surroundings } from "../../lib/result.js";
import { count, exactPercent, sentences } from "../../lib/wording.js";
import { MOST_DOTS, gridOf, inView, knowsEveryDot, sceneOf } from "./scene.js";

/** @import { Relation } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Scene } from "./scene.js" */

const MOST_NAMED = 5;

/** @param {number} weight */
function share(weight) {
  return `${(100 * weight).toFixed(1)}%`;
}

/**
 * @param {Scene} scene
 * @param {Relation[]} dots
 */
export function caption(scene, dots) {
  const { layer, head, tokens, withTemplate } = scene;
  const { masked, block } = gridOf(scene);
  const { rows } = inView(scene);
  const where = head === null ? `layer ${layer}` : `layer ${layer}, head ${head}`;
  return sentences(
    `Each row is a token looking ${masked ? "back " : ""}at the others, in ${where}:`,
    "the stronger the colour, the more attention.",
    masked
      ? "The blank half is the future, which it can't see."
      : "This view is unmasked: tokens may look ahead too.",
    withTemplate
      ? masked && "The first token is often a sink, where spare attention collects."
      : "What a row lacks of 100% goes to the hidden tokens.",
    surroundings(tokens) === "memory" && "The labels in brackets are the model's memory.",
    dotsLine(scene, dots),
    block > 1 && `The prompt is long, so each cell is a block of ${block} × ${block} tokens`,
    block > 1 && "and shows its strongest weight.",
    tokens.slice(rows[0], rows[1] + 1).some((token) => !token.text) &&
      "A label with (1/2) is the first of two byte tokens that spell one character.",
    scene.groups.some((group) => group.tokens.length > 1) && "Orange squares are folded groups.",
    scene.chosenBy ?? null,
  );
}

/**
 * @param {Scene} scene
 * @param {Relation[]} dots
 */
function dotsLine(scene, dots) {
  const above = `above ${exactPercent(scene.threshold)}${scene.zoom ? " in this part" : ""}`;
  return sentences(
    `Dots mark ${count(Math.min(dots.length, MOST_DOTS), "relation")} ${above}${
      dots.length > MOST_DOTS ? `, the strongest of ${dots.length.toLocaleString("en")}` : ""
    }.`,
    !knowsEveryDot(scene) && "There may be more: the weaker ones are not listed.",
  );
}

/**
 * @param {Scene} scene
 * @param {Relation[]} dots
 */
export function strongestLines({ tokens }, dots) {
  // What the memory gives to itself is the same for every prompt.
  return dots
    .filter(({ source }) => tokens[source].role !== "memory")
    .slice(0, MOST_NAMED)
    .map(
      ({ source, target, weight }) =>
        `${pieceName(tokens, source)} gives ${share(weight)} to ${pieceName(tokens, target)}`,
    );
}

/** @param {State} state */
export function cellLine(state) {
  const { work, failure, pointedCell } = state;
  if (work.attention) return "Computing…";
  if (!pointedCell) {
    if (failure?.from?.task === "attention") return "That couldn't be computed.";
    return "Point at a cell to read it, or walk the cells with the arrow keys.";
  }
  const scene = sceneOf(state);
  const { weights, block, top, left } = gridOf(scene);
  const row = Math.floor((pointedCell.row - top) / block);
  const column = Math.floor((pointedCell.column - left) / block);
  /** @param {number} first */
  const name = (first) =>
    pieceName(scene.tokens, first, Math.min(first + block, scene.tokens.length) - 1);
  const [looking, lookedAt] = [name(top + row * block), name(left + column * block)];
  const weight = weights[row]?.[column] ?? null;
  if (weight === null) return `${looking} can't see ${lookedAt}, which comes later.`;
  return `${looking} gives ${block > 1 ? "up to " : ""}${share(weight)} of its attention to ${lookedAt}.`;
}
