// The heatmap as a figure. Its axes count tokens, so repeated words never collapse into one row.

import { LABEL_PX, axis, baseLayout, tickLabel, ticks } from "../../lib/figure.js";
import { pieceLabel } from "../../lib/pieces.js";
import { range } from "../../lib/range.js";
import { endsOf } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";
import { exactPercent, shorten } from "../../lib/wording.js";
import { answerRowsOf } from "./answer-rows.js";
import { MOST_DOTS, dotsOf, gridOf, inView } from "./scene.js";
import { stripOf } from "./strip.js";

/** @import { Data, LayoutAxis } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { Span } from "../../lib/look.js" */
/** @import { Group } from "../../lib/result-types.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {{x: number[], y: number[]}} Path */

// In pixels.
const ROOM_FOR_LABELS = 64;
const [STRIP, TITLE_LINE] = [58, 17];
const SHARE_OF_THE_ANSWER = 0.42;
const SMALLEST_DOT = 3;
const LARGEST_DOT = 9;
const SMALLEST_CELL_WITH_BORDERS = 6;
const SMALLEST_CELL_WITH_THICK_SQUARES = 3;
const LONGEST_LABEL = 7;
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
 * @param {{width: number, height: number}} room
 * @returns {Figure}
 */
export function heatmapFigure(scene, room) {
  const { rows, columns } = inView(scene);
  const [x, y] = [edgesOf(columns), edgesOf(rows)];
  const across = room.width - 2 * ROOM_FOR_LABELS;
  // Below the cells stand either an answer's rows or the scores that chose the groups.
  const rowsHeight = SHARE_OF_THE_ANSWER * (room.height - ROOM_FOR_LABELS);
  const answerRows = answerRowsOf(scene, rowsHeight);
  const strip = answerRows ?? stripOf(scene, across);
  const stripHeight = answerRows ? rowsHeight : STRIP;
  const withTitle = strip ? stripHeight + (answerRows ? 1 : 2) * TITLE_LINE + 4 : 0;
  const below = ROOM_FOR_LABELS + withTitle;
  const down = Math.min(room.height - below, room.width - ROOM_FOR_LABELS);
  const cellSize = Math.min(across, down) / (y.high - y.low);
  /** @param {number} place */
  const label = (place) => {
    const text = pieceLabel(scene.tokens, place);
    return tickLabel(scene.tokens[place].role === "memory" ? text : shorten(text, LONGEST_LABEL));
  };
  /** @type {(span: Span, length: number) => Partial<LayoutAxis>} */
  const tokenAxis = ([first, last], length) =>
    axis({ ...ticks(first, last, length, label), zeroline: false, fixedrange: false });
  const stripTop = stripHeight / (down + withTitle);
  // The future's half is blank, and so has room for the key.
  const inBlank = gridOf(scene).masked && !scene.zoom;
  return {
    data: [
      cells(scene),
      ...blankFuture(scene),
      ...outlines(scene, cellSize),
      ...endOfFold(scene),
      ...(answerRows ? [] : choosingCells(scene, cellSize)),
      ...(strip?.data ?? []),
      dots(scene, cellSize),
    ],
    layout: baseLayout({
      height: down + below,
      margin: { l: 40, r: 4, t: 4, b: 30 },
      showlegend: true,
      legend: {
        ...(inBlank
          ? { x: 1, xanchor: "right", y: 1, yanchor: "top" }
          : { orientation: "h", x: 0, y: 1, yanchor: "bottom" }),
        bgcolor: "rgba(0,0,0,0)",
        itemclick: false,
        itemdoubleclick: false,
      },
      barmode: "overlay",
      hovermode: false,
      // A finger that drags wants to scroll past.
      dragmode: scene.zoomable && !matchMedia("(any-pointer: coarse)").matches && "zoom",
      xaxis: {
        ...tokenAxis(columns, across),
        range: [x.low, x.high],
        tickangle: -90,
        anchor: strip ? "y2" : "y",
      },
      yaxis: {
        ...tokenAxis(rows, down),
        range: [y.high, y.low],
        domain: [withTitle / (down + withTitle), 1],
      },
      ...(strip && {
        yaxis2: { ...strip.axis, domain: [0, stripTop] },
        annotations: [
          {
            ...{ text: strip.title, align: "left", showarrow: false, borderpad: 0 },
            ...{ x: 1, y: stripTop, xref: "paper", yref: "paper" },
            ...{ xanchor: "right", xshift: ROOM_FOR_LABELS / 2, yanchor: "bottom" },
          },
        ],
      }),
    }),
  };
}

/**
 * A block on the diagonal reaches into the future, which is covered again token by token.
 * @param {Scene} scene
 * @returns {Data[]}
 */
function blankFuture(scene) {
  const { masked, block } = gridOf(scene);
  if (!masked || block === 1) return [];
  const { rows, columns } = inView(scene);
  const stairs = range(rows[0], rows[1] + 1);
  const right = Math.max(columns[1], rows[1]) + 0.5;
  const x = [...stairs.flatMap((row) => [row + 0.5, row + 0.5]), right, right];
  const y = [...stairs.flatMap((row) => [row - 0.5, row + 0.5]), rows[1] + 0.5, rows[0] - 0.5];
  const look = { fillcolor: colour("card"), showlegend: false };
  return [{ name: "the future", mode: "none", fill: "toself", x, y, ...look }];
}

