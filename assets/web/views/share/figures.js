// Each figure of a state as an SVG or PNG file.

import { sweepOnShow } from "../../lib/derived.js";
import { el } from "../../lib/dom.js";
import { figureAsSvg } from "../../lib/plot.js";
import { isFinished } from "../../lib/result.js";
import { entropyFigure } from "../entropy/figure.js";
import { pairsOf } from "../entropy/pairs.js";
import { groupsSvg } from "../groups/figure.js";
import { heatmapFigure } from "../heatmap/figure.js";
import { sceneOf } from "../heatmap/scene.js";
import { sweepFigure } from "../sweep/figure.js";
import { seriesOf, sweepOf } from "../sweep/series.js";

/** @import { Figure } from "../../lib/figure.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {(typeof FIGURES)[number]} FigureName */
/** @typedef {(typeof FORMATS)[number]} Format */

export const FIGURES = /** @type {const} */ (["groups", "heatmap", "entropy", "sweep"]);
export const FORMATS = /** @type {const} */ (["svg", "png"]);
const WIDTH = 900;
const PNG_SCALE = 2;
// Browsers refuse a canvas that is much taller.
const TALLEST_PNG = 16_000;

/** @type {Record<Exclude<FigureName, "groups">, (state: State) => Figure | null>} */
const PLOTS = {
  heatmap: (state) => heatmapFigure(sceneOf(state), WIDTH),
  entropy: (state) => entropyFigure(pairsOf(state.shown.result), WIDTH, state.entropyItself),
  sweep: (state) => sweepFigure(seriesOf(sweepOf(state))),
};

/**
 * @param {State} state
 * @param {FigureName} name
 */
export function hasFigure(state, name) {
  if (name === "entropy") return isFinished(state.shown.result);
  if (name === "sweep") return Boolean(sweepOnShow(state)?.points.length);
  return true;
}

/**
 * @param {State} state
 * @param {FigureName} name
 */
export async function drawFigure(state, name) {
  if (name === "groups") return groupsSvg(state.shown.result, WIDTH);
  const figure = PLOTS[name](state);
  if (!figure) throw new Error(`This result has no ${name} figure.`);
  return figureAsSvg(figure, WIDTH);
}

/**
 * @param {string} svg
 * @param {Format} format
 */
export async function encodeFigure(svg, format) {
  return format === "png" ? svgToPng(svg) : new TextEncoder().encode(svg);
}

/** @param {string} svg */
async function svgToPng(svg) {
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await new Promise((resolve, reject) => {
    image.addEventListener("load", resolve);
    image.addEventListener("error", reject);
  });
  const scale = Math.min(PNG_SCALE, TALLEST_PNG / image.height);
  const canvas = el("canvas", { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  const [, base64] = canvas.toDataURL().split(",");
  return Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}
