// Keeps a Plotly figure drawn: when its data, width or theme changes, and once it comes into view.

import { byId, el } from "./dom.js";
import { pause } from "./pause.js";
import { colour, onThemeChange } from "./theme.js";

/** @import { PlotlyHTMLElement, Shape } from "plotly.js" */
/** @import { Figure } from "./figure.js" */
/** @import { Picture } from "./svg.js" */

/** @typedef {(width: number) => Figure | null} Drawing */

/**
 * @typedef {object} Point in the axes' units
 * @property {number} x
 * @property {number} y
 * @property {number} lowerY on the second y axis, or NaN if there is none
 * @property {boolean} byMouse
 * @property {boolean} pressed
 */

// Changes that come within this time are drawn once.
const GATHERING_MS = 30;
// Past the end of any axis.
export const FAR = 10_000;
const CONFIG = /** @type {const} */ ({
  displayModeBar: false,
  typesetMath: false,
  showTips: false,
  doubleClick: false,
});

/** @type {Promise<unknown>} */
let loading = Promise.resolve();

/**
 * For the live page, which shows the rest meanwhile. A page that stands alone holds Plotly.
 * @param {string} url
 */
export function loadPlotly(url) {
  const script = el("script", { src: url });
  loading = new Promise((resume) => script.addEventListener("load", resume));
  document.head.append(script);
  return loading;
}

/**
 * @param {Figure} figure
 * @param {number} width
 * @returns {Promise<Picture>}
 */
export async function pictureOf(figure, width) {
  await loading;
  const { height } = figure.layout;
  const url = await Plotly.toImage(figure, { format: "svg", width, height });
  const svg = decodeURIComponent(url.slice(url.indexOf(",") + 1));
  const { documentElement: node } = new DOMParser().parseFromString(svg, "image/svg+xml");
  return { node, width, height };
}

/**
 * Returns a box that hides a part of a plot. A side that isn't given reaches across the plot.
 * @param {Partial<Shape>} sides
 * @returns {Partial<Shape>}
 */
export function veil(sides) {
  const across = "x0" in sides ? {} : /** @type {const} */ ({ xref: "x domain", x0: 0, x1: 1 });
  const down = "y0" in sides ? {} : /** @type {const} */ ({ yref: "y domain", y0: 0, y1: 1 });
  return { ...across, ...down, ...sides, fillcolor: colour("card"), line: { width: 0 } };
}

export class Plot {
  #node;
  #listen;
  /** @type {Drawing} */
  #drawing = () => null;
  /** @type {Partial<Shape>[]} */
  #highlights = [];
  #width = 0;
  #queued = false;
  #started = false;
  /** @type {Figure["layout"] | null} */
  #layout = null;

  /**
   * @param {string} name
   * @param {(plot: PlotlyHTMLElement) => void} [listen] adds handlers, after the first drawing
   */
  constructor(name, listen) {
    this.#node = byId(`${name}-plot`);
    this.#listen = listen;
    onThemeChange(() => this.#redraw());
    new ResizeObserver(() => {
      if (this.#node.clientWidth !== this.#width) this.#redraw();
    }).observe(this.#node);
  }

  /** @param {Drawing} drawing gives null while there is nothing to draw */
  draw(drawing) {
    this.#drawing = drawing;
    this.#redraw();
  }

  /** @param {Partial<Shape>[]} boxes */
  highlight(boxes) {
    if (!boxes.length && !this.#highlights.length) return;
    this.#highlights = boxes;
    if (this.#started && this.#width) Plotly.relayout(this.#node, { shapes: this.#shapes() });
  }

  /**
   * Plotly's own hovering misses a finger. The figure's first axes must state their ranges.
   * @param {(point: Point) => void} handle
   */
  onPoint(handle) {
    /** @param {PointerEvent} event */
    const point = ({ clientX, clientY, pointerType, type }) => {
      const area = this.#node.querySelector(".nsewdrag")?.getBoundingClientRect();
      if (!area || !this.#layout) return;
      const [left, right] = this.#layout.xaxis?.range ?? [];
      const x = left + ((right - left) * (clientX - area.left)) / area.width;
      const y = this.#heightAt(clientY, "xy", this.#layout.yaxis?.range);
      const lowerY = this.#heightAt(clientY, "xy2", this.#layout.yaxis2?.range);
      handle({ x, y, lowerY, byMouse: pointerType === "mouse", pressed: type !== "pointermove" });
    };
    // Plotly covers the page while a mouse's button is down, and so hides its release.
    for (const name of /** @type {const} */ (["pointermove", "pointerdown"])) {
      this.#node.addEventListener(name, (event) => {
        if (event.pointerType === "mouse") point(event);
      });
    }
    // A finger that scrolls is cancelled instead.
    this.#node.addEventListener("pointerup", point);
  }

  /** @param {Record<string, () => void>} actions by the name of their key */
  onKeys(actions) {
    this.#node.addEventListener("keydown", (event) => {
      const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
      if (isShortcut || !(event.key in actions)) return;
      event.preventDefault();
      actions[event.key]();
    });
  }

  /**
   * Turns a height on the screen into one on a subplot's y axis.
   * @param {number} clientY
   * @param {string} subplot
   * @param {number[]} range of that axis
   */
  #heightAt(clientY, subplot, [bottom, top] = []) {
    const area = this.#node.querySelector(`.${subplot} > .nsewdrag`)?.getBoundingClientRect();
    return area ? top + ((bottom - top) * (clientY - area.top)) / area.height : NaN;
  }

  /** @returns {Partial<Shape>[]} */
  #shapes() {
    const look = { fillcolor: colour("highlight"), line: { width: 1, color: colour("up") } };
    return this.#highlights.map((box) => ({ type: "rect", ...look, ...box }));
  }

  async #redraw() {
    if (this.#queued) return;
    this.#queued = true;
    await loading;
    await pause(GATHERING_MS);
    this.#queued = false;
    this.#width = this.#node.clientWidth;
    const figure = this.#width ? this.#drawing(this.#width) : null;
    this.#node.classList.toggle("wf-blank", !figure);
    this.#layout = figure?.layout ?? null;
    if (!figure) return;
    const layout = { ...figure.layout, width: this.#width, shapes: this.#shapes() };
    const plot = await Plotly.react(this.#node, figure.data, layout, CONFIG);
    if (!this.#started) this.#listen?.(plot);
    this.#started = true;
  }
}
