// Both answers, and the words in which they differ.

import { stepOnShow } from "../../lib/attended.js";
import { isCutShort } from "../../lib/derived.js";
import { byId, el, growingList, markOnly, revealIn, say } from "../../lib/dom.js";
import { pieceName } from "../../lib/pieces.js";
import { isFinished, partingStep } from "../../lib/result.js";
import { roving } from "../../lib/roving.js";
import { expectedLine } from "../../lib/verdicts.js";
import { visible } from "../../lib/whitespace.js";
import { count, sentences, verdict } from "../../lib/wording.js";
import { mountColouring } from "./colouring.js";
import { differingSteps } from "./differences.js";
import { lookingLine } from "./looking.js";
import { parting } from "./parting.js";
import { releasePointing } from "./pointing.js";

/** @import { AnswerName, Lane, Result, Step } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

// A box scrolled this close to its end follows the answer as it grows.
const NEAR_THE_END_PX = 8;

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountAnswers(store, can) {
  const noAnswers = can.run ? "Press Run to see both answers." : "This result has no answers.";
  releasePointing(store);
  mountAnswer(store, "standard");
  mountAnswer(store, "grouped");
  mountColouring(store);
  store.watch(
    ({ work }) => ({ first: work.run?.first ?? "" }),
    ({ first }) => byId("standard").setAttribute("data-first", first),
  );
  store.watch(
    (state) => ({ line: lookingLine(state, can.findsAttention?.() ?? false) }),
    ({ line }) => say("looking", line),
  );
  store.watch(
    (state) => ({ result: state.shown.result, cutShort: isCutShort(state) }),
    ({ result, cutShort }) => {
      const ending = cutShort && "The run ended before the answers did.";
      say("answers-says", answersKey(result) ?? "");
      say("reference", expectedLine(result) || "the same model, twice");
      say("answers-news", sentences(!result.standard && noAnswers, ending, warning(result)));
      byId("parting").replaceChildren(...(isFinished(result) ? parting(result) : []));
    },
  );
}

/**
 * @param {Store} store
 * @param {AnswerName} lane
 */
function mountAnswer(store, lane) {
  const box = byId(lane);
  // Only new steps are added, so that streaming never redraws what is being read.
  const drawSteps = growingList(box, stepNode, (one, other) => one.text === other.text);
  /** @type {Step[] | null} */
  let scrolledFor = null;
  roving(box, (index) => {
    if (index !== null) store.set({ pointedStep: { lane, index } });
  });
  store.watch(
    ({ shown }) => ({ result: shown.result }),
    ({ result }) => {
      const { steps = [], stop, right } = result[lane] ?? {};
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX;
      drawSteps(steps);
      if (!isFinished(result) && atEnd) box.scrollTop = box.scrollHeight;
      say(`${lane}-right`, verdict(right));
      byId(`${lane}-right`).dataset.right = String(right);
      box.dataset.stop = stop ?? "";
      markOnly(box, "wf-end", stop === "end" ? box.lastElementChild : null);
      const differing = differingSteps(result, lane);
      for (const [index, token] of [...box.children].entries()) {
        token.classList.toggle("wf-differs", differing.includes(index));
      }
      if (!isFinished(result) || steps === scrolledFor) return;
      scrolledFor = steps;
      box.scrollTop = 0;
      revealIn(box, box.children[differing[0]]);
    },
  );
  store.watch(
    (state) => {
      const place = stepOnShow(state);
      return { index: place?.lane === lane ? place.index : null, answer: state.shown.result[lane] };
    },
    ({ index }) => {
      const token = index === null ? null : box.children[index];
      markOnly(box, "wf-lit", token);
      if (!box.matches(":hover")) revealIn(box, token);
    },
  );
}

/**
 * @param {Step} step
 * @param {number} index
 */
function stepNode(step, index) {
  const attributes = { "data-index": index, tabindex: index === 0 ? 0 : -1 };
  return el("span", attributes, visible(step.text, { prose: true }));
}

/** @param {Result} result */
function warning({ model }) {
  const isUntrained = model.merge === "untrained";
  return isUntrained && "This merge is untrained: a weighted average, which damages answers.";
}

/** @param {Result} result */
export function answersKey(result) {
  if (!result.standard || !result.grouped) return null;
  const parted = partingStep(result);
  if (parted === null && !isFinished(result)) return "No difference so far.";
  if (parted === null) return "The two answers are identical.";
  /** @param {Lane} lane */
  const choice = ({ steps }) => (steps[parted] ? pieceName(steps, parted) : "nothing");
  const how = parted
    ? `agree for ${count(parted, "token")}, then part`
    : "part at the very first token";
  const choices = `${choice(result.standard)} against ${choice(result.grouped)}`;
  return `The answers ${how}: ${choices}.`;
}
