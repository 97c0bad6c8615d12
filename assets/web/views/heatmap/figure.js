// The heatmap as a figure. Its axes count tokens, so repeated words never collapse into one row.

import { axis, baseLayout, tickLabel, ticks } from "../../lib/figure.js";
import { endsOf } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";
import { MOST_DOTS, dotsOf, spanOf } from "./scene.js";

/** @import { Data, LayoutAxis } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Group } from "../../lib/result-types.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {{x: number[], y: number[]}} Path */

// In pixels.
const SMALLEST_SIDE = 260;
const LARGEST_SIDE = 640;
const SIDE_PER_TOKEN = 36;
const ROOM_FOR_LABELS = 120;
const SMALLEST_DOT = 3;
const LARGEST_DOT = 9;
const SMALLEST_CELL_WITH_BORDERS = 6;
const SMALLEST_CELL_WITH_THICK_SQUARES = 3;
// The colour scale reaches at least this far, so that an empty map stays pale.
const LEAST_TOP_WEIGHT = 0.01;

/**
 * Where a group lies on either axis. A token's cell reaches half a unit to each side of it.
 * @param {Group} group
 */
export function extentOf(group) {
  const { first, last } = endsOf(group);
  return { low: first - 0.5, high: last + 0.5 };
}

/**
 * @param {Scene} scene
 * @param {number} width
 * @returns {Figure}
 */
export function heatmapFigure(scene, width) {
  const { first, last } = spanOf(scene);
  const whole = [first - 0.5, last + 0.5];
  const { x, y } = scene.zoom ?? { x: whole, y: whole };
  const side = Math.min(width, LARGEST_SIDE, SMALLEST_SIDE + SIDE_PER_TOKEN * (last - first));
  const axisLength = side - ROOM_FOR_LABELS;
  const cellSize = axisLength / (y[1] - y[0]);
  /** @param {number} place */
  const label = (place) => tickLabel(scene.tokens[place]?.text ?? "");
  /** @type {(range: number[], text: string) => Partial<LayoutAxis>} */
  const tokenAxis = ([low, high], text) =>
    axis({
      ...ticks(Math.ceil(low), Math.floor(high), axisLength, label),
      title: { text, standoff: 4 },
      zeroline: false,
      fixedrange: false,
    });
  return {
    data: [cells(scene), ...outlines(scene, cellSize), dots(scene, cellSize)],
    layout: baseLayout({
      height: side,
      showlegend: false,
      xaxis: { ...tokenAxis(x, "…looks at this token"), range: [x[0], x[1]], tickangle: -90 },
      yaxis: { ...tokenAxis(y, "This token…"), range: [y[1], y[0]] },
    }),
  };
}

/**
 * @param {Scene} scene
 * @returns {Data & {x0: number, y0: number, dx: number, dy: number}}
 */
function cells(scene) {
  const { weights, block } = scene.map;
  const { first, last } = spanOf(scene);
  const [from, to] = [Math.floor(first / block), Math.floor(last / block) + 1];
  const z = weights.slice(from, to).map((row) => row.slice(from, to));
  const rowTops = z.map((row) => Math.max(...row.map((weight) => weight ?? 0)));
  const firstCentre = from * block + (block - 1) / 2;
  return {
    type: "heatmap",
    z,
    x0: firstCentre,
    y0: firstCentre,
    dx: block,
    dy: block,
    zmin: 0,
    zmax: Math.max(LEAST_TOP_WEIGHT, ...rowTops),
    hoverinfo: "none",
    hoverongaps: false,
    colorscale: [
      [0, colour("heat-0")],
      [0.15, colour("heat-1")],
      [1, colour("heat-2")],
    ],
    colorbar: { thickness: 8, len: 0.5, y: 0.75, xpad: 2, tickformat: ".0%", outlinewidth: 0 },
  };
}

/**
 * A thin line between all groups where there is room, and a square around each folded one.
 * @param {Scene} scene
 * @param {number} cellSize
 */
function outlines(scene, cellSize) {
  const { first, last } = spanOf(scene);
  const extents = scene.groups.map(extentOf).filter(({ low, high }) => high > first && low < last);
  const across = [first - 0.5, last + 0.5];
  const bordered = cellSize < SMALLEST_CELL_WITH_BORDERS ? [] : extents;
  const borders = bordered.flatMap(({ low }) => [
    { x: [low, low], y: across },
    { x: across, y: [low, low] },
  ]);
  const squares = extents
    .filter(({ low, high }) => high - low > 1)
    .map(({ low, high }) => ({ x: [low, high, high, low, low], y: [low, low, high, high, low] }));
  const thickness = cellSize < SMALLEST_CELL_WITH_THICK_SQUARES ? 1 : 2;
  return [
    lines("borders", borders, { color: colour("card"), width: 1 }),
    lines("groups", squares, { color: colour("up"), width: thickness }),
  ];
}

/**
 * Many paths as one trace: Plotly lifts its pen at a null.
 * @param {string} name
 * @param {Path[]} paths
 * @param {{color: string, width: number}} line
 * @returns {Data}
 */
function lines(name, paths, line) {
  const x = paths.flatMap((path) => [...path.x, null]);
  const y = paths.flatMap((path) => [...path.y, null]);
  return { name, mode: "lines", hoverinfo: "skip", line, x, y };
}

/**
 * @param {Scene} scene
 * @param {number} cellSize
 * @returns {Data}
 */
function dots(scene, cellSize) {
  const strongest = dotsOf(scene).slice(0, MOST_DOTS);
  const size = Math.max(SMALLEST_DOT, Math.min(LARGEST_DOT, cellSize / 2));
  return {
    name: "relations",
    mode: "markers",
    x: strongest.map((relation) => relation.target),
    y: strongest.map((relation) => relation.source),
    hoverinfo: "skip",
    marker: { size, color: "#fff", line: { color: "#000", width: 1 } },
  };
}
