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
  const own = items.map(({ text }) => directionOf(text) ?? (DIGIT.test(text) ? "ltr" : null));
  /** @type {{direction: Direction, items: Item[]}[]} */
  const runs = [];
  for (const [i, item] of items.entries()) {
    const current = runs.at(-1);
    // A mark between two items of one direction goes with them.
    const bridges = !own[i] && own.find((next, j) => j > i && next) === current?.direction;
    const direction = own[i] ?? (bridges && current ? current.direction : base);
    if (current?.direction === direction) current.items.push(item);
    else runs.push({ direction, items: [item] });
  }
  return runs;
}
