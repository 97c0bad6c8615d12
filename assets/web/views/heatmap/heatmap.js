// The attention heatmap and its tools.

import { byId, byIdAs, el, say } from "../../lib/dom.js";
import { tallestChart } from "../../lib/figure.js";
import { Plot } from "../../lib/plot.js";
import { range } from "../../lib/range.js";
import { surroundings } from "../../lib/result.js";
import { exactPercent } from "../../lib/wording.js";
import { caption, cellLine, strongestLines } from "./captions.js";
import { edgesOf, extentOf, heatmapFigure } from "./figure.js";
import { dotsOf, inView, sceneOf } from "./scene.js";
import { canZoomIn, followDragging, mountWalking } from "./walking.js";

/** @import { Shape } from "plotly.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/** @typedef {{low: number, high: number}} Extent */

// A saved file may claim any number of layers or heads.
const LONGEST_MENU = 512;
const ALL_HEADS = "";

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountHeatmap(store, can) {
  const plot = new Plot("heatmap", (drawn) => followDragging(store, drawn));
  const slider = byIdAs("dots", HTMLInputElement);
  const hideTemplate = byIdAs("hide-template", HTMLInputElement);

  slider.addEventListener("input", () => store.set({ dotsAbove: slider.valueAsNumber }));
  slider.addEventListener("change", () => can.settleThreshold?.());
  hideTemplate.addEventListener("input", () => {
    store.set({ templateInHeatmap: !hideTemplate.checked, zoom: null, pointedCell: null });
  });
  mountLayerMenus(store, can);
  mountWalking(store, plot);

  store.watch(sceneOf, (scene) => {
    const dots = dotsOf(scene);
    slider.valueAsNumber = scene.threshold;
    const besides = surroundings(scene.tokens);
    hideTemplate.checked = !scene.withTemplate;
    byId("sink-switch").hidden = besides === "memory";
    say("hides", `Hide ${besides ? "the template and " : ""}the first-token sink`);
    byId("zoom").hidden = !canZoomIn(inView(scene));
    byId("unzoom").hidden = !scene.zoom;
    say("dots-value", exactPercent(scene.threshold));
    say("heatmap-says", caption(scene, dots));
    const strongest = strongestLines(scene, dots).map((line) => el("li", {}, line));
    byId("strongest").hidden = !strongest.length;
    byId("strongest-list").replaceChildren(...strongest);
    plot.draw((width) => heatmapFigure(scene, Math.min(width, tallestChart())));
  });
  store.watch(
    (state) => ({ line: cellLine(state) }),
    ({ line }) => say("cell", line),
  );
  store.watch(
    ({ shown, pointedGroup, pointedCell }) => ({
      group: pointedGroup === null ? null : shown.result.groups[pointedGroup],
      cell: pointedCell?.marked ? pointedCell : null,
    }),
    ({ group, cell }) => {
      if (group) return plot.highlight(cross(extentOf(group), extentOf(group)));
      if (!cell) return plot.highlight([]);
      plot.highlight(cross(edgesOf([cell.row, cell.row]), edgesOf([cell.column, cell.column])));
    },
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
    ({ shown, layer }) => ({ model: shown.result.model, chosen: layer }),
    ({ chosen }) => {
      layerMenu.value = String(chosen.layer);
      headMenu.value = String(chosen.head ?? ALL_HEADS);
    },
  );
}

/** @param {number | undefined} total */
function numberedOptions(total) {
  const numbers = range(0, Math.min(Number(total) || 0, LONGEST_MENU));
  return numbers.map((number) => el("option", {}, String(number)));
}

/**
 * @param {Extent} rows
 * @param {Extent} columns
 * @returns {Partial<Shape>[]}
 */
function cross(rows, columns) {
  return [
    { xref: "paper", x0: 0, x1: 1, y0: rows.low, y1: rows.high },
    { yref: "paper", y0: 0, y1: 1, x0: columns.low, x1: columns.high },
  ];
}
