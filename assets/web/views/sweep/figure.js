// Drift, or right answers kept, against the saving: a line for each way to fold.

import { axis, baseLayout, plotText } from "../../lib/figure.js";
import { colour } from "../../lib/theme.js";
import { times } from "../../lib/wording.js";
import { CONTROL_RULE, LEARNED_RULE } from "./lines.js";
import { isOfWholePrompt, seriesOf } from "./series.js";

/** @import { Dash, Data, MarkerSymbol } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Line } from "./lines.js" */
/** @import { Sweep } from "./series.js" */

/** @typedef {{hue: string, symbol: MarkerSymbol, dash: Dash}} Look */

/** @type {Map<string, Look>} */
const RULE_LOOKS = new Map([
  [LEARNED_RULE, { hue: "down", symbol: "circle", dash: "solid" }],
  ["attention", { hue: "edge-2", symbol: "diamond", dash: "dashdot" }],
  [CONTROL_RULE, { hue: "up", symbol: "square", dash: "dash" }],
  ["ada-snapkv", { hue: "edge-2", symbol: "triangle-up", dash: "longdashdot" }],
]);
/** @type {Look} */
const DROP_LOOK = { hue: "ink", symbol: "x", dash: "longdash" };
/**
 * A fold's other lines take these in turn.
 * @type {Look[]}
 */
const OTHER_LOOKS = [
  { hue: "edge-3", symbol: "cross", dash: "dot" },
  { hue: "edge-1", symbol: "star", dash: "dashdot" },
  { hue: "soft", symbol: "triangle-down", dash: "dot" },
];
const TICKS = [1, 1.25, 1.5, 2, 3, 4, 6, 8, 12, 16];

/**
 * @param {Sweep} sweep
 * @returns {Figure | null}
 */
export function sweepFigure(sweep) {
  const { drawn } = seriesOf(sweep);
  if (!drawn.length) return null;
  const isOwn = sweep.view === "prompt";
  const isKept = sweep.view === "kept";
  const isWhole = !isOwn || isOfWholePrompt(sweep.points ?? []);
  const xs = drawn.flatMap(({ points }) => points.map(({ x }) => x));
  const isWide = Math.max(...xs) > 3 * Math.min(...xs);
  return {
    data: drawn.map((line) => traceOf(line, lookOf(line, drawn), isOwn)),
    layout: baseLayout({
      height: 400,
      showlegend: true,
      dragmode: false,
      xaxis: axis({
        title: { text: isWhole ? "The whole prompt's cache is smaller by" : "Tokens per group" },
        ticksuffix: isWide ? "" : "×",
        hoverformat: ".2f",
        ...(isWide && { type: "log", tickvals: TICKS, ticktext: TICKS.map(times) }),
      }),
      yaxis: axis({
        title: { text: isKept ? "Right answers kept" : "Drift (KL, bits)" },
        rangemode: "tozero",
        showgrid: true,
        ...(isKept ? { tickformat: ".0%", range: [0, 1.03] } : { hoverformat: ".3f" }),
      }),
    }),
  };
}

/**
 * @param {Line} line
 * @param {Line[]} drawn
 */
function lookOf(line, drawn) {
  const others = drawn.filter((each) => each.fold === line.fold && !fixedLook(each));
  return fixedLook(line) ?? OTHER_LOOKS[others.indexOf(line) % OTHER_LOOKS.length];
}

/** @param {Line} line */
function fixedLook({ subject, rule }) {
  if (subject === "drop") return DROP_LOOK;
  return subject === "rule" ? RULE_LOOKS.get(rule) : undefined;
}

/**
 * The evaluations show every fold, so there the colour and the name tell the fold.
 * @param {Line} line
 * @param {Look} look
 * @param {boolean} isOwn
 * @returns {Data}
 */
function traceOf({ fold, words, points }, look, isOwn) {
  const color = colour(isOwn ? look.hue : fold.hue);
  return {
    name: plotText(isOwn ? words : `${fold.name}, ${words}`),
    x: points.map(({ x }) => x),
    y: points.map(({ value }) => value),
    mode: "lines+markers",
    marker: { color, size: 9, symbol: look.symbol },
    line: { dash: look.dash },
    error_y: {
      visible: !isOwn,
      type: "data",
      array: points.map(({ value, high }) => high - value),
      arrayminus: points.map(({ value, low }) => value - low),
      color,
      thickness: 1,
    },
  };
}
