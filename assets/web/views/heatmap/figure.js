// The heatmap as a figure. Its axes count tokens, so repeated words never collapse into one row.

import { axis, baseLayout, tickLabel, ticks } from "../../lib/figure.js";
import { pieceLabel } from "../../lib/pieces.js";
import { endsOf } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";
import { MOST_DOTS, dotsOf, gridOf, inView } from "./scene.js";

/** @import { Data, LayoutAxis } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Span } from "../../lib/look.js" */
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
 * Where tokens lie on either axis. A token's cell reaches half a unit to each side of it.
 * @param {Span} span
 */
export function edgesOf([first, last]) {
  return { low: first - 0.5, high: last + 0.5 };
}

/** @param {Group} group */
export function extentOf(group) {
  const { first, last } = endsOf(group);
  return edgesOf([first, last]);
}

/**
 * @param {Scene} scene
 * @param {number} room for either side
 * @returns {Figure}
 */
export function heatmapFigure(scene, room) {
  const { rows, columns } = inView(scene);
  const [x, y] = [edgesOf(columns), edgesOf(rows)];
  const wanted = scene.zoom ? LARGEST_SIDE : SMALLEST_SIDE + SIDE_PER_TOKEN * (rows[1] - rows[0]);
  const side = Math.min(room, LARGEST_SIDE, wanted);
  const axisLength = side - ROOM_FOR_LABELS;
  const cellSize = axisLength / (y.high - y.low);
  /** @param {number} place */
  const label = (place) => tickLabel(pieceLabel(scene.tokens, place));
  /** @type {(span: Span, text: string) => Partial<LayoutAxis>} */
  const tokenAxis = ([first, last], text) =>
    axis({
      ...ticks(first, last, axisLength, label),
      title: { text, standoff: 4 },
      zeroline: false,
      fixedrange: false,
    });
  return {
    data: [cells(scene), ...outlines(scene, cellSize), dots(scene, cellSize)],
    layout: baseLayout({
      height: side,
      showlegend: false,
      hovermode: false,
      // A finger that drags wants to scroll past.
      dragmode: scene.zoomable && !matchMedia("(any-pointer: coarse)").matches && "zoom",
      xaxis: {
        ...tokenAxis(columns, "…looks at this token"),
        range: [x.low, x.high],
        tickangle: -90,
      },
      yaxis: { ...tokenAxis(rows, "This token…"), range: [y.high, y.low] },
    }),
  };
}

/**
 * @param {Scene} scene
 * @returns {Data & {x0: number, y0: number, dx: number, dy: number}}
 */
function cells(scene) {
  const { weights, block, top, left } = gridOf(scene);
  const { rows, columns } = inView(scene);
  /** @type {(span: Span, start: number) => number[]} */
  const cellsOf = (span, start) => span.map((place) => Math.floor((place - start) / block));
  const [firstRow, lastRow] = cellsOf(rows, top);
  const [firstColumn, lastColumn] = cellsOf(columns, left);
  const z = weights
    .slice(firstRow, lastRow + 1)
    .map((row) => row.slice(firstColumn, lastColumn + 1));
  const rowTops = z.map((row) => Math.max(...row.map((weight) => weight ?? 0)));
  const middle = (block - 1) / 2;
  return {
    type: "heatmap",
    z,
    x0: left + firstColumn * block + middle,
    y0: top + firstRow * block + middle,
    dx: block,
    dy: block,
    zmin: 0,
    zmax: Math.max(LEAST_TOP_WEIGHT, ...rowTops),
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
  const { rows, columns } = inView(scene);
  const [first, last] = [Math.min(rows[0], columns[0]), Math.max(rows[1], columns[1])];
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
  return { name, mode: "lines", line, x, y };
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
    marker: { size, color: "#fff", line: { color: "#000", width: 1 } },
  };
}
