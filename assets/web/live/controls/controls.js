// Gradio's controls as one more view of the request: they edit it, and are filled from it.

import { withWorkThatFits } from "../../lib/aside.js";
import { edited } from "../../lib/changes.js";
import { followingFold } from "../../lib/folds.js";
import { editedUndoably, retyped } from "../../lib/history.js";
import { equal } from "../../lib/likeness.js";
import { withSettings } from "../../lib/request.js";
import { followingThinking } from "../../lib/thinking.js";
import { otherFoldOpened, outOfExample } from "../../teach/recorded.js";
import { fillField, readField } from "./fields.js";

/** @import { Request } from "../../lib/request.js" */
/** @import { SettingValue, Settings } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../../teach/recorded.js" */
/** @import { Setup } from "../setup.js" */

const CHANGE_THE_TOKENS = ["prompt", "raw"];
const REPLACE_HAND_GROUPS = ["rule", "compression", "picker"];

export class Controls {
  #store;
  #recorded;
  /**
   * What the controls were last known to hold. Only a change from this is the visitor's edit.
   * @type {Settings}
   */
  #held;

  /**
   * @param {Store} store
   * @param {Setup} setup
   * @param {Recorded} recorded
   */
  constructor(store, setup, recorded) {
    this.#store = store;
    this.#recorded = recorded;
    this.#held = setup.controls;
    // What was typed while the page loaded counts, unless it would replace a draft.
    const hasDraft = Object.keys(this.#changesIn(this.#valuesOf(store.state.request))).length > 0;
    if (hasDraft) this.#held = this.#onPage();
    else this.read();
    // A slider's number box follows it only once Gradio has handled the event.
    document.addEventListener("input", () => setTimeout(() => this.read()));
    store.watch(
      ({ request }) => ({ request }),
      ({ request }) => this.#fill(request),
    );
  }

  read() {
    const values = this.#onPage();
    const changes = this.#changesIn(values);
    this.#held = values;
    if (!Object.keys(changes).length) return;
    this.#store.set(withControls(this.#store.state, changes, this.#recorded));
  }

  /**
   * Only what differs is filled in, so that typing elsewhere is not undone.
   * @param {Request} request
   */
  #fill(request) {
    for (const [name, value] of Object.entries(this.#changesIn(this.#valuesOf(request)))) {
      fillField(name, value);
      this.#held = { ...this.#held, [name]: readField(name) };
    }
  }

  /**
   * Each fold has a slider of its own. The hidden one rests at its default.
   * @param {Request} request
   * @returns {Settings}
   */
  #valuesOf({ prompt, settings, model }) {
    const { usual, whenCache } = this.#store.state.baseline;
    const expected = [settings.expected ?? ""].flat().join("\n");
    const sliders =
      settings.fold === "cache"
        ? { compression: usual.compression, cache_compression: settings.compression }
        : { cache_compression: whenCache.compression };
    return { ...settings, ...sliders, expected, prompt, picker: model };
  }

  /** @returns {Settings} */
  #onPage() {
    return Object.fromEntries(Object.keys(this.#held).map((name) => [name, readField(name)]));
  }

  /**
   * @param {Settings} values
   * @returns {Settings}
   */
  #changesIn(values) {
    const changed = Object.keys(this.#held).filter(
      (name) => !equal(asInABox(values[name]), asInABox(this.#held[name])),
    );
    return Object.fromEntries(changed.map((name) => [name, values[name]]));
  }
}

/**
 * A text box turns every line ending into \n, which is not the visitor's doing.
 * @param {SettingValue | undefined} value
 */
function asInABox(value) {
  return typeof value === "string" ? value.replace(/\r\n?/g, "\n") : value;
}

/**
 * @param {State} before
 * @param {Settings} changes by control
 * @param {Recorded} recorded
 * @returns {State}
 */
export function withControls(before, changes, recorded) {
  /** @param {string[]} names */
  const touches = (names) => names.some((name) => name in changes);
  const isFlip = touches(["fold"]) && Object.keys(changes).length === 1;
  const recording = isFlip && otherFoldOpened(before, recorded);
  if (recording) return recording;
  const own = outOfExample(before, withChanges(before.request, changes), recorded);
  const { request: edit, otherFold } = followingFold(before, own);
  const { request: suited, ...notes } = followingThinking(before, edit);
  const { request, aside } = withWorkThatFits(before, suited);
  const state = { ...before, ...notes, otherFold, aside };
  if (touches(CHANGE_THE_TOKENS)) return retyped(state, request);
  if (!before.request.settings.groups || !touches(REPLACE_HAND_GROUPS))
    return edited(state, request);
  return editedUndoably(state, "drop", withSettings(request, { groups: null }));
}

/**
 * @param {Request} request
 * @param {Settings} changes by control, so the prompt and the model may be among them
 * @returns {Request}
 */
function withChanges(request, changes) {
  const { prompt = request.prompt, picker = request.model, cache_compression, ...rest } = changes;
  const settings = { ...request.settings, ...rest };
  if (cache_compression !== undefined) settings.compression = Number(cache_compression);
  // Several references have a line each. Any other text is one, however many lines it has.
  const { expected } = changes;
  if (Array.isArray(request.settings.expected) && typeof expected === "string") {
    settings.expected = expected && expected.split("\n");
  }
  return { ...request, prompt: String(prompt), model: String(picker), settings };
}
