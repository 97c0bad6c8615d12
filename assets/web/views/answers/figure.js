// Both answers as a figure, side by side.

import { directionOf } from "../../lib/direction.js";
import { FLOWING, boxesPicture, stacked, textPicture } from "../../lib/svg.js";
import { colour } from "../../lib/theme.js";
import { spelled } from "../../lib/whitespace.js";
import { ANSWER_NAMES, sentences, verdict } from "../../lib/wording.js";
import { tintsOf } from "./colouring.js";
import { differingSteps } from "./differences.js";

/** @import { TokenColours } from "../../lib/look.js" */
/** @import { AnswerName, Finished } from "../../lib/result-types.js" */
/** @import { TextBox } from "../../lib/svg.js" */

/**
 * @param {Finished} result
 * @param {TokenColours} by
 * @param {number} width
 * @param {number} mostSteps of each answer
 */
export function answersPicture(result, by, width, mostSteps = Infinity) {
  /** @type {(lane: AnswerName) => ReturnType<typeof stacked>} */
  const column = (lane) => {
    const { steps, text: whole, right, stop } = result[lane];
    const tints = by === "none" ? null : tintsOf(result, lane, by);
    const differing = differingSteps(result, lane);
    /** @type {TextBox[][]} */
    const lines = [[]];
    for (const [i, { text }] of steps.slice(0, mostSteps).entries()) {
      const tint = { fill: colour(tints?.hue ?? "mark"), "fill-opacity": tints?.strengths[i] ?? 0 };
      const look = !tints && differing.includes(i) ? { fill: colour("mark") } : tint;
      lines[lines.length - 1].push({ text, labels: [spelled(text, { spaces: false })], look });
      if (text.endsWith("\n")) lines.push([]);
    }
    const ending = steps.length > mostSteps ? "(its start)" : stop === "length" && "(length limit)";
    const heading = sentences(ANSWER_NAMES[lane], verdict(right), ending);
    const answer = boxesPicture(lines, directionOf(whole) ?? "ltr", width / 2, FLOWING);
    return stacked([textPicture(heading, width / 2, "strong"), answer]);
  };
  return stacked([column("standard"), column("grouped")], true);
}
