// Figures that are made of text, as SVG, and the frame that makes any figure a slide.

import { runsOf } from "./direction.js";
import { el } from "./dom.js";
import { colour } from "./theme.js";
import { spelled } from "./whitespace.js";

/** @import { Direction } from "./direction.js" */

/** @typedef {Record<string, string | number>} Look */
/** @typedef {{node: Element, width: number, height: number}} Picture */

/**
 * @typedef {object} TextBox
 * @property {string} text that decides its direction
 * @property {string[]} labels with a dotted bar between any two
 * @property {Look} look of its rectangle
 * @property {number} [struck] how many of its first labels are struck out
 */

const FONT = "16px sans-serif";
const STYLES = {
  title: { font: "bold 22px sans-serif", step: 30, hue: "ink" },
  strong: { font: "bold 16px sans-serif", step: 22, hue: "ink" },
  key: { font: FONT, step: 22, hue: "soft" },
};
// In pixels.
const [MARGIN, BOX_HEIGHT, BASELINE, LINE_HEIGHT] = [16, 27, 19, 33];
export const SPACED = { padding: 6, gap: 6 };
export const FLOWING = { padding: 0, gap: 0 };

/**
 * @param {string} tag
 * @param {Look} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {string} font */
function rulerFor(font) {
  const ruler = el("canvas").getContext("2d");
  if (!ruler) throw new Error("This browser can't measure text.");
  ruler.font = font;
  return (/** @type {string} */ text) => ruler.measureText(text).width;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} widthOf
 * @param {number} room
 */
function wrapped(items, widthOf, room) {
  /** @type {Item[][]} */
  const rows = [];
  let used = Infinity;
  for (const item of items) {
    if (used + widthOf(item) > room) {
      rows.push([]);
      used = 0;
    }
    rows[rows.length - 1].push(item);
    used += widthOf(item);
  }
  return rows;
}

/**
 * Joins the boxes of each word, so that no line ends inside one. A long run without spaces, as in
 * Chinese, is cut at `widest`.
 * @template {{text: string}} Box
 * @param {Box[]} boxes
 * @param {(word: Box[]) => number} widthOf
 * @param {number} widest
 */
function inWords(boxes, widthOf, widest) {
  /** @type {Box[][]} */
  const words = [];
  for (const box of boxes) {
    const word = words.at(-1);
    if (word && /^\S/.test(box.text) && widthOf([...word, box]) <= widest) word.push(box);
    else words.push([box]);
  }
  return words;
}

/**
 * Boxes in lines, like text. One that is wider than a line goes on in the next.
 * @param {TextBox[][]} lines
 * @param {Direction} base
 * @param {number} width
 * @param {typeof SPACED} spacing
 * @returns {Picture}
 */
export function boxesPicture(lines, base, width, { padding, gap }) {
  const [measure, room] = [rulerFor(FONT), width - 2 * MARGIN];
  /** @param {TextBox} box */
  const parts = (box) => {
    const labels = box.labels.map((label, i) => ({ label, isStruck: i < (box.struck ?? 0) }));
    return wrapped(labels, ({ label }) => measure(`${label}┊`), room - 2 * padding).map((part) => {
      const textLength = measure(part.map(({ label }) => label).join("┊"));
      return { ...box, part, textLength, boxWidth: textLength + 2 * padding };
    });
  };
  /** @param {{boxWidth: number}[]} word */
  const widthOf = (word) => word.reduce((sum, { boxWidth }) => sum + boxWidth + gap, 0);
  const rows = lines.flatMap((line) => {
    const words = inWords(line.flatMap(parts), widthOf, room / 3);
    return wrapped(words, widthOf, room + gap).map((row) => row.flat());
  });
  const shapes = [];
  for (const [number, row] of rows.entries()) {
    const y = number * LINE_HEIGHT + 2;
    let start = MARGIN;
    for (const { direction, items } of runsOf(row, base)) {
      const inOrder = direction === base ? items : items.toReversed();
      for (const { part, look, textLength, boxWidth } of inOrder) {
        const x = base === "ltr" ? start : width - start - boxWidth;
        const centred = { x: x + boxWidth / 2, y: y + BASELINE, "text-anchor": "middle" };
        const lettering = part.flatMap(({ label, isStruck }, i) => [
          i ? "┊" : "",
          isStruck ? shape("tspan", { "text-decoration": "line-through" }, label) : label,
        ]);
        shapes.push(
          shape("rect", { x, y, width: boxWidth, height: BOX_HEIGHT, rx: padding, ...look }),
          shape(
            "text",
            { ...centred, textLength, direction, style: "white-space: pre" },
            ...lettering,
          ),
        );
        start += boxWidth + gap;
      }
    }
  }
  const node = shape("g", { class: "boxes" }, ...shapes);
  return { node, width, height: rows.length * LINE_HEIGHT };
}

