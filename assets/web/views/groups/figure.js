// The groups as an SVG figure, laid out in lines like text.

import { directionOf, runsOf } from "../../lib/direction.js";
import { el } from "../../lib/dom.js";
import { colour } from "../../lib/theme.js";
import { spelled } from "../../lib/whitespace.js";
import { linesOf } from "./lines.js";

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
export function groupsSvg(result, width) {
  const ruler = el("canvas").getContext("2d");
  if (!ruler) throw new Error("This browser can't measure text.");
  ruler.font = FONT;
  const base = directionOf(result.prompt) ?? "ltr";
  const longestText = width - 2 * (MARGIN + PADDING);
  const rows = linesOf(result, false).flatMap((line) => {
    const measured = line.map(({ group, hue, text }) => {
      const label = group.tokens.map((at) => spelled(result.tokens[at].text) || "◦").join("┊");
      const textLength = Math.min(ruler.measureText(label).width, longestText);
      return { text, label, hue, textLength, boxWidth: textLength + 2 * PADDING };
    });
    return wrapped(measured, width - 2 * MARGIN);
  });
  const shapes = [];
  for (const [number, row] of rows.entries()) {
    const y = MARGIN + number * LINE_HEIGHT;
    let start = MARGIN;
    for (const { direction, items } of runsOf(row, base)) {
      const inOrder = direction === base ? items : items.toReversed();
      for (const { label, hue, textLength, boxWidth } of inOrder) {
        const x = base === "ltr" ? start : width - start - boxWidth;
        const box = { x, y, width: boxWidth, height: BOX_HEIGHT, rx: 6, ...paint(hue) };
        const centred = { x: x + boxWidth / 2, y: y + BASELINE, "text-anchor": "middle" };
        const look = { ...centred, textLength, direction, fill: colour("ink") };
        shapes.push(shape("rect", box), shape("text", look, label.replace(NOT_IN_XML, "?")));
        start += boxWidth + GAP;
      }
    }
  }
  const size = { width, height: MARGIN + rows.length * LINE_HEIGHT + GAP };
  const background = shape("rect", { ...size, fill: colour("card") });
  const svg = shape("svg", { ...size, style: `font: ${FONT}` }, background, ...shapes);
  return new XMLSerializer().serializeToString(svg);
}

/**
 * @template {{boxWidth: number}} Item
 * @param {Item[]} line
 * @param {number} room
 */
function wrapped(line, room) {
  /** @type {Item[][]} */
  const rows = [];
  let used = Infinity;
  for (const item of line) {
    if (used + item.boxWidth > room) {
      rows.push([]);
      used = 0;
    }
    rows[rows.length - 1].push(item);
    used += item.boxWidth + GAP;
  }
  return rows;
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
