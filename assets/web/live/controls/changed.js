// Every setting that is out of sight and not at its default, each as a button that resets it.

import { button, byId } from "../../lib/dom.js";
import { ignoredByModel } from "../../lib/request.js";
import { shorten } from "../../lib/wording.js";
import { editUndoably } from "../edits.js";

/** @import { SettingValue, Settings } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

const LONGEST_VALUE = 24;
const ON_SHOW = ["document", "fold", "compression", "expected"]; // the last, as the answers' marks
const UNLISTED = new Map([
  ["groups", "Hand-made groups"],
  ["unfold", "Mended cache"],
]);

/**
 * @param {Store} store
 */
export function mountChanged(store) {
  store.watch(
    ({ request, baseline }) => ({ settings: request.settings, model: request.model, baseline }),
    ({ baseline }) => {
      const resets = resetsFor(store.state.request, baseline);
      const buttons = Object.entries(resets).map(([name, usual]) => {
        const text = UNLISTED.get(name) ?? described(name, store.state);
        const reset = () => editUndoably(store, "reset", { [name]: usual });
        return button(text, reset, { "aria-label": `Reset ${text}`, title: "Reset" });
      });
      if (buttons.length > 1) {
        buttons.push(button("Reset all", () => editUndoably(store, "reset", resets)));
      }
      byId("changed").replaceChildren(...buttons);
    },
  );
}

/**
 * The default of each setting that is not at it. An empty box stands for the default.
 * @param {State["request"]} request
 * @param {State["baseline"]} baseline
 * @returns {Settings}
 */
function resetsFor(request, baseline) {
  const { fixed, usual } = baseline;
  const idle = [...ON_SHOW, ...Object.keys(fixed), ...ignoredByModel(request, baseline)];
  const differing = Object.entries(usual).filter(
    ([name, value]) => !idle.includes(name) && (request.settings[name] ?? value) !== value,
  );
  return Object.fromEntries(differing);
}

/**
 * @param {string} name
 * @param {State} state
 */
function described(name, { request, baseline }) {
  return `${baseline.labels[name]}: ${inWords(request.settings[name])}`;
}

/** @param {SettingValue | undefined} value */
function inWords(value) {
  if (typeof value === "boolean") return value ? "on" : "off";
  return shorten([value].flat().join(", "), LONGEST_VALUE) || "the model's own";
}
