// A box for each group, with a gap between any two tokens.

import { runsOf } from "../../lib/direction.js";
import { el } from "../../lib/dom.js";
import { pieceName } from "../../lib/pieces.js";
import { endsOf, isTyped } from "../../lib/result.js";
import { visible } from "../../lib/whitespace.js";
import { count } from "../../lib/wording.js";
import { linesOf } from "./lines.js";

/** @import { Direction } from "../../lib/direction.js" */
/** @import { Group, Token } from "../../lib/result-types.js" */
/** @import { Glow } from "./glow.js" */
/** @import { Box } from "./lines.js" */

/**
 * @typedef {object} Chips
 * @property {Group[]} groups
 * @property {Token[]} tokens
 * @property {number} covered how many of them the fold covers
 * @property {Direction} direction
 * @property {boolean} withTemplate
 * @property {boolean} editable
 * @property {Glow} [glow] if each head has its own groups, which are then drawn as flowing text
 */

/** @param {Chips} chips */
export function chipNodes(chips) {
  const nodes = document.createDocumentFragment();
  /** @param {Box} box */
  const gapBefore = ({ group }) => gap(chips, group.tokens[0], "Merge");
  for (const line of linesOf(chips, chips.withTemplate)) {
    if (nodes.hasChildNodes()) nodes.append(el("br"));
    for (const { direction, items } of runsOf(line, chips.direction)) {
      if (nodes.hasChildNodes()) nodes.append(gapBefore(items[0]));
      const run = items.flatMap((box, i) => [i > 0 && gapBefore(box), chip(chips, box)]);
      nodes.append(el("span", { dir: direction }, run));
    }
  }
  return nodes;
}

/**
 * @param {Group} group
 * @param {Token[]} tokens
 */
export function groupName(group, tokens) {
  const { first, last } = endsOf(group);
  if (tokens[first].role === "memory") return group.text;
  return `${pieceName(tokens, first, last)} (${count(group.tokens.length, "token")})`;
}

/**
 * @param {Chips} chips
 * @param {Box} box
 */
function chip(chips, { group, index, hue }) {
  const isShown = (/** @type {number} */ place) =>
    chips.withTemplate || chips.tokens[place].role === "user";
  const parts = group.tokens.filter(isShown).flatMap((place, i) => {
    const token = tokenNodes(chips, place);
    return i > 0 ? [gap(chips, place, "Split"), ...token] : token;
  });
  const attributes = {
    class: "wf-group",
    style: hue !== null && `--fill: var(--wf-fill-${hue}); --edge: var(--wf-edge-${hue})`,
    role: "group",
    "aria-label": groupName(group, chips.tokens),
    tabindex: -1,
    "data-index": index,
  };
  const node = el("span", attributes, parts);
  node.classList.toggle("wf-merged", hue !== null);
  node.classList.toggle("wf-template", !isTyped(group, chips.tokens));
  node.classList.toggle("wf-uncovered", group.tokens[0] >= chips.covered);
  return node;
}

/**
 * In flowing text, the space before a word stands outside its tint.
 * @param {Chips} chips
 * @param {number} place
 */
function tokenNodes({ tokens, glow }, place) {
  const { text, role } = tokens[place];
  const keepers = glow?.keepers[place];
  const attributes = {
    class: text ? "wf-token" : "wf-token wf-part",
    "data-place": place,
    style: keepers !== undefined && `--glow: ${100 * (glow?.strengths[place] ?? 0)}%`,
    title: keepers !== undefined && `${keepers} of ${glow?.heads} key-value heads keep this whole`,
  };
  if (role === "memory") return [el("span", attributes, text)];
  const space = glow && /^ \S/.test(text) ? " " : "";
  return [space, el("span", attributes, visible(text.slice(space.length)))];
}

/**
 * The gap before the token at `place`: a button, where groups can be made by hand.
 * @param {Chips} chips
 * @param {number} place
 * @param {"Merge" | "Split"} verb
 */
function gap({ tokens, editable }, place, verb) {
  const isInPrompt = tokens[place - 1].role === "user" && tokens[place].role === "user";
  if (!editable || !isInPrompt) return el("span", { class: "wf-cut" });
  const title = `${verb} ${pieceName(tokens, place - 1)} and ${pieceName(tokens, place)}`;
  return el("button", { class: "wf-cut", title, tabindex: -1, "data-cut": place, value: verb });
}
