// What is said under the heatmap.

import { headName } from "../../lib/heads.js";
import { pieceName } from "../../lib/pieces.js";
import { surroundings } from "../../lib/result.js";
import { count, exactPercent, sentences } from "../../lib/wording.js";
import { headsShown } from "../answers/looking.js";
import { MOST_DOTS, gridOf, inView, knowsEveryDot, sceneOf } from "./scene.js";

/** @import { AnswerAttention, Relation } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Scene } from "./scene.js" */

const MOST_NAMED = 5;
const NO_PROOF = "Attention is where it looked, not proof of why.";

/** @param {number} weight */
function share(weight) {
  return `${(100 * weight).toFixed(1)}%`;
}

/**
 * @param {Scene} scene
 * @param {Relation[]} dots
 */
export function heatmapKey(scene, dots) {
  const { tokens, withTemplate } = scene;
  const { masked, block } = gridOf(scene);
  const { rows } = inView(scene);
  return sentences(
    `Each row is a token looking ${masked ? "back " : ""}at the others, in ${headName(scene)}:`,
    "the stronger the colour, the more attention.",
    masked
      ? "The blank half is the future, which it can't see."
      : "This view is unmasked: tokens may look ahead too.",
    withTemplate
      ? masked && "The first token is often a sink, where spare attention collects."
      : "What a row lacks of 100% goes to the hidden tokens.",
    surroundings(tokens) === "memory" && "The labels in brackets are the model's memory.",
    scene.isCoarse
      ? "This is a small picture of it, without the first token."
      : dotsLine(scene, dots),
    block > 1 && `Each cell is a block of ${block} × ${block} tokens`,
    block > 1 && "and shows its strongest weight.",
    tokens.slice(rows[0], rows[1] + 1).some((token) => !token.text) &&
      "A label with (1/2) is the first of two byte tokens that spell one character.",
    scene.groups.some((group) => group.tokens.length > 1) && "Orange outlines are folded groups.",
    scene.covered < tokens.length &&
      "The question's rows show where it looks when nothing is folded. The fold never saw them.",
    choiceLine(scene),
    scene.answerAttention ? answerLine(scene.answerAttention) : null,
  );
}

/** @param {AnswerAttention} attention */
function answerLine(attention) {
  return sentences(
    "Below, each row is a token of the answer: blue marks where it looks in the whole prompt, and",
    "orange where it looks in the folded one.",
    headsShown(attention),
    NO_PROOF,
  );
}

/** @param {Scene} scene */
function choiceLine({ choice, scores, drops }) {
  if (!choice || !scores) return null;
  return sentences(
    `The bars are what chose the groups: ${drops ? "a token is dropped" : "a pair is joined"}`,
    `if its bar ends ${choice.joins} the cut-off, unless its group is full.`,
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
export function strongest({ tokens }, dots) {
  // What the memory gives to itself is the same for every prompt.
  return dots
    .filter(({ source }) => tokens[source].role !== "memory")
    .slice(0, MOST_NAMED)
    .map(({ source, target, weight }) => {
      const [from, to] = [source, target].map((at) => `${pieceName(tokens, at)} (token ${at + 1})`);
      return { row: source, column: target, text: `${from} gives ${share(weight)} to ${to}` };
    });
}

/** @param {State} state */
export function cellLine(state) {
  const { work, failure, pointedCell } = state;
  const scene = sceneOf(state);
  if (work.attention) return "Computing…";
  if (!pointedCell) {
    if (failure?.from?.task === "attention") return "That couldn't be computed.";
    const lacks =
      scene.hasGroupsPerHead && !scene.isTheChoosers && "This head's own is not at hand.";
    const { block } = gridOf(scene);
    const where = `${headName(scene)}${block > 1 ? `, in blocks of ${block} tokens` : ""}`;
    if (scene.answerAttention)
      return sentences(`Above: the prompt, in ${where}.`, lacks || NO_PROOF);
    return sentences(`In ${where}.`, lacks || "Point at a cell to read it.");
  }
  const { weights, block, top, left } = gridOf(scene);
  const row = Math.floor((pointedCell.row - top) / block);
  const column = Math.floor((pointedCell.column - left) / block);
  /** @param {number} first */
  const name = (first) =>
    pieceName(scene.tokens, first, Math.min(first + block, scene.tokens.length) - 1);
  const [looking, lookedAt] = [name(top + row * block), name(left + column * block)];
  const weight = weights[row]?.[column] ?? null;
  if (weight === null) return `${looking} can't see ${lookedAt}, which comes later.`;
  const score = pointedCell.row === pointedCell.column + 1 && scene.scores?.[pointedCell.column];
  const cutoff = scene.choice?.cutoff;
  return sentences(
    `${looking} gives ${block > 1 ? "up to " : ""}${share(weight)} of its attention to ${lookedAt}.`,
    score && cutoff ? `Score ${score.toPrecision(2)}; cut-off ${cutoff.toPrecision(2)}.` : null,
  );
}
