// The entropy decoders' branch points: every candidate, and why one won.

import { byId, byIdAs, el, onClick, say } from "../../lib/dom.js";
import { Plot } from "../../lib/plot.js";
import { isFinished } from "../../lib/result.js";
import { spelled } from "../../lib/whitespace.js";
import { percent, sentences, shorten } from "../../lib/wording.js";
import { SPREAD_KEY, spreadFigure } from "./figure.js";

/** @import { Answer, Candidate, Finished, Result } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

const LONGEST_ANSWER = 200;
const ENTROPY = {
  name: "entropy",
  title: "The entropy decoder",
  rule: sentences(
    "The lowest value wins: the token that adds least spread to attention.",
    "One with under a tenth of the top chance can't win.",
  ),
};
const ORIGINAL = {
  name: "entropy-original",
  title: "The original decoder",
  rule: sentences(
    "The lowest value wins, however unlikely the token.",
    "It applies softmax twice, which flattens attention, so its values lie close together.",
  ),
};

/** @param {Pick<Result, "settings">} result */
export function decoderOf({ settings }) {
  return [ENTROPY, ORIGINAL].find(({ name }) => name === settings.decoder);
}

/** @param {Result} result */
function otherDecoder(result) {
  return decoderOf(result) === ENTROPY ? ORIGINAL : ENTROPY;
}

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountBranches(store, can) {
  const plot = new Plot("spread");
  onClick("try-decoder", () => can.tryDecoder?.(ENTROPY.name));
  onClick("find-twin", () => can.findTwin?.(otherDecoder(store.state.shown.result).name));
  store.watch(
    ({ shown }) => ({ result: shown.result }),
    ({ result }) => {
      const nodes = isFinished(result) ? branchPoints(result) : [];
      if (nodes.length) byIdAs("branches", HTMLDetailsElement).open = true;
      byId("try-decoder").hidden = decoderOf(result) !== undefined;
      say("spread-says", isFinished(result) ? SPREAD_KEY : "");
      plot.draw((width) => (isFinished(result) ? spreadFigure(result, width) : null));
      byId("own-branches").replaceChildren(...nodes);
    },
  );
  store.watch(
    ({ shown, twin, work }) => ({
      other: otherDecoder(shown.result),
      twin,
      isOffered:
        Boolean(can.findTwin && decoderOf(shown.result) && isFinished(shown.result)) &&
        (can.hasTwin?.(otherDecoder(shown.result).name) ?? true),
      running: Boolean(work.compare),
    }),
    ({ other, twin, isOffered, running }) => {
      byId("find-twin").hidden = !isOffered || twin !== null;
      say("find-twin", running ? "Running…" : `Compare with ${other.title.toLowerCase()}`);
      byId("other-branches").replaceChildren(...(twin ? branchPoints(twin) : []));
    },
  );
}

/** @param {Finished} result */
function branchPoints(result) {
  const decoder = decoderOf(result);
  if (!decoder) return [];
  const scroller = { class: "wf-scroll", tabindex: 0, role: "group", "aria-label": decoder.title };
  return [
    el("h3", {}, decoder.title),
    el("p", { class: "wf-says" }, decoder.rule),
    el("div", scroller, lane("Original", result.standard), lane("Folded", result.grouped)),
  ];
}

/**
 * @param {string} title
 * @param {Answer} answer
 */
function lane(title, { score, text, steps }) {
  return [
    el("h3", {}, title, score !== undefined && el("small", {}, `score ${score}`)),
    el("p", { class: "wf-readout" }, shorten(text, LONGEST_ANSWER)),
    ...steps.flatMap(({ candidates }, i) => (candidates?.length ? [table(candidates, i)] : [])),
  ];
}

/**
 * @param {Candidate[]} candidates
 * @param {number} index of their step
 */
function table(candidates, index) {
  const headings = ["Candidate", "Chance", "Value", "Outcome"].map((text) => el("th", {}, text));
  const caption = el("caption", {}, `Token ${index + 1}`);
  return el("table", {}, caption, el("tr", {}, headings), candidates.map(row));
}

/** @param {Candidate} candidate */
function row(candidate) {
  const { text, probability, value, chosen } = candidate;
  const texts = [spelled(text), percent(probability), value.toPrecision(5), outcome(candidate)];
  const cells = texts.map((content) => el("td", {}, content));
  return el("tr", { class: chosen && "wf-won" }, cells);
}

/** @param {Candidate} candidate */
function outcome({ chosen, eligible }) {
  if (chosen) return "★ won: lowest eligible value";
  return eligible ? "higher value" : "too unlikely";
}
