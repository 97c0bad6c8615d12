// The groups as an SVG figure, laid out in lines like text.

import { el } from "../../lib/dom.js";
import { isTyped } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";
import { spelled } from "../../lib/whitespace.js";
import { huesOf } from "./hues.js";

/** @import { Result } from "../../lib/result-types.js" */

const FONT = "16px sans-serif";
// In pixels.
const MARGIN = 12;
const PADDING = 6;
const GAP = 6;
const BOX_HEIGHT = 27;
const BASELINE = 19;
const LINE_HEIGHT = 34;
const NOT_IN_XML = /[\ufffe\uffff]/g;

/**
 * @param {Result} result
 * @param {number} width
 */
export function groupsSvg({ groups, tokens }, width) {
  const ruler = el("canvas").getContext("2d");
  if (!ruler) throw new Error("This browser can't measure text.");
  ruler.font = FONT;
  const typed = groups.filter((group) => isTyped(group, tokens));
  const hues = huesOf(typed);
  const longestText = width - 2 * (MARGIN + PADDING);
  const shapes = [];
  let [x, y] = [MARGIN, MARGIN];
  for (const [i, group] of typed.entries()) {
    const text = group.tokens.map((place) => spelled(tokens[place].text) || "◦").join("┊");
    const textLength = Math.min(ruler.measureText(text).width, longestText);
    const boxWidth = textLength + 2 * PADDING;
    if (x + boxWidth + MARGIN > width) [x, y] = [MARGIN, y + LINE_HEIGHT];
    const box = { x, y, width: boxWidth, height: BOX_HEIGHT, rx: 6, ...paint(hues[i]) };
    const label = { x: x + PADDING, y: y + BASELINE, textLength, fill: colour("ink") };
    shapes.push(shape("rect", box), shape("text", label, text.replace(NOT_IN_XML, "?")));
    x += boxWidth + GAP;
    if (group.text.endsWith("\n")) [x, y] = [MARGIN, y + LINE_HEIGHT];
  }
  const size = { width, height: y + LINE_HEIGHT + GAP };
  const background = shape("rect", { ...size, fill: colour("card") });
  const svg = shape("svg", { ...size, style: `font: ${FONT}` }, background, ...shapes);
  return new XMLSerializer().serializeToString(svg);
}

/** @param {number | null} hue */
function paint(hue) {
  if (hue === null) return { fill: colour("well"), stroke: colour("line"), "stroke-width": 1 };
  return { fill: colour(`fill-${hue}`), stroke: colour(`edge-${hue}`), "stroke-width": 2 };
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}
