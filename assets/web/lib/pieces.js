// Names for tokens and steps. A character that takes several has all its text in the last one.

import { named } from "./wording.js";

/** @typedef {{text: string, label?: string}} Piece a token, or a step of an answer */

/** @param {Piece} piece */
function isEnd({ text, label = "" }) {
  return !text && /^<.*>$/.test(label);
}

/**
 * Which part of which character a piece is, or null if it is no such part.
 * @param {Piece[]} pieces
 * @param {number} place
 */
function partOf(pieces, place) {
  let [first, last] = [place, place];
  while (first > 0 && !pieces[first - 1].text) first -= 1;
  while (last < pieces.length && !pieces[last].text) last += 1;
  const [character, ...more] = pieces[last]?.text ?? "";
  const holdsMore = place === last && more.length > 0;
  if (first === last || !character || holdsMore) return null;
  return { character, number: place - first + 1, total: last - first + 1 };
}

/**
 * For a chart's axis.
 * @param {Piece[]} pieces
 * @param {number} place
 */
export function pieceLabel(pieces, place) {
  if (isEnd(pieces[place])) return "(end)";
  const part = partOf(pieces, place);
  return part ? `${part.character}(${part.number}/${part.total})` : pieces[place].text;
}

/**
 * For a sentence: one piece, or all from `first` to `last`.
 * @param {Piece[]} pieces
 * @param {number} first
 * @param {number} last
 */
export function pieceName(pieces, first, last = first) {
  if (first === last && isEnd(pieces[first])) return "the end";
  const part = partOf(pieces, last);
  if (first === last && part) {
    return `part ${part.number} of ${part.total} of ${named(part.character)}`;
  }
  const texts = pieces.slice(first, last + 1).map((piece) => piece.text);
  const begun = part && part.number < part.total && `the start of ${named(part.character)}`;
  if (!begun) return named(texts.join(""));
  return texts.some(Boolean) ? `${named(texts.join(""))} and ${begun}` : begun;
}