/**
 * Draws a line above the rows of the tokens that came after the fold, if there are any.
 * @param {Scene} scene
 * @returns {Data[]}
 */
function endOfFold(scene) {
  const { tokens, covered } = scene;
  if (covered === tokens.length) return [];
  const { low, high } = edgesOf(inView(scene).columns);
  const line = { x: [low, high], y: [covered - 0.5, covered - 0.5] };
  return [lines("question starts", [line], { color: colour("ink"), width: 1 })];
}

/**
 * Marks the attention that went into the choice, where that is the attention on show.
 * @param {Scene} scene
 * @param {number} cellSize
 * @returns {Data[]}
 */
function choosingCells(scene, cellSize) {
  const { choice, groups, covered, isTheChoosers } = scene;
  if (!choice?.cells || !isTheChoosers) return [];
  const name = "chose the groups";
  if (choice.cells === "window") {
    const { low, high } = edgesOf([covered - (choice.window ?? 0), covered - 1]);
    const left = inView(scene).columns[0] - 0.5;
    const frame = { x: [left, high, high, left, left], y: [low, low, high, high, low] };
    return [lines(name, [frame], { color: colour("edge-3"), width: 3 })];
  }
  const joined = new Set(groups.flatMap((group) => group.tokens.slice(1)));
  const marked =
    choice.cells === "previous"
      ? [...joined].map((source) => ({ source, target: source - 1 }))
      : dotsOf({ ...scene, threshold: choice.cutoff ?? 1 }).filter(({ source }) =>
          joined.has(source),
        );
  const size = Math.max(LARGEST_DOT, Math.min(2 * LARGEST_DOT, cellSize));
  return [
    {
      name,
      mode: "markers",
      x: marked.map(({ target }) => target),
      y: marked.map(({ source }) => source),
      marker: { size, symbol: "diamond", color: colour("up"), line: { color: "#fff", width: 1 } },
    },
  ];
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
  const zmax = Math.max(LEAST_TOP_WEIGHT, ...rowTops);
  const all = z.flat().filter((weight) => weight !== null);
  // A sharp head has a few strong cells, beside which its pattern would be too pale.
  const mean = all.reduce((sum, weight) => sum + weight, 0) / Math.max(1, all.length);
  const halfway = Math.max(0.02, Math.min(0.3, (2 * mean) / zmax));
  const middle = (block - 1) / 2;
  return {
    type: "heatmap",
    z,
    x0: left + firstColumn * block + middle,
    y0: top + firstRow * block + middle,
    dx: block,
    dy: block,
    zmin: 0,
    zmax,
    colorscale: [
      [0, colour("heat-0")],
      [halfway, colour("heat-1")],
      [1, colour("heat-2")],
    ],
    colorbar: {
      title: { text: "Attention", side: "right", font: { size: LABEL_PX } },
      thickness: 6,
      len: 0.4,
      y: 0.8,
      xpad: 2,
      nticks: 3,
      tickformat: ".0%",
      outlinewidth: 0,
    },
  };
}

/**
 * A thin line between all groups where there is room, and an outline around each folded one.
 * Neither enters the blank half, where the key stands.
 * @param {Scene} scene
 * @param {number} cellSize
 */
function outlines(scene, cellSize) {
  const { rows, columns } = inView(scene);
  const [first, last] = [Math.min(rows[0], columns[0]), Math.max(rows[1], columns[1])];
  const extents = scene.groups.map(extentOf).filter(({ low, high }) => high > first && low < last);
  const { masked } = gridOf(scene);
  const [start, end] = [first - 0.5, last + 0.5];
  const bordered = cellSize < SMALLEST_CELL_WITH_BORDERS ? [] : extents;
  const borders = bordered.flatMap(({ low }) => [
    { x: [low, low], y: [masked ? low : start, end] },
    { x: [start, masked ? low : end], y: [low, low] },
  ]);
  const squares = extents
    .filter(({ low, high }) => high - low > 1)
    .map(({ low, high }) => {
      const [topRight, rightTop] = masked ? [low + 1, high - 1] : [high, low];
      return { x: [low, topRight, high, high, low, low], y: [low, low, rightTop, high, high, low] };
    });
  const thickness = cellSize < SMALLEST_CELL_WITH_THICK_SQUARES ? 1 : 2;
  return [
    { ...lines("borders", borders, { color: colour("card"), width: 1 }), showlegend: false },
    lines("a group", squares, { color: colour("up"), width: thickness }),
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
    name: `above ${exactPercent(scene.threshold)}`,
    mode: "markers",
    x: strongest.map((relation) => relation.target),
    y: strongest.map((relation) => relation.source),
    marker: { size, color: "#fff", line: { color: "#000", width: 1 } },
  };
}
