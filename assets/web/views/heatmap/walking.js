// Reading and zooming the heatmap, alike by mouse, finger and keyboard.

import { onClick } from "../../lib/dom.js";
import { dotsOf, gridOf, holds, inView, sceneOf, wholeOf } from "./scene.js";

/** @import { PlotlyHTMLElement } from "plotly.js" */
/** @import { Span, Zoom } from "../../lib/look.js" */
/** @import { Plot } from "../../lib/plot.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

const FEWEST_TOKENS_IN_ZOOM = 8;
const ZOOM_FACTOR = 4;

/**
 * @param {Store} store
 * @param {Plot} plot
 */
export function mountWalking(store, plot) {
  plot.onPoint(({ x, y, lowerY, byMouse }) => {
    const scene = sceneOf(store.state);
    const index = Math.round(lowerY);
    if (scene.answerSteps?.[index]) {
      store.set({ pointedStep: { lane: scene.answerLane, index }, pointedCell: null });
      return;
    }
    // A bar below the cells stands for its pair's own cell.
    const isOnBar = scene.scores !== undefined && y > inView(scene).rows[1] + 0.5;
    const column = isOnBar && !scene.drops ? Math.floor(x) : Math.round(x);
    const row = isOnBar ? column + 1 : Math.round(y);
    if (!holds(inView(scene), row, column)) return;
    store.set({ pointedCell: { row, column, marked: !byMouse || isOnBar }, pointedGroup: null });
  });
  const zoomIn = () => store.set(zoomedIn(store.state));
  const zoomOut = () => {
    if (sceneOf(store.state).zoomable) store.set({ zoom: null });
  };
  /** @type {(down: number, right: number) => () => void} */
  const walk = (down, right) => () =>
    store.set({ ...walked(store.state, down, right), pointedGroup: null });
  plot.onKeys({
    ArrowUp: walk(-1, 0),
    ArrowDown: walk(1, 0),
    ArrowLeft: walk(0, -1),
    ArrowRight: walk(0, 1),
    "+": zoomIn,
    "-": zoomOut,
  });
  onClick("zoom", zoomIn);
  onClick("unzoom", zoomOut);
}

/**
 * A box dragged with the mouse becomes a zoom on whole tokens.
 * @param {Store} store
 * @param {PlotlyHTMLElement} drawn
 */
export function followDragging(store, drawn) {
  drawn.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
    const { xaxis, yaxis } = drawn.layout;
    if (!xaxis.range || !yaxis.range) return;
    const whole = wholeOf(sceneOf(store.state)).rows;
    /** @type {(ends: number[]) => Span} */
    const tokensOf = (ends) => [
      within(whole, Math.round(Math.min(...ends))),
      within(whole, Math.round(Math.max(...ends))),
    ];
    const zoom = { rows: tokensOf(yaxis.range), columns: tokensOf(xaxis.range) };
    store.set({ zoom, pointedCell: null });
  });
}

/** @param {Zoom} area */
export function canZoomIn({ rows, columns }) {
  return Math.max(lengthOf(rows), lengthOf(columns)) > FEWEST_TOKENS_IN_ZOOM;
}

/** @param {Span} span */
function lengthOf([first, last]) {
  return last - first + 1;
}

/**
 * @param {Span} span
 * @param {number} place
 */
function within([first, last], place) {
  return Math.max(first, Math.min(last, place));
}

/**
 * @param {Span} whole
 * @param {number} centre
 * @param {number} wanted tokens
 * @returns {Span}
 */
function around(whole, centre, wanted) {
  const length = Math.min(wanted, lengthOf(whole));
  const first = within([whole[0], whole[1] - length + 1], centre - Math.floor(length / 2));
  return [first, first + length - 1];
}

/**
 * On the cell that was last read, or else on the strongest relation.
 * @param {State} state
 * @returns {Partial<State>}
 */
function zoomedIn(state) {
  const scene = sceneOf(state);
  const [area, whole] = [inView(scene), wholeOf(scene).rows];
  if (!scene.zoomable || !canZoomIn(area)) return {};
  const [strongest] = dotsOf(scene);
  const row = state.pointedCell?.row ?? strongest?.source ?? area.rows[0];
  const column = state.pointedCell?.column ?? strongest?.target ?? area.columns[0];
  const longest = Math.max(lengthOf(area.rows), lengthOf(area.columns));
  const length = Math.max(FEWEST_TOKENS_IN_ZOOM, Math.ceil(longest / ZOOM_FACTOR));
  return {
    zoom: { rows: around(whole, row, length), columns: around(whole, column, length) },
    pointedCell: { row, column, marked: true },
    pointedGroup: null,
  };
}

/**
 * One cell on. A zoom follows the walker over its edge.
 * @param {State} state
 * @param {number} down
 * @param {number} right
 * @returns {Partial<State>}
 */
function walked(state, down, right) {
  const scene = sceneOf(state);
  const [area, whole] = [inView(scene), wholeOf(scene).rows];
  const from = state.pointedCell;
  if (!from) return { pointedCell: { row: area.rows[0], column: area.columns[0], marked: true } };
  const { block } = gridOf(scene);
  const row = within(whole, from.row + down * block);
  const column = within(whole, from.column + right * block);
  const pointedCell = { row, column, marked: true };
  if (holds(area, row, column)) return { pointedCell };
  if (!scene.zoomable) return {};
  const rows = around(whole, row, lengthOf(area.rows));
  return { pointedCell, zoom: { rows, columns: around(whole, column, lengthOf(area.columns)) } };
}
