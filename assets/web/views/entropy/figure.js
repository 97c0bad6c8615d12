// A bar for each token of the answer: how folding changed its entropy, or the entropy itself.

import { LABEL_PX, axis, baseLayout, tickLabel } from "../../lib/figure.js";
import { pieceLabel } from "../../lib/pieces.js";
import { range } from "../../lib/range.js";
import { colour } from "../../lib/theme.js";

/** @import { Annotations, Data, LayoutAxis } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Pair } from "./pairs.js" */

const MARGIN = { l: 44, r: 6, t: 20, b: 50 };
// An axis spans at least this many bits, so that a trifle doesn't fill it.
const [LEAST_ENTROPY, LEAST_CHANGE] = [2, 0.5];
const HEADROOM = 1.05;

/**
 * Steps are numbered from 1 along the x axis.
 * @param {Pair[]} pairs
 * @param {{width: number, height: number}} size
 * @param {boolean} itself
 * @returns {Figure}
 */
export function entropyFigure(pairs, { width, height }, itself) {
  const x = range(1, pairs.length + 1);
  const y = pairs.map(({ before, change }) => (itself ? before.entropy : change));
  const fromGroups = itself ? pairs.map(({ after }) => after.entropy) : [];
  const all = [
    ...y,
    ...fromGroups,
    ...(itself ? [0, LEAST_ENTROPY] : [-LEAST_CHANGE, LEAST_CHANGE]),
  ];
  const [up, down] = [colour("up"), colour("down")];
  /** @type {Data[]} */
  const data = [
    {
      ...{ name: itself ? "original" : "entropy_diff", type: "bar", x, y },
      marker: { color: y.map((bits) => (bits > 0 && !itself ? up : down)) },
    },
    { name: "folded", mode: "markers", x, y: fromGroups, marker: { color: up, size: 7 } },
  ];
  const text = `<span style="color:${up}">▲ less sure</span>  <span style="color:${down}">▼ surer</span>  when folded`;
  /** @type {Partial<Annotations>} */
  const key = {
    text,
    showarrow: false,
    xref: "paper",
    yref: "paper",
    x: 0,
    y: 1,
    xanchor: "left",
    yanchor: "bottom",
  };
  return {
    data,
    layout: baseLayout({
      height,
      margin: MARGIN,
      showlegend: itself,
      hovermode: false,
      dragmode: false,
      xaxis: stepAxis(pairs, y, width),
      yaxis: axis({
        title: { text: itself ? "Bits" : "Change, bits", font: { size: 12 }, standoff: 4 },
        range: [HEADROOM * Math.min(...all), HEADROOM * Math.max(...all)],
        showgrid: true,
      }),
      annotations: itself ? [] : [key],
    }),
  };
}

/**
 * Where not every step has room for its label, the tallest bars get theirs.
 * @param {Pair[]} pairs
 * @param {number[]} heights
 * @param {number} width
 * @returns {Partial<LayoutAxis>}
 */
export function stepAxis(pairs, heights, width) {
  const steps = pairs.map((pair) => pair.before);
  const apart = ((LABEL_PX + 4) * pairs.length) / (width - MARGIN.l - MARGIN.r);
  /** @type {number[]} */
  const labelled = [];
  const tallestFirst = range(0, pairs.length).sort(
    (one, other) => Math.abs(heights[other]) - Math.abs(heights[one]),
  );
  for (const step of tallestFirst) {
    if (labelled.every((other) => Math.abs(other - step) >= apart)) labelled.push(step);
  }
  labelled.sort((one, other) => one - other);
  return axis({
    tickmode: "array",
    tickvals: labelled.map((step) => step + 1),
    ticktext: labelled.map((step) => tickLabel(pieceLabel(steps, step))),
    ticks: "",
    tickangle: -50,
    range: [0.4, pairs.length + 0.6],
  });
}
