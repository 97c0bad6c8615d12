// Colours the answers' own tokens by entropy or by drift, on scales that never change.

import { byId, byIdAs, say } from "../../lib/dom.js";
import { asTokenColours } from "../../lib/look.js";
import { isFinished } from "../../lib/result.js";
import { sentences } from "../../lib/wording.js";

/** @import { TokenColours } from "../../lib/look.js" */
/** @import { AnswerName, Result } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */

const SCALES = {
  entropy: { hue: "help", fullBits: 4, means: "the less sure the model was" },
  drift: { hue: "harm", fullBits: 2, means: "the more folding changed the chances" },
};

/**
 * The answers' tokens must be drawn by an earlier watcher.
 * @param {Store} store
 */
export function mountColouring(store) {
  const menu = byIdAs("token-colours", HTMLSelectElement);
  menu.addEventListener("change", () => store.set({ tokenColours: asTokenColours(menu.value) }));
  store.watch(
    ({ shown, tokenColours }) => ({ result: shown.result, tokenColours }),
    ({ result, tokenColours }) => {
      menu.value = tokenColours;
      byId("colouring").hidden = !result.standard;
      say("colour-key", result.standard ? colourKey(result, tokenColours) : "");
      paint(result, "standard", tokenColours);
      paint(result, "grouped", tokenColours);
    },
  );
}

/**
 * @param {Result} result
 * @param {AnswerName} lane
 * @param {TokenColours} by
 */
function paint(result, lane, by) {
  const box = byId(lane);
  box.classList.toggle("wf-coloured", by !== "none");
  if (by === "none") return;
  const { hue, strengths } = tintsOf(result, lane, by);
  box.style.setProperty("--tint", `var(--wf-${hue})`);
  for (const [index, token] of [...box.children].entries()) {
    const strength = strengths[index] ?? 0;
    if (token instanceof HTMLElement) token.style.setProperty("--strength", `${100 * strength}%`);
  }
}

/**
 * @param {Result} result
 * @param {AnswerName} lane
 * @param {keyof typeof SCALES} by
 */
export function tintsOf(result, lane, by) {
  const { hue, fullBits } = SCALES[by];
  const bits =
    by === "drift" ? drifts(result, lane) : (result[lane]?.steps ?? []).map((step) => step.entropy);
  return { hue, strengths: bits.map((own) => Math.min(1, own / fullBits)) };
}

/**
 * Drift is measured along the standard answer, which the other shares only until they part.
 * @param {Result} result
 * @param {AnswerName} lane
 */
function drifts({ agreement }, lane) {
  if (!agreement) return [];
  const { kl_steps: bits, first_divergence: parted } = agreement;
  return lane === "grouped" && parted !== null ? bits.slice(0, parted + 1) : bits;
}

/**
 * @param {Result} result
 * @param {TokenColours} by
 */
export function colourKey(result, by) {
  if (by === "none") return "";
  const { fullBits, means } = SCALES[by];
  const havePartedWays = isFinished(result) && result.agreement.first_divergence !== null;
  return sentences(
    `The stronger the colour, ${means}, up to ${fullBits} bits.`,
    by === "drift" &&
      havePartedWays &&
      "In the folded answer, it is known only until the answers part.",
  );
}
