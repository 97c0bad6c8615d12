// The attention heatmap and its tools.

import { byId, byIdAs, el, onClick, say } from "../../lib/dom.js";
import { Plot } from "../../lib/plot.js";
import { range } from "../../lib/range.js";
import { percent } from "../../lib/wording.js";
import { caption, cellLine } from "./captions.js";
import { extentOf, heatmapFigure } from "./figure.js";
import { sceneOf } from "./scene.js";

/** @import { PlotlyHTMLElement, Shape } from "plotly.js" */
/** @import { Group } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

// A saved file may claim any number of layers or heads.
const LONGEST_MENU = 512;
const ALL_HEADS = "";

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountHeatmap(store, can) {
  const plot = new Plot("heatmap", (drawn) => followPointer(store, drawn));
  const slider = byIdAs("dots", HTMLInputElement);
  const hideTemplate = byIdAs("hide-template", HTMLInputElement);

  slider.addEventListener("input", () => store.set({ dotsAbove: slider.valueAsNumber }));
  slider.addEventListener("change", () => can.settleThreshold?.(slider.valueAsNumber));
  hideTemplate.addEventListener("input", () => {
    store.set({ templateInHeatmap: !hideTemplate.checked });
  });
  onClick("unzoom", () => store.set({ zoom: null }));
  mountLayerMenus(store, can);

  store.watch(sceneOf, (scene) => {
    slider.valueAsNumber = scene.threshold;
    hideTemplate.checked = !scene.withTemplate;
    byId("unzoom").hidden = !scene.zoom;
    say("dots-value", percent(scene.threshold));
    say("heatmap-says", caption(scene));
    plot.draw((width) => heatmapFigure(scene, width));
  });
  store.watch(
    (state) => ({ line: cellLine(state) }),
    ({ line }) => say("cell", line),
  );
  store.watch(
    ({ shown, pointedGroup }) => ({
      group: pointedGroup === null ? null : shown.result.groups[pointedGroup],
    }),
    ({ group }) => plot.highlight(group ? rowAndColumn(group) : []),
  );
}

/**
 * @param {Store} store
 * @param {Abilities} can
 */
function mountLayerMenus(store, can) {
  const layerMenu = byIdAs("layer", HTMLSelectElement);
  const headMenu = byIdAs("head", HTMLSelectElement);
  for (const menu of [layerMenu, headMenu]) {
    menu.addEventListener("change", () => {
      const head = headMenu.value === ALL_HEADS ? null : Number(headMenu.value);
      can.chooseLayer?.({ layer: Number(layerMenu.value), head });
    });
  }
  store.watch(
    ({ shown }) => ({ layers: shown.result.model.layers, heads: shown.result.model.heads }),
    ({ layers, heads }) => {
      layerMenu.replaceChildren(...numberedOptions(layers || 1));
      headMenu.replaceChildren(
        el("option", { value: ALL_HEADS }, "all"),
        ...numberedOptions(heads),
      );
    },
  );
  store.watch(
    // Another model refills the menus, and so needs the choice put back.
    ({ shown, work, layerAttention }) => ({
      model: shown.result.model,
      chosen: work.attention?.wanted ?? layerAttention,
    }),
    ({ chosen }) => {
      layerMenu.value = String(chosen?.layer ?? 0);
      headMenu.value = String(chosen?.head ?? ALL_HEADS);
    },
  );
}

/** @param {number | undefined} total */
function numberedOptions(total) {
  const numbers = range(0, Math.min(Number(total) || 0, LONGEST_MENU));
  return numbers.map((number) => el("option", {}, String(number)));
}

/**
 * @param {Store} store
 * @param {PlotlyHTMLElement} drawn
 */
function followPointer(store, drawn) {
  drawn.on("plotly_hover", ({ points: [point] }) => {
    if (!("z" in point)) return;
    store.set({ pointedCell: { x: Number(point.x), y: Number(point.y), weight: Number(point.z) } });
  });
  drawn.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
    const { xaxis, yaxis } = drawn.layout;
    if (!xaxis.range || !yaxis.range) return;
    store.set({ zoom: { x: lowToHigh(xaxis.range), y: lowToHigh(yaxis.range) } });
  });
}

/**
 * @param {number[]} ends
 * @returns {[number, number]}
 */
function lowToHigh(ends) {
  return [Math.min(...ends), Math.max(...ends)];
}

/**
 * @param {Group} group
 * @returns {Partial<Shape>[]}
 */
function rowAndColumn(group) {
  const { low, high } = extentOf(group);
  return [
    { xref: "paper", x0: 0, x1: 1, y0: low, y1: high },
    { yref: "paper", y0: 0, y1: 1, x0: low, x1: high },
  ];
}
