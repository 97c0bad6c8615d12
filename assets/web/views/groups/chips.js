// A box for each group, with a gap between any two tokens.

import { el } from "../../lib/dom.js";
import { isTyped } from "../../lib/result.js";
import { visible } from "../../lib/whitespace.js";
import { count, named } from "../../lib/wording.js";
import { huesOf } from "./hues.js";

/** @import { Group, Token } from "../../lib/result-types.js" */

/** @typedef {{groups: Group[], tokens: Token[], withTemplate: boolean, editable: boolean}} Chips */

/** @param {Chips} chips */
export function chipNodes(chips) {
  const { groups, tokens, withTemplate } = chips;
  const drawn = [...groups.entries()].filter(([, group]) => withTemplate || isTyped(group, tokens));
  const hues = huesOf(drawn.map(([, group]) => group));
  const nodes = document.createDocumentFragment();
  drawn.forEach(([index, group], i) => {
    if (i > 0) nodes.append(gap(chips, group.tokens[0], "Merge"));
    nodes.append(chip(chips, index, hues[i]));
    if (group.text.endsWith("\n")) nodes.append(el("br"));
  });
  return nodes;
}

/**
 * @param {Chips} chips
 * @param {number} index
 * @param {number | null} hue
 */
function chip(chips, index, hue) {
  const group = chips.groups[index];
  const parts = group.tokens.flatMap((place, i) => {
    const { text } = chips.tokens[place];
    const token = el("span", { class: text ? "wf-token" : "wf-token wf-part" }, visible(text));
    return i > 0 ? [gap(chips, place, "Split"), token] : [token];
  });
  const attributes = {
    class: "wf-group",
    style: hue !== null && `--fill: var(--wf-fill-${hue}); --edge: var(--wf-edge-${hue})`,
    role: "group",
    "aria-label": `${named(group.text)}, ${count(group.tokens.length, "token")}`,
    tabindex: -1,
    "data-index": index,
  };
  const node = el("span", attributes, parts);
  node.classList.toggle("wf-merged", hue !== null);
  node.classList.toggle("wf-template", !isTyped(group, chips.tokens));
  return node;
}

/**
 * The gap before the token at `place`: a button, where groups can be made by hand.
 * @param {Chips} chips
 * @param {number} place
 * @param {"Merge" | "Split"} verb
 */
function gap({ tokens, editable }, place, verb) {
  const [left, right] = [tokens[place - 1], tokens[place]];
  const isInPrompt = left.role === "user" && right.role === "user";
  if (!editable || !isInPrompt) return el("span", { class: "wf-cut" });
  const title = `${verb} ${named(left.text)} and ${named(right.text)}`;
  return el("button", { class: "wf-cut", title, tabindex: -1, "data-cut": place, value: verb });
}
