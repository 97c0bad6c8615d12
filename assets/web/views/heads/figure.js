// The map of layers and heads.

import { axis, baseLayout } from "../../lib/figure.js";
import { coarseMaps } from "../../lib/heads.js";
import { range } from "../../lib/range.js";
import { coveredCount } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";

/** @import { Data } from "plotly.js" */
/** @import { Figure } from "../../lib/figure.js" */
/** @import { FoldedCache, LayerChoice, Overview, Result } from "../../lib/result-types.js" */

/** @typedef {{layers: number, heads: number, layersAcross: boolean}} Grid */

export const AXIS_PX = 34;
const MARGIN = { l: 38, r: 2, t: 2, b: AXIS_PX };
const ROOM_FOR_THE_KEY_PX = 64;
const LARGEST_CELL_PX = 44;
// Enough for a fingertip.
const TALLEST_SHARE_PX = 26;

/**
 * Layers run across, unless that would leave too little room for pictures, or for a finger.
 * @param {Result} result
 * @param {boolean} isWide
 * @returns {Grid | null}
 */
export function gridOf({ cache, overview }, isWide) {
  const byLayer = cache?.groups ?? overview?.maps;
  if (!byLayer) return null;
  const layersAcross = isWide || (cache !== undefined && !matchMedia("(pointer: coarse)").matches);
  return { layers: byLayer.length, heads: byLayer[0].length, layersAcross };
}

/**
 * @param {Grid} grid
 * @param {LayerChoice} choice
 */
export function cellOf({ layersAcross }, { layer, head }) {
  if (head === null) return null;
  return layersAcross ? { x: layer, y: head } : { x: head, y: layer };
}

/**
 * @param {Result} result
 * @param {Grid} grid
 * @param {LayerChoice} chosen
 * @param {number} width
 * @returns {Figure}
 */
export function headsFigure(result, grid, chosen, width) {
  const { cache, overview, tokens } = result;
  const sides = [
    { text: "Layer", count: grid.layers },
    { text: "Head", count: grid.heads },
  ];
  const [across, down] = grid.layersAcross ? sides : sides.toReversed();
  const margin = { ...MARGIN, r: cache ? ROOM_FOR_THE_KEY_PX : MARGIN.r };
  const cell = Math.min(LARGEST_CELL_PX, (width - margin.l - margin.r) / across.count);
  const rowHeight = cache ? Math.min(cell, TALLEST_SHARE_PX) : cell;
  /** @param {typeof across} side */
  const numbered = ({ text, count }) => ({
    title: { text, standoff: 2, font: { size: 12 } },
    dtick: Math.ceil(count / 8),
    zeroline: false,
    ticks: /** @type {const} */ (""),
    automargin: false,
  });
  const cells = cache ? [shares(cache, grid, coveredCount(result))] : [];
  if (!cache && overview) cells.push(pictures(overview, grid, tokens.length));
  const at = cellOf(grid, chosen);
  /** @type {Data} */
  const frame = {
    mode: "lines",
    line: { color: colour("up"), width: 3 },
    x: at ? [-0.5, 0.5, 0.5, -0.5, -0.5].map((step) => at.x + step) : [],
    y: at ? [-0.5, -0.5, 0.5, 0.5, -0.5].map((step) => at.y + step) : [],
  };
  return {
    data: [...cells, frame],
    layout: baseLayout({
      height: Math.max(rowHeight * down.count, cache ? 64 : 0) + margin.t + margin.b,
      margin: grid.layersAcross ? margin : { ...margin, t: margin.b, b: margin.t },
      showlegend: false,
      hovermode: false,
      dragmode: false,
      xaxis: axis({
        ...numbered(across),
        range: [-0.5, across.count - 0.5],
        side: grid.layersAcross ? "bottom" : "top",
      }),
      yaxis: axis({ ...numbered(down), range: [down.count - 0.5, -0.5] }),
    }),
  };
}

/**
 * @param {FoldedCache} cache
 * @param {Grid} grid
 * @param {number} covered how many tokens its groups hold
 * @returns {Data}
 */
function shares({ groups }, { layersAcross }, covered) {
  const byLayer = groups.map((heads) => heads.map((sizes) => sizes.length / covered));
  return {
    type: "heatmap",
    z: layersAcross ? byLayer[0].map((_, head) => byLayer.map((heads) => heads[head])) : byLayer,
    zmin: 0,
    zmax: 1,
    xgap: 1,
    ygap: 1,
    colorscale: [
      [0, colour("well")],
      [0.5, colour("kept")],
      [1, colour("edge-2")],
    ],
    colorbar: {
      thickness: 6,
      xpad: 2,
      ypad: 6,
      tickvals: [0, 1],
      ticktext: ["none", "all kept"],
      outlinewidth: 0,
    },
  };
}

/**
 * All heads' maps as one heatmap. Each is on its own scale, so that a faint pattern shows too.
 * @param {Overview} overview
 * @param {Grid} grid
 * @param {number} tokens
 * @returns {Data & {x0: number, y0: number, dx: number, dy: number}}
 */
function pictures(overview, { layers, heads, layersAcross }, tokens) {
  const maps = coarseMaps(overview, tokens);
  const side = maps[0][0].weights.length;
  const [columns, rows] = layersAcross ? [layers, heads] : [heads, layers];
  const z = range(0, rows).flatMap((y) => {
    const scaled = range(0, columns).map((x) => {
      const { weights = [] } = (layersAcross ? maps[x]?.[y] : maps[y]?.[x]) ?? {};
      const top = Math.max(0.01, ...weights.flat().map(Number));
      return weights.map((row) => row.map((weight) => weight && weight / top));
    });
    return range(0, side + 1).map((row) =>
      scaled.flatMap((map) => range(0, side + 1).map((column) => map[row]?.[column] ?? null)),
    );
  });
  const step = 1 / (side + 1);
  return {
    type: "heatmap",
    z,
    ...{ x0: step - 0.5, y0: step - 0.5, dx: step, dy: step },
    showscale: false,
    colorscale: [
      [0, colour("heat-0")],
      [0.4, colour("heat-1")],
      [1, colour("heat-2")],
    ],
  };
}
