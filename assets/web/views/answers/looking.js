// Says in words where a token of an answer looked.

import { attendedAt, stepOnShow } from "../../lib/attended.js";
import { pieceName } from "../../lib/pieces.js";
import { isFinished } from "../../lib/result.js";
import { count, percent, sentences, shorten } from "../../lib/wording.js";

/** @import { AnswerAttention, Attended, Token } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */

const LONGEST_GROUP = 40;

/**
 * @param {State} state
 * @param {boolean} canAsk whether a model could supply what the result lacks
 */
export function lookingLine(state, canAsk) {
  const { result } = state.shown;
  const place = stepOnShow(state);
  const attended = attendedAt(result, place);
  if (!isFinished(result)) return "";
  if (place && attended) {
    const token = pieceName(result[place.lane].steps, place.index);
    return sentences(
      `To write ${token}, the original looks most at ${strongest(attended.whole, result.tokens)}.`,
      `Folded, it finds ${strongest(attended.folded, result.tokens)}.`,
    );
  }
  if (place && state.work.answerAttention) return "Finding where it looked…";
  const canPoint = (result.answer_attention || canAsk) && !state.replay;
  return canPoint ? "Point at a word to see where it looked." : "";
}

/**
 * @param {Attended[]} spans
 * @param {Token[]} tokens
 */
function strongest([span], tokens) {
  if (!span) return "nothing in the prompt";
  const name = pieceName(tokens, span.start, span.stop - 1);
  const shortName = name.length > LONGEST_GROUP ? `${shorten(name, LONGEST_GROUP)}”` : name;
  const what = span.stop - span.start > 1 ? `the merged group ${shortName}` : name;
  return `${what} (${percent(span.weight)})`;
}

/**
 * Says which heads the answers' attention is of, and what it can't show.
 * @param {AnswerAttention} attention
 */
export function headsShown({ heads }) {
  const names = heads.map(([layer, head]) => `${layer}.${head}`).join(", ");
  return sentences(
    `The answer's attention is the mean of the ${count(heads.length, "query head")} that copy`,
    `most from the prompt into the original answer (layer.head: ${names}).`,
    "Each token's strongest few places are shown, without the very first token.",
  );
}
