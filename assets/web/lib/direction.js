// Boxes have no direction of their own, so a row of them is put in reading order here.

/** @typedef {"ltr" | "rtl"} Direction */

const RIGHT_TO_LEFT =
  /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
const LETTER = /\p{L}/u;
const DIGIT = /\p{Nd}/u;

/**
 * That of the first letter, as a browser has it.
 * @param {string} text
 * @returns {Direction | null}
 */
export function directionOf(text) {
  const letter = LETTER.exec(text)?.[0];
  if (!letter) return null;
  return RIGHT_TO_LEFT.test(letter) ? "rtl" : "ltr";
}

/**
 * Splits a line's items into runs of one direction. Numbers always run from left to right.
 * @template {{text: string}} Item
 * @param {Item[]} items
 * @param {Direction} base
 */
export function runsOf(items, base) {
  /** @type {Direction} */
  let latest = base;
  const kinds = items.map(({ text }) => {
    const own = directionOf(text);
    latest = own ?? latest;
    if (own || !DIGIT.test(text)) return own;
    return latest === "ltr" ? "ltr" : "number";
  });
  /** @type {{kind: string, direction: Direction, items: Item[]}[]} */
  const runs = [];
  for (const [i, item] of items.entries()) {
    const current = runs.at(-1);
    // A mark between two items of one kind goes with them, but a space parts two numbers.
    const next = kinds[i] ?? kinds.find((kind, j) => j > i && kind);
    const partsNumbers = next === "number" && !item.text.trim();
    const kind = kinds[i] ?? (next && next === current?.kind && !partsNumbers ? next : base);
    if (current?.kind === kind) current.items.push(item);
    else runs.push({ kind, direction: kind === "rtl" ? "rtl" : "ltr", items: [item] });
  }
  return runs;
}
