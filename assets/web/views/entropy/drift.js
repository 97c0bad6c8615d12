// Drift in words, on a scale whose steps are a factor of ten apart.

import { el } from "../../lib/dom.js";
import { inBits } from "../../lib/wording.js";

const SCALE = [
  { word: "tiny", belowBits: 0.01 },
  { word: "small", belowBits: 0.1 },
  { word: "large", belowBits: 1 },
  { word: "huge", belowBits: Infinity },
];
export const DRIFT_KEY =
  "Drift is how far folding moved the model's chances for each next token (the mean KL divergence). It is tiny below 0.01 bits, small below 0.1, and large below 1.";

/** @param {number} bits */
export function driftWord(bits) {
  return SCALE.find(({ belowBits }) => bits < belowBits)?.word ?? "";
}

/** @param {number} bits */
export function driftScale(bits) {
  const steps = SCALE.map(({ word }) => {
    const applies = word === driftWord(bits);
    return el("span", applies ? { "aria-current": "true" } : { "aria-hidden": "true" }, word);
  });
  return ["Drift of its chances: ", ...steps, ` ${inBits(bits)}`];
}
