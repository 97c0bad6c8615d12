// What the Plotly figures have in common.

import { byId } from "./dom.js";
import { range } from "./range.js";
import { colour } from "./theme.js";
import { spelled } from "./whitespace.js";
import { shorten } from "./wording.js";

/** @import { Data, Layout, LayoutAxis } from "plotly.js" */

/** @typedef {{data: Data[], layout: Partial<Layout> & {height: number}}} Figure */

const LONGEST_TICK_LABEL = 15;
// The smallest that can be read from the back of a room.
export const LABEL_PX = 12;
// For the controls above the views, a card's title and the lines around its chart.
const [ROOM_AROUND_CHART_EM, ROOM_IN_THE_LESSON_EM] = [24.7, 9];
const LOWEST_CHART_PX = 340;

/**
 * Plotly reads tags and entities in labels, and an SVG can't hold every character.
 * @param {string} text
 */
export function plotText(text) {
  return spelled(text, { spaces: false })
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
}

/** The height of the tallest chart that the first screen holds. */
export function tallestChart() {
  const em = parseFloat(getComputedStyle(byId("grid")).fontSize);
  const room = byId("grid").dataset.lesson ? ROOM_IN_THE_LESSON_EM : ROOM_AROUND_CHART_EM;
  return Math.max(LOWEST_CHART_PX, innerHeight - room * em);
}

/** @param {string} text a token's */
export function tickLabel(text) {
  return plotText(shorten(spelled(text), LONGEST_TICK_LABEL)) || "◦";
}

/**
 * @param {Partial<LayoutAxis>} more
 * @returns {Partial<LayoutAxis>}
 */
export function axis(more) {
  return {
    gridcolor: colour("line"),
    zerolinecolor: colour("soft"),
    showgrid: false,
    fixedrange: true,
    automargin: true,
    ...more,
  };
}

/**
 * @param {Figure["layout"]} more
 * @returns {Figure["layout"]}
 */
export function baseLayout(more) {
  return {
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: "system-ui, sans-serif", size: LABEL_PX, color: colour("ink") },
    margin: { l: 50, r: 10, t: 8, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    ...more,
  };
}

/**
 * As many labels as fit: all of them if there is room, or else evenly spaced ones.
 * @param {number} first
 * @param {number} last
 * @param {number} pixels the axis's length
 * @param {(value: number) => string} labelAt
 * @returns {Partial<LayoutAxis>}
 */
export function ticks(first, last, pixels, labelAt) {
  const every = Math.max(1, Math.ceil(((last - first + 1) * LABEL_PX) / pixels));
  const tickvals = range(first, last + 1).filter((value) => (value - first) % every === 0);
  const ticktext = tickvals.map(labelAt);
  return { tickmode: "array", tickvals, ticktext, ticks: "" };
}
