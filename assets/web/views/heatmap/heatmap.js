// The attention heatmap and its tools.

import { stepOnShow } from "../../lib/attended.js";
import { button, byId, byIdAs, el, say } from "../../lib/dom.js";
import { tallestChart } from "../../lib/figure.js";
import { groupsOnShow, layerOnShow } from "../../lib/heads.js";
import { FAR, Plot, veil } from "../../lib/plot.js";
import { range } from "../../lib/range.js";
import { hasGroupsPerHead, surroundings } from "../../lib/result.js";
import { exactPercent } from "../../lib/wording.js";
import { chooseLayer } from "../heads/heads.js";
import { momentOf } from "../replay/frames.js";
import { cellLine, heatmapKey, strongest } from "./captions.js";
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
  const showScores = byIdAs("show-scores", HTMLInputElement);

  showScores.addEventListener("input", () => store.set({ scoresInHeatmap: showScores.checked }));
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
    say(
      "hides",
      `Hide ${besides && !scene.reachesTemplate ? "the chat template and " : ""}the first token`,
    );
    byId("zoom").hidden = !canZoomIn(inView(scene));
    byId("unzoom").hidden = !scene.zoom;
    say("dots-value", exactPercent(scene.threshold));
    say("heatmap-says", heatmapKey(scene, dots));
    say("chosen-by", scene.answerAttention ? "" : (scene.chosenBy ?? ""));
    const rows = strongest(scene, dots).map(({ row, column, text }) =>
      button(text, () => {
        store.set({ pointedCell: { row, column, marked: true }, pointedGroup: null });
        byId("heatmap-plot").focus();
      }),
    );
    byId("strongest").hidden = !rows.length;
    byId("strongest-list").replaceChildren(...rows);
    plot.draw((width) => heatmapFigure(scene, { width, height: tallestChart() }));
  });
  store.watch(
    ({ shown, scoresInHeatmap }) => ({ attention: shown.result.answer_attention, scoresInHeatmap }),
    ({ attention, scoresInHeatmap }) => {
      byId("scores-switch").hidden = !attention;
      showScores.checked = scoresInHeatmap;
    },
  );
  store.watch(
    (state) => ({ line: cellLine(state) }),
    ({ line }) => say("cell", line),
  );
  store.watch(
    (state) => ({
      group: state.pointedGroup === null ? null : groupsOnShow(state)[state.pointedGroup],
      cell: state.pointedCell?.marked ? state.pointedCell : null,
      hasRows: sceneOf(state).answerAttention !== undefined,
      step: stepOnShow(state)?.index,
      read: momentOf(state)?.read,
      written: momentOf(state)?.written,
    }),
    ({ group, cell, hasRows, step, read, written }) => {
      const marks = [];
      if (read !== undefined) marks.push(veil({ y0: read - 0.5, y1: FAR }));
      if (hasRows && written !== undefined) {
        marks.push(veil({ yref: "y2", y0: written - 0.5, y1: FAR }));
      }
      if (hasRows && step !== undefined) marks.push(rowOfTheAnswer(step));
      if (group) marks.push(...cross(extentOf(group), extentOf(group)));
      else if (cell) {
        marks.push(...cross(edgesOf([cell.row, cell.row]), edgesOf([cell.column, cell.column])));
      }
      plot.highlight(marks);
    },
  );
}

/**
 * @param {number} step
 * @returns {Partial<Shape>}
 */
function rowOfTheAnswer(step) {
  const across = /** @type {const} */ ({ xref: "paper", x0: 0, x1: 1 });
  return { ...across, yref: "y2", y0: step - 0.7, y1: step + 0.7, fillcolor: "transparent" };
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
      chooseLayer(store, { layer: Number(layerMenu.value), head });
    });
  }
  store.watch(
    ({ shown: { result } }) => ({
      layers: result.cache?.groups.length ?? result.model.layers,
      heads: result.cache?.groups[0].length ?? result.model.heads,
      isPerHead: hasGroupsPerHead(result),
    }),
    ({ layers, heads, isPerHead }) => {
      const all = isPerHead ? [] : [el("option", { value: ALL_HEADS }, "all")];
      say("head-kind", isPerHead ? "Key-value head" : "Query head");
      byId("layer-menus").hidden = !can.run && !isPerHead;
      layerMenu.replaceChildren(...numberedOptions(layers || 1));
      headMenu.replaceChildren(...all, ...numberedOptions(heads));
    },
  );
  store.watch(
    // Another model refills the menus, and so needs the choice put back.
    (state) => ({ model: state.shown.result.model, ...layerOnShow(state) }),
    ({ layer, head }) => {
      layerMenu.value = String(layer);
      headMenu.value = String(head ?? ALL_HEADS);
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
