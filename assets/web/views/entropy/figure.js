// Bars for each step's change in entropy, above lines for how it spreads attention.

import { axis, baseLayout, tickLabel, ticks } from "../../lib/figure.js";
import { pieceLabel } from "../../lib/pieces.js";
import { range } from "../../lib/range.js";
import { colour } from "../../lib/theme.js";

/** @import { Data, ScatterLine } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Step } from "../../lib/result-types.js" */
/** @import { Pair } from "./pairs.js" */

// Step labels need more room than a heatmap's, so they count on less than the whole axis.
const LABELLED_SHARE = 0.75;
const LEFT_MARGIN_PX = 60;

/**
 * Steps are numbered from 1 along the x axis.
 * @param {Pair[]} pairs
 * @param {number} width
 * @param {boolean} itself whether to draw the standard answer's entropy, and nothing else
 * @returns {Figure | null}
 */
export function entropyFigure(pairs, width, itself) {
  if (!pairs.length) return null;
  const fromTokens = pairs.map((pair) => pair.before);
  const fromGroups = pairs.map((pair) => pair.after);
  /** @param {number} number */
  const label = (number) => tickLabel(pieceLabel(fromTokens, number - 1));
  /** @param {string} text */
  const title = (text) => ({ text, font: { size: 12 } });
  const steps = axis({
    ...ticks(1, pairs.length, LABELLED_SHARE * width - LEFT_MARGIN_PX, label),
    tickangle: -90,
    range: [0.4, pairs.length + 0.6],
  });
  const frame = /** @type {const} */ ({
    height: 400,
    hovermode: "x",
    dragmode: false,
    margin: { l: 64, r: 10, t: 8, b: 84 },
  });
  if (itself) {
    const yaxis = axis({ title: title("Entropy (bits)"), showgrid: true });
    return { data: [entropies(fromTokens)], layout: baseLayout({ ...frame, xaxis: steps, yaxis }) };
  }
  return {
    data: [
      bars(pairs),
      spread("from tokens", fromTokens, { color: colour("soft"), width: 2 }),
      spread("from groups", fromGroups, { color: colour("up"), width: 2, dash: "dot" }),
      candidateMarks(fromTokens),
    ],
    layout: baseLayout({
      ...frame,
      legend: { orientation: "h", x: 0, y: 0.34, yanchor: "bottom" },
      xaxis: { ...steps, anchor: "y2" },
      yaxis: axis({
        title: title("← surer · less sure → (bits)"),
        domain: [0.47, 1],
        showgrid: true,
      }),
      yaxis2: axis({ title: title("attention spread"), domain: [0, 0.33], showgrid: true }),
    }),
  };
}

/**
 * @param {Step[]} steps
 * @returns {Data}
 */
function entropies(steps) {
  return {
    name: "entropy",
    type: "bar",
    x: range(1, steps.length + 1),
    y: steps.map((step) => step.entropy),
    hoverinfo: "none",
    marker: { color: colour("down") },
  };
}

/**
 * @param {Pair[]} pairs
 * @returns {Data}
 */
function bars(pairs) {
  const [up, down] = [colour("up"), colour("down")];
  return {
    name: "entropy_diff",
    type: "bar",
    x: range(1, pairs.length + 1),
    y: pairs.map((pair) => pair.change),
    showlegend: false,
    hoverinfo: "none",
    marker: { color: pairs.map((pair) => (pair.change > 0 ? up : down)) },
  };
}

/**
 * @param {string} name
 * @param {Step[]} steps
 * @param {Partial<ScatterLine>} line
 * @returns {Data}
 */
function spread(name, steps, line) {
  return {
    name,
    x: range(1, steps.length + 1),
    y: steps.map((step) => step.attention_entropy_diff),
    yaxis: "y2",
    hoverinfo: "none",
    mode: steps.length > 1 ? "lines" : "markers",
    line,
  };
}

/**
 * @param {Step[]} steps
 * @returns {Data}
 */
function candidateMarks(steps) {
  const tried = steps.flatMap(({ candidates = [] }, i) =>
    candidates.map((candidate) => ({ ...candidate, number: i + 1 })),
  );
  const symbol = tried.map((candidate) => (candidate.chosen ? "star" : "diamond-open"));
  return {
    name: "candidates (★ won)",
    mode: "markers",
    yaxis: "y2",
    hoverinfo: "text",
    x: tried.map((candidate) => candidate.number),
    y: tried.map((candidate) => candidate.attention_entropy_diff),
    text: tried.map((candidate) => tickLabel(candidate.text)),
    marker: { size: 10, color: colour("down"), symbol },
  };
}
