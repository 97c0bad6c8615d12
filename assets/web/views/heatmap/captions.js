// What is said under the heatmap.

import { count, named, percent, sentences } from "../../lib/wording.js";
import { MOST_DOTS, dotsOf } from "./scene.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Scene } from "./scene.js" */

/** @param {Scene} scene */
export function caption(scene) {
  const { masked, block, layer = 0, head = null } = scene.map;
  const dots = dotsOf(scene);
  const where = head === null ? `layer ${layer}` : `layer ${layer}, head ${head}`;
  const marked = `Dots mark ${count(dots.length, "relation")} above ${percent(scene.threshold)}`;
  /** @param {number} place */
  const word = (place) => named(scene.tokens[place].text);
  const strongest = block === 1 ? dots.at(0) : undefined;
  return sentences(
    `Each row is a token looking ${masked ? "back " : ""}at the others, in ${where}:`,
    "the stronger the colour, the more attention.",
    masked
      ? "The blank half is the future, which it can't see."
      : "This view is unmasked: tokens may look ahead too.",
    strongest
      ? `${marked}; the strongest is ${word(strongest.source)} to ${word(strongest.target)}.`
      : `${marked}.`,
    scene.withTemplate &&
      masked &&
      "The first token is often a sink, where spare attention collects.",
    dots.length > MOST_DOTS && `Only the strongest ${MOST_DOTS} are drawn.`,
    scene.groups.some((group) => group.tokens.length > 1) && "Orange squares are folded groups.",
    scene.chosenBy ?? null,
    block > 1 && `The prompt is long, so each cell is a block of ${block} × ${block} tokens`,
    block > 1 && "and shows its strongest weight.",
  );
}

/** @param {State} state */
export function cellLine({ work, failure, pointedCell, shown, layerAttention }) {
  if (work.attention) return "Computing…";
  if (!pointedCell) {
    if (failure?.from?.task === "attention") return "That layer couldn't be computed.";
    return "Point at a cell to read it. Drag to zoom in.";
  }
  const { block } = layerAttention ?? shown.result.attention;
  /** @param {number} centre */
  const words = (centre) => {
    const start = Math.round(centre - (block - 1) / 2);
    const tokens = shown.result.tokens.slice(start, start + block);
    return named(tokens.map((token) => token.text).join(""));
  };
  const { x, y, weight } = pointedCell;
  const share = `${block > 1 ? "up to " : ""}${(100 * weight).toFixed(1)}%`;
  return `${words(y)} gives ${share} of its attention to ${words(x)}.`;
}
