// What the sweep's lines mean, and what follows from them.

import { count, sentences } from "../../lib/wording.js";
import { CONTROL_RULE, LEARNED_RULE, sameMethod } from "./lines.js";
import { evaluatedLines, evaluationsOf, foldEvaluated, seriesOf } from "./series.js";

/** @import { Evaluation } from "../../lib/result-types.js" */
/** @import { Line } from "./lines.js" */
/** @import { Sweep } from "./series.js" */

const DRIFT = "Drift is how far folding moved the model's chances: lower is better.";

/** @param {Sweep} sweep */
export function sweepKey(sweep) {
  const { drawn } = seriesOf(sweep);
  if (!drawn.length) return "";
  return sentences(
    sweep.view === "prompt" ? ofThisPrompt(drawn, sweep) : ofTheQuestions(sweep),
    whoChooses(drawn),
  );
}

/**
 * @param {Line[]} drawn
 * @param {Sweep} sweep
 */
function ofThisPrompt(drawn, sweep) {
  const { fold } = sweep;
  const control = drawn.find(({ rule }) => rule === CONTROL_RULE);
  const evaluation = evaluationsOf(sweep).find((each) => foldEvaluated(each) === fold);
  // The published rules are controls too, so nothing is claimed of them.
  const tested = drawn.filter(
    ({ subject, rule }) =>
      subject === "rule" && rule !== CONTROL_RULE && !fold.publishedRules.has(rule),
  );
  const findings = control ? tested.map((line) => againstChance(line, control, evaluation)) : [];
  return sentences(DRIFT, ...findings, "One prompt is an anecdote.");
}

/**
 * @param {Line} line
 * @param {Line} control
 * @param {Evaluation | undefined} evaluation
 */
function againstChance(line, control, evaluation) {
  const pairs = pairsOf(line, control);
  const wins = pairs.filter(([own, chance]) => own.value < chance.value).length;
  const here = `drifts less than chance at ${wins} of ${count(pairs.length, "compression")}`;
  const general = evaluation ? inGeneral(line, control, evaluation) : "";
  return `On this prompt, folding ${line.words} ${here}${general}.`;
}

/**
 * Says how the same two methods compare on the test questions, by their 95% intervals.
 * @param {Line} line
 * @param {Line} control
 * @param {Evaluation} evaluation
 */
function inGeneral(line, control, evaluation) {
  const means = evaluatedLines(evaluation, "kl");
  const ownMean = means.find((each) => sameMethod(each, line));
  const chanceMean = means.find((each) => sameMethod(each, control));
  if (!ownMean || !chanceMean) return "";

  const pairs = pairsOf(ownMean, chanceMean);
  const better = pairs.filter(([own, chance]) => own.high < chance.low).length;
  const worse = pairs.filter(([own, chance]) => own.low > chance.high).length;
  const outcome =
    better || worse ? `clearly beats chance at ${better} of ${pairs.length}` : "ties with chance";
  return `; over ${evaluation.prompts} test questions, it ${outcome}`;
}

/**
 * Pairs the points of two lines. Every line is tried at the same compressions, in the same order.
 * @param {Line} line
 * @param {Line} control
 */
function pairsOf({ points }, control) {
  return points.slice(0, control.points.length).map((own, i) => [own, control.points[i]]);
}

/** @param {Sweep} sweep */
function ofTheQuestions(sweep) {
  const { view } = sweep;
  const evaluations = evaluationsOf(sweep);
  /** @param {Evaluation} evaluation */
  const sampleOf = ({ prompts }) => {
    const rows = evaluations.flatMap((each) => (each.prompts === prompts ? each.rows : []));
    const right = view === "kept" ? `the ${rightAnswers(rows)} answered rightly of ` : "";
    return `${right}${prompts} questions`;
  };
  const sample = sampleOf(evaluations[0]);
  const exceptions = evaluations
    .filter((each) => sampleOf(each) !== sample)
    .map((each) => `for the ${foldEvaluated(each).name} fold on ${sampleOf(each)}`);
  return sentences(
    view === "kept"
      ? "Of the original answers that are right, those still right when folded."
      : DRIFT,
    `Measured on ${[sample, ...exceptions].join(", and ")},`,
    "each about a passage (English XQuAD).",
    view === "kept" && "A question is left out where either answer can't be judged.",
    "Bars are 95% intervals.",
  );
}

/**
 * Says how many right answers the shares are of. It varies, as each leaves out what wasn't judged.
 * @param {Evaluation["rows"]} rows
 */
function rightAnswers(rows) {
  const counts = rows.map((row) => row.standard_right ?? 0);
  const fewest = Math.min(...counts);
  const most = Math.max(...counts);
  return fewest === most ? `${most}` : `${fewest} to ${most}`;
}

/** @param {Line[]} drawn */
function whoChooses(drawn) {
  const trained = drawn.filter(({ merge }) => merge === "trained");
  const learned = trained.filter(({ rule }) => rule === LEARNED_RULE);
  // A trained merge without a `learned` line is a format 1 adapter's, which has no scorer.
  const lacksScorer = trained.some(
    ({ rule, fold }) => rule === "attention" && !learned.some((line) => line.fold === fold),
  );
  return sentences(
    ...learned.map(({ fold }) => `The ${fold.name} fold's learned rule ${fold.learnedRule}.`),
    lacksScorer &&
      "With this adapter, the attention rule goes mostly by the adapter's estimate of risk.",
    drawn.some(({ merge }) => merge === "drop") && "Dropping leaves tokens out, and merges none.",
  );
}
