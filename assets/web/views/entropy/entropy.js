// Each step's entropy difference, and the top five tokens of the step that is pointed at.

import { byId, say } from "../../lib/dom.js";
import { Plot } from "../../lib/plot.js";
import { isFinished, partingStep, stepLabel } from "../../lib/result.js";
import { count, named, sentences } from "../../lib/wording.js";
import { entropyFigure } from "./figure.js";
import { mostChanged, pairsOf } from "./pairs.js";
import { topFive } from "./top-five.js";

/** @import { Shape } from "plotly.js" */
/** @import { Result } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Pair } from "./pairs.js" */

/** @param {Store} store */
export function mountEntropy(store) {
  const plot = new Plot("entropy", (drawn) => {
    drawn.on("plotly_hover", ({ points }) => {
      store.set({ pointedStep: { lane: "standard", index: Number(points[0].x) - 1 } });
    });
  });
  store.watch(
    ({ shown }) => ({ result: shown.result }),
    ({ result }) => {
      say("entropy-says", caption(result));
      plot.draw((width) => entropyFigure(pairsOf(result), width));
    },
  );
  store.watch(
    ({ shown, pointedStep }) => ({ result: shown.result, pointedStep }),
    ({ result, pointedStep }) => {
      const at = comparable(result, pointedStep) ?? mostChangedStep(result);
      byId("top-five").replaceChildren(...(at ? topFive(result, at) : []));
    },
  );
  store.watch(
    ({ shown, pointedStep }) => {
      const at = comparable(shown.result, pointedStep);
      return { index: at?.lane === "standard" ? at.index : null };
    },
    ({ index }) => plot.highlight(index === null ? [] : [columnOf(index)]),
  );
}

/**
 * Until the answers part, a step from groups is also a step of the standard answer.
 * @param {Result} result
 * @param {State["pointedStep"]} pointed
 * @returns {State["pointedStep"]}
 */
function comparable(result, pointed) {
  if (!pointed) return null;
  const parted = partingStep(result);
  const isShared = parted === null || pointed.index <= parted;
  return isShared ? { lane: "standard", index: pointed.index } : pointed;
}

/**
 * @param {Result} result
 * @returns {State["pointedStep"]}
 */
function mostChangedStep(result) {
  return isFinished(result) ? { lane: "standard", index: mostChanged(pairsOf(result)) } : null;
}

/**
 * @param {number} index
 * @returns {Partial<Shape>}
 */
function columnOf(index) {
  const number = index + 1;
  return { yref: "paper", y0: 0, y1: 1, x0: number - 0.5, x1: number + 0.5 };
}

/** @param {Result} result */
function caption(result) {
  if (!result.standard) return "Press Run to see how unsure the model is at each step.";
  if (!isFinished(result)) return "Each step appears as it is written.";
  return sentences(
    "To compare fairly, the model reads the groups but is fed the standard answer.",
    finding(pairsOf(result)),
    "The lines show how much each new token spreads the model's attention",
    "(the attention-entropy difference, in bits).",
  );
}

/** @param {Pair[]} pairs */
function finding(pairs) {
  const { before, change } = pairs[mostChanged(pairs)];
  if (change === 0) return "Grouping changed nothing at any step.";
  const lessSure = pairs.filter((pair) => pair.change > 0).length;
  const largest = `${Math.abs(change).toFixed(2)} bits ${change > 0 ? "less sure" : "surer"}`;
  return sentences(
    `Grouping made it less sure (bars up) at ${lessSure} of ${count(pairs.length, "step")}.`,
    `The largest change is at ${named(stepLabel(before))}: ${largest}.`,
  );
}
