// The cache of a large model on a long text, by arithmetic alone.

import { count, sentences } from "../../lib/wording.js";

/**
 * A published model's shape. docs/cache.md names the sources.
 * @typedef {object} Shape
 * @property {string} name
 * @property {number} layers
 * @property {number} heads key-value heads in a layer
 * @property {number} headSize numbers in a key, and in a value
 * @property {number} window the most tokens that it was made to read
 * @property {number} parameters
 */

/** @type {Shape[]} */
export const SHAPES = [
  {
    name: "Qwen2.5 14B 1M",
    layers: 48,
    heads: 8,
    headSize: 128,
    window: 1_010_000,
    parameters: 14.7e9,
  },
  { name: "Llama 3.1 8B", layers: 32, heads: 8, headSize: 128, window: 131_072, parameters: 8e9 },
  { name: "Llama 3.1 70B", layers: 80, heads: 8, headSize: 128, window: 131_072, parameters: 70e9 },
  {
    name: "Llama 3.1 405B",
    layers: 126,
    heads: 8,
    headSize: 128,
    window: 131_072,
    parameters: 405e9,
  },
];
export const LENGTHS = [1, 2, 4, 8, 16, 32, 64, 128, 250, 500, 1000].map((each) => 1000 * each);
export const GPU = { name: "H100", bytes: 80e9 };
const BYTES_PER_NUMBER = 2;

/**
 * @param {Shape} shape
 * @param {number} tokens
 */
export function cacheBytes({ layers, heads, headSize }, tokens) {
  return tokens * layers * heads * 2 * headSize * BYTES_PER_NUMBER;
}

/** @param {number} bytes */
export function inGigabytes(bytes) {
  const digits = bytes < 1e9 ? 2 : 1;
  return `${Number((bytes / 1e9).toFixed(digits))} GB`;
}

/**
 * Writes out the product that gives the cache's size.
 * @param {Shape} shape
 * @param {number} tokens
 */
export function cacheSum(shape, tokens) {
  const factors = [
    count(tokens, "token"),
    count(shape.layers, "layer"),
    count(shape.heads, "key-value head"),
    "2 (key and value)",
    count(shape.headSize, "number"),
    count(BYTES_PER_NUMBER, "byte"),
  ];
  return `${factors.join(" × ")} = ${inGigabytes(cacheBytes(shape, tokens))}.`;
}

/**
 * Says how many GPUs hold the weights together with the cache, before and after folding.
 * @param {Shape} shape
 * @param {number} tokens
 * @param {number} ratio how many times smaller the folded cache is
 */
export function roomNeeded(shape, tokens, ratio) {
  const weights = shape.parameters * BYTES_PER_NUMBER;
  const original = cacheBytes(shape, tokens);
  const before = Math.ceil((weights + original) / GPU.bytes);
  const after = Math.ceil((weights + original / ratio) / GPU.bytes);
  const folded = before === after ? ", folded or not" : `, or ${after} once the cache is folded`;
  return sentences(
    `The weights need room too: about ${Math.round(weights / 1e9)} GB.`,
    `With the cache, that takes at least ${count(before, "GPU")}${folded}.`,
  );
}

/**
 * Warns of a length that the model wasn't made for. It is empty for any other.
 * @param {Shape} shape
 * @param {number} tokens
 */
export function pastWindow({ name, window }, tokens) {
  if (tokens <= window) return "";
  return `This is past the ${count(window, "token")} that ${name} was made to read.`;
}
