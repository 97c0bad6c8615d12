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
import { attentionFigure } from "../inside/figure.js";
import { insideOnShow } from "../inside/inside.js";
import { pinsFigure } from "../pins/figure.js";
import { sweepFigure } from "../sweep/figure.js";
import { seriesOf, sweepOf } from "../sweep/series.js";
import { explanationOnShow, tintsOf } from "../why/blame.js";

/** @import { Figure } from "../../lib/figure.js" */
/** @import { State } from "../../lib/state.js" */

/** @typedef {(typeof FIGURES)[number]} FigureName */
/** @typedef {(typeof FORMATS)[number]} Format */

export const FIGURES = /** @type {const} */ ([
  "groups",
  "inside",
  "heatmap",
  "entropy",
  "sweep",
  "pins",
]);
export const FORMATS = /** @type {const} */ (["svg", "png"]);
const WIDTH = 900;
const WIDTH_OF_A_STEP = 18; // a long answer's figure grows, so that every step keeps its label
const PNG_SCALE = 2;
// Browsers refuse a canvas that is much larger.
const LONGEST_PNG_SIDE = 16_000;

/** @type {Record<Exclude<FigureName, "groups">, (state: State, width: number) => Figure | null>} */
const PLOTS = {
  inside: (state, width) => {
    const inside = insideOnShow(state);
    return inside && attentionFigure(inside, state.shown.result.standard?.steps ?? [], width);
  },
  heatmap: (state, width) => heatmapFigure(sceneOf(state), width),
  entropy: (state, width) => entropyFigure(pairsOf(state.shown.result), width, state.entropyItself),
  pins: ({ pins }) => pinsFigure(pins),
  sweep: (state) => sweepFigure(seriesOf(sweepOf(state))),
};

/**
 * @param {State} state
 * @param {FigureName} name
 */
export function hasFigure(state, name) {
  if (name === "entropy") return isFinished(state.shown.result);
  if (name === "sweep") return Boolean(sweepOnShow(state)?.points.length);
  if (name === "inside") return insideOnShow(state) !== null;
  if (name === "pins") return state.pins.length > 0;
  return true;
}

/**
 * @param {State} state
 * @param {FigureName} name
 */
export async function drawFigure(state, name) {
  const { result } = state.shown;
  const explanation = explanationOnShow(state);
  if (name === "groups")
    return groupsSvg(result, WIDTH, explanation && tintsOf(explanation.groups));
  const steps = name === "entropy" ? pairsOf(result).length : 0;
  const width = Math.max(WIDTH, steps * WIDTH_OF_A_STEP);
  const figure = PLOTS[name](state, width);
  if (!figure) throw new Error(`This result has no ${name} figure.`);
  return figureAsSvg(figure, width);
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
  const scale = Math.min(PNG_SCALE, LONGEST_PNG_SIDE / Math.max(image.width, image.height));
  const canvas = el("canvas", { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  const [, base64] = canvas.toDataURL().split(",");
  return Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}