/**
 * @param {string} text
 * @param {number} width
 * @param {keyof typeof STYLES} style
 * @returns {Picture}
 */
export function textPicture(text, width, style = "key") {
  const { font, step, hue } = STYLES[style];
  const words = spelled(text, { spaces: false }).split(/(?<= )/);
  const lines = wrapped(words, rulerFor(font), width - 2 * MARGIN).map((line, i) =>
    shape("text", { x: MARGIN, y: (i + 0.75) * step }, line.join("")),
  );
  const look = { style: `font: ${font}`, fill: colour(hue) };
  return { node: shape("g", look, ...lines), width, height: lines.length * step + MARGIN / 2 };
}

/**
 * A line that is filled from the left in proportion to `share`, with its text at the right.
 * @param {string} text
 * @param {number} share
 * @param {number} width
 * @returns {Picture}
 */
export function barPicture(text, share, width) {
  const room = width - 2 * MARGIN;
  const box = { x: MARGIN, y: MARGIN / 2, height: BOX_HEIGHT, rx: 6 };
  const lettering = { x: width - 1.5 * MARGIN, y: box.y + BASELINE, "text-anchor": "end" };
  const node = shape(
    "g",
    {},
    shape("rect", { ...box, width: room, fill: colour("fill-0") }),
    shape("rect", { ...box, width: share * room, fill: colour("kept") }),
    shape("text", lettering, text),
  );
  return { node, width, height: box.y + BOX_HEIGHT };
}

/**
 * @param {Picture[]} pictures
 * @param {boolean} [across] side by side, in place of one below another
 * @returns {Picture}
 */
export function stacked(pictures, across = false) {
  const whole = { node: shape("g", {}), width: 0, height: 0 };
  for (const { node, width, height } of pictures) {
    const [x, y] = across ? [whole.width, 0] : [0, whole.height];
    whole.node.append(shape("g", { transform: `translate(${x} ${y})` }, node));
    whole.width = Math.max(whole.width, x + width);
    whole.height = Math.max(whole.height, y + height);
  }
  return whole;
}

/**
 * @param {Picture} picture
 * @returns {Picture} with a margin on each side
 */
export function inset(picture) {
  const margin = () => ({ node: shape("g", {}), width: MARGIN, height: 0 });
  return stacked([margin(), picture, margin()], true);
}

/**
 * @param {string} title
 * @param {Picture} picture
 * @param {string[]} keys a paragraph each
 */
export function slide(title, picture, keys) {
  const { width } = picture;
  const margin = () => ({ node: shape("g", {}), width, height: MARGIN });
  const parts = [
    margin(),
    textPicture(title, width, "title"),
    picture,
    margin(),
    ...keys.map((key) => textPicture(key, width)),
  ];
  const { node, height } = stacked(parts);
  const background = shape("rect", { width, height, fill: colour("card") });
  const look = { width, height, style: `font: ${FONT}`, fill: colour("ink") };
  return new XMLSerializer().serializeToString(shape("svg", look, background, node));
}
