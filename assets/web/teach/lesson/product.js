// How one attention weight comes about: a query times a key, place by place.

import { el } from "../../lib/dom.js";
import { named } from "../../lib/wording.js";

/** @typedef {{word: string, key: number[], sum: number, score: number, weight: number}} Worked */
/** @typedef {{word: string, query: number[], keys: Worked[]}} Product */

const NUMBERS_WRITTEN = 3;

/** @param {Product} product */
export function productNodes({ word, query, keys }) {
  const products = keys.map(({ key }) => key.map((number, i) => number * query[i]));
  const largest = largestOf([query, ...keys.map(({ key }) => key)]);
  const largestProduct = largestOf(products);
  const worked = keys.flatMap(({ word: other, key, sum, score, weight }, i) => [
    strip(`× the key of ${named(other)}`, key, largest),
    strip("= their products", products[i], largestProduct),
    el(
      "p",
      { class: "wf-says" },
      `They add up to ${sum.toFixed(1)}. Divided by √${query.length}, that is a score of `,
      `${score.toFixed(1)}, which gives ${named(other)} `,
      el("strong", {}, `${(100 * weight).toFixed(1)}%`),
      ".",
    ),
  ]);
  return [
    el("h2", {}, "A query meets two keys", el("small", {}, "each bar is one number")),
    strip(`The query of ${named(word)}`, query, largest),
    ...worked,
  ];
}

/** @param {number[][]} vectors */
function largestOf(vectors) {
  return Math.max(...vectors.flat().map(Math.abs));
}

/**
 * Draws a vector as bars that point up or down from one line.
 * @param {string} name
 * @param {number[]} numbers
 * @param {number} largest the size that reaches the edge
 */
function strip(name, numbers, largest) {
  const first = numbers.slice(0, NUMBERS_WRITTEN).map((number) => number.toFixed(2));
  const bars = numbers.map((number) =>
    el("span", { class: number < 0 && "wf-negative", style: `--size: ${number / largest}` }),
  );
  return el(
    "div",
    {},
    el("p", {}, el("strong", {}, name), el("small", {}, `${first.join(", ")}, …`)),
    el("div", { class: "wf-vector", "aria-hidden": "true" }, bars),
  );
}
