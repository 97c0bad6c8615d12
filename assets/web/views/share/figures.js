// Each figure of a state as an SVG or PNG file, with its title and its key.

import { el } from "../../lib/dom.js";
import { headName, layerOnShow } from "../../lib/heads.js";
import { pictureOf } from "../../lib/plot.js";
import { hasGroupsPerHead, isFinished, methodName, modelName } from "../../lib/result.js";
import { inset, slide, stacked } from "../../lib/svg.js";
import { expectedLine } from "../../lib/verdicts.js";
import { sentences } from "../../lib/wording.js";
import { answersKey } from "../answers/answers.js";
import { colourKey } from "../answers/colouring.js";
import { answersPicture } from "../answers/figure.js";
import { SPREAD_KEY, spreadFigure } from "../branches/figure.js";
import { cacheFigure, sums } from "../cache/figure.js";
import { readingTimes } from "../cache/ledger.js";
import { entropyKey } from "../entropy/entropy.js";
import { entropyFigure } from "../entropy/figure.js";
import { pairsOf } from "../entropy/pairs.js";
import { groupsKey, groupsTitle } from "../groups/captions.js";
import { groupName } from "../groups/chips.js";
import { groupsPicture } from "../groups/figure.js";
import { GLOW_KEY, glowOf, greenTints, placesOnShow, tintedPicture } from "../groups/glow.js";
import { gridOf, headsFigure } from "../heads/figure.js";
import { headsKey } from "../heads/heads.js";
import { heatmapKey } from "../heatmap/captions.js";
import { heatmapFigure } from "../heatmap/figure.js";
import { dotsOf, sceneOf } from "../heatmap/scene.js";
import { attentionFigure } from "../inside/figure.js";
import { attended, insideOnShow } from "../inside/inside.js";
import { pinsFigure } from "../pins/figure.js";
import { described } from "../pins/labels.js";
import { pinsKey } from "../pins/pins.js";
import { headline } from "../status/headline.js";
import { sweepKey } from "../sweep/captions.js";
import { sweepFigure } from "../sweep/figure.js";
import { seriesOf, sweepOf } from "../sweep/series.js";
import { cardPicture, questionPicture } from "./card.js";

/** @import { Figure } from "../../lib/figure.js" */
/** @import { Finished } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Picture } from "../../lib/svg.js" */

/** @typedef {[title: string, body: Picture | Figure | null, key: string]} Slide */
/** @typedef {(state: State) => (() => Slide) | null} Maker gives null if there is no such figure */
/** @typedef {(typeof FORMATS)[number]} Format */

export const FORMATS = /** @type {const} */ (["png", "svg"]);
const [WIDTH, HEIGHT] = [960, 400];
const CARD_WIDTH = 840;
const HEATMAP = { width: WIDTH, height: 660 };
// These name their own models and folds.
const OF_SEVERAL_RUNS = ["sweep", "pins"];
const PNG_SCALE = 2;
// Browsers refuse a canvas that is much larger.
const LONGEST_PNG_SIDE = 16_000;

/**
 * @param {(result: Finished, state: State) => Slide} make
 * @returns {Maker}
 */
function ofAnswers(make) {
  return (state) => {
    const { result } = state.shown;
    return isFinished(result) ? () => make(result, state) : null;
  };
}

/** @type {Record<string, Maker>} */
export const FIGURES = {
  card: ofAnswers((result) => [headline(result), cardPicture(result, CARD_WIDTH), ""]),
  groups: (state) => () => [groupsTitle(state), groupsPicture(state, WIDTH), groupsKey(state)],
  kept: ({ shown: { result }, templateInGroups }) => {
    const { cache } = result;
    if (!cache) return null;
    return () => {
      const glow = glowOf(result, cache);
      const places = placesOnShow(result, templateInGroups);
      const picture = tintedPicture(result, places, greenTints(glow), WIDTH);
      return ["What the heads hold on to", picture, GLOW_KEY];
    };
  },
  heads: (state) => {
    const [{ result }, chosen] = [state.shown, layerOnShow(state)];
    const grid = gridOf(result, true);
    const title = hasGroupsPerHead(result) ? "How much each head kept" : "Every head's attention";
    const key = sentences(headsKey(result), chosen.head !== null && `Framed: ${headName(chosen)}.`);
    return grid && (() => [title, headsFigure(result, grid, chosen, WIDTH), key]);
  },
  inside: (state) => {
    const { groups, tokens, standard } = state.shown.result;
    const inside = insideOnShow(state);
    if (!inside) return null;
    const title = `The answer's attention on ${groupName(groups[inside.group], tokens)}`;
    return () => [title, attentionFigure(inside, standard?.steps ?? [], WIDTH), attended(inside)];
  },
  heatmap: (state) => () => {
    const scene = sceneOf(state);
    const key = heatmapKey(scene, dotsOf(scene));
    const title = scene.answerAttention ? null : scene.chosenBy;
    return [title ?? "Where each token looks", heatmapFigure(scene, HEATMAP), key];
  },
  answers: ofAnswers((result, { tokenColours }) => [
    headline(result),
    stacked([questionPicture(result, WIDTH), answersPicture(result, tokenColours, WIDTH)]),
    sentences(expectedLine(result), answersKey(result), colourKey(result, tokenColours)),
  ]),
  entropy: ofAnswers((result, { entropyItself }) => [
    entropyItself ? "How unsure the model is" : "How folding changed the model's certainty",
    entropyFigure(pairsOf(result), { width: WIDTH, height: HEIGHT }, entropyItself),
    entropyKey(result, entropyItself),
  ]),
  cache: ofAnswers((result) => {
    const reading = readingTimes(result).map(([name, value]) => `${name}: ${value}.`);
    const key = sentences(...sums(result), ...reading);
    return ["The KV cache, original and folded", cacheFigure(result), key];
  }),
  sweep: (state) => {
    const sweep = sweepOf(state);
    if (!seriesOf(sweep).drawn.length) return null;
    return () => ["How far can it be folded?", sweepFigure(sweep), sweepKey(sweep)];
  },
  spread: ofAnswers((result) => ["Spread of attention", spreadFigure(result, WIDTH), SPREAD_KEY]),
  pins: ({ pins, baseline }) => {
    const names = () => pins.map((pin, i) => `${i + 1}: ${described(pin, pins, baseline.labels)}.`);
    if (!pins.length) return null;
    return () => ["Pinned runs", pinsFigure(pins), sentences(...names(), pinsKey(pins))];
  },
};

/**
 * @param {State} state
 * @param {string} name
 */
export async function drawFigure(state, name) {
  const [title, body, key] = FIGURES[name](state)?.() ?? ["", null, ""];
  if (!body) throw new Error(`This result has no ${name} figure.`);
  const { result } = state.shown;
  const picture = "node" in body ? body : inset(await pictureOf(body, WIDTH));
  const source = OF_SEVERAL_RUNS.includes(name)
    ? "Wordfold"
    : `Wordfold · ${modelName(result.model)} · ${methodName(result)}`;
  return slide(title, picture, [key, source].filter(Boolean));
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
