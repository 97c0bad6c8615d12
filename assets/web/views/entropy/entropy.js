// Each step's entropy difference, and the top five tokens of the step that is pointed at.

import { stepOnShow } from "../../lib/attended.js";
import { byId, byIdAs, say } from "../../lib/dom.js";
import { tallestChart } from "../../lib/figure.js";
import { pieceName } from "../../lib/pieces.js";
import { FAR, Plot, veil } from "../../lib/plot.js";
import { isFinished } from "../../lib/result.js";
import { count, sentences } from "../../lib/wording.js";
import { momentOf } from "../replay/frames.js";
import { DRIFT_KEY, driftScale } from "./drift.js";
import { entropyFigure } from "./figure.js";
import { comparable, mostChanged, mostUnsure, pairsOf } from "./pairs.js";
import { stepLine, topFive } from "./top-five.js";

/** @import { Shape } from "plotly.js" */
/** @import { Result } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */
/** @import { Pair } from "./pairs.js" */

const SHARE_OF_THE_SCREEN = 0.42;
const LOWEST_PX = 135;

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountEntropy(store, can) {
  const plot = new Plot("entropy");
  const itselfSwitch = byIdAs("entropy-itself", HTMLInputElement);
  const noAnswers = can.run
    ? "Press Run to see how unsure the model is at each step."
    : "This result has no answers.";
  itselfSwitch.addEventListener("change", () => store.set({ entropyItself: itselfSwitch.checked }));
  mountWalking(store, plot);
  store.watch(
    (state) => ({
      result: state.shown.result,
      lane: laneOnShow(state),
      entropyItself: state.entropyItself,
      lesson: state.lesson,
    }),
    ({ result, lane, entropyItself, lesson }) => {
      const share = lesson ? 1 : SHARE_OF_THE_SCREEN;
      const drift = result.drift ?? result.agreement?.kl;
      const resting = result.standard ? [] : [noAnswers];
      itselfSwitch.checked = entropyItself;
      say("entropy-says", result.standard ? entropyKey(result, entropyItself) : "");
      byId("drift").replaceChildren(...(drift === undefined ? resting : driftScale(drift)));
      plot.draw((width) => {
        const height = Math.max(LOWEST_PX, share * tallestChart());
        return result.standard
          ? entropyFigure(pairsOf(result, lane), { width, height }, entropyItself)
          : null;
      });
    },
  );
  store.watch(
    ({ shown, pointedStep, entropyItself }) => ({
      result: shown.result,
      pointedStep,
      entropyItself,
    }),
    ({ result, pointedStep, entropyItself }) => {
      const pointed = comparable(result, pointedStep);
      const at = pointed ?? notableStep(result, entropyItself);
      say("step", at && (pointed || entropyItself) ? stepLine(result, at) : "");
      byId("top-five").replaceChildren(...(at ? topFive(result, at) : []));
    },
  );
  store.watch(
    (state) => ({ index: pointedColumn(state), written: momentOf(state)?.written }),
    ({ index, written }) => {
      const unwritten = written === undefined ? [] : [veil({ x0: written + 0.5, x1: FAR })];
      plot.highlight([...unwritten, ...(index === null ? [] : [columnOf(index)])]);
    },
  );
}

/**
 * The bars follow the original answer, unless a token that only the folded one has is pointed at.
 * @param {State} state
 */
function laneOnShow({ shown: { result }, pointedStep, replay }) {
  const lane = (replay ? pointedStep : comparable(result, pointedStep))?.lane;
  return lane && result.answer_attention ? lane : "standard";
}

/**
 * @param {Store} store
 * @param {Plot} plot
 */
function mountWalking(store, plot) {
  /** @param {number} wanted */
  const point = (wanted) => {
    const lane = laneOnShow(store.state);
    const last = pairsOf(store.state.shown.result, lane).length - 1;
    const index = Math.max(0, Math.min(last, wanted));
    if (last < 0 || index === pointedColumn(store.state)) return;
    store.set({ pointedStep: { lane, index } });
  };
  plot.onPoint(({ x }) => point(Math.round(x) - 1));
  plot.onKeys({
    ArrowLeft: () => point((pointedColumn(store.state) ?? 0) - 1),
    ArrowRight: () => point((pointedColumn(store.state) ?? -1) + 1),
    Home: () => point(0),
    End: () => point(Infinity),
  });
}

/** @param {State} state */
function pointedColumn(state) {
  const place = stepOnShow(state);
  if (place?.lane === laneOnShow(state)) return place.index;
  const shared = comparable(state.shown.result, place);
  return shared?.lane === "standard" ? shared.index : null;
}

/**
 * @param {Result} result
 * @param {boolean} entropyItself
 * @returns {State["pointedStep"]}
 */
function notableStep(result, entropyItself) {
  if (!isFinished(result)) return null;
  const find = entropyItself ? mostUnsure : mostChanged;
  return { lane: "standard", index: find(pairsOf(result)) };
}

/**
 * @param {number} index
 * @returns {Partial<Shape>}
 */
function columnOf(index) {
  const number = index + 1;
  return { yref: "paper", y0: 0, y1: 1, x0: number - 0.5, x1: number + 0.5 };
}

/**
 * @param {Result} result
 * @param {boolean} entropyItself
 */
export function entropyKey(result, entropyItself) {
  if (!isFinished(result)) return "These are the steps compared so far.";
  const bits = "Entropy is in bits: 0 is certain, and 1 is like a coin toss.";
  if (entropyItself) {
    const name = pieceName(result.standard.steps, mostUnsure(pairsOf(result)));
    return `${bits} Each bar is one token of the original answer. The tallest is at ${name}.`;
  }
  return sentences(
    bits,
    "To compare fairly, the folded model is fed the original answer",
    "(teacher forcing).",
    finding(pairsOf(result)),
    DRIFT_KEY,
  );
}

/** @param {Pair[]} pairs */
function finding(pairs) {
  const index = mostChanged(pairs);
  const { change } = pairs[index];
  const steps = pairs.map((pair) => pair.before);
  if (change === 0) return "Folding changed nothing at any step.";
  const lessSure = pairs.filter((pair) => pair.change > 0).length;
  const largest = `${Math.abs(change).toFixed(2)} bits ${change > 0 ? "less sure" : "surer"}`;
  return sentences(
    `Folding made it less sure (bars up) at ${lessSure} of ${count(pairs.length, "step")}.`,
    `The largest change is at ${pieceName(steps, index)}: ${largest}.`,
  );
}
