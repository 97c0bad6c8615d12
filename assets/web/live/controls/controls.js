// Gradio's controls as one more view of the request: they edit it, and are filled from it.

import { withWorkThatFits } from "../../lib/aside.js";
import { edited } from "../../lib/changes.js";
import { foldOf } from "../../lib/folds.js";
import { editedUndoably, retyped } from "../../lib/history.js";
import { equal } from "../../lib/likeness.js";
import { withSettings } from "../../lib/request.js";
import { followingFold } from "../../lib/switching.js";
import { followingThinking } from "../../lib/thinking.js";
import { outOfExample } from "../../teach/recorded.js";
import { fillField, readField } from "./fields.js";

/** @import { Baseline, Request } from "../../lib/request.js" */
/** @import { SettingValue, Settings } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../../teach/recorded.js" */
/** @import { Setup } from "../setup.js" */

const CHANGE_THE_TOKENS = ["prompt", "document", "raw"];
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
    this.#held = readFields(setup.controls);
    // A slider's number box follows it only once Gradio has handled the event.
    document.addEventListener("input", () => setTimeout(() => this.read()));
    store.watch(
      ({ request }) => ({ request }),
      ({ request }) => this.#fill(request),
    );
  }

  read() {
    const values = readFields(Object.keys(this.#held));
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
   * Returns what each control should hold. Another fold's slider is hidden, and at its default.
   * @param {Request} request
   * @returns {Settings}
   */
  #valuesOf(request) {
    const { prompt, settings, model } = request;
    const expected = [settings.expected ?? ""].flat().join("\n");
    /** @type {Settings} */
    const values = { ...settings, expected, prompt, picker: model };
    const { folds } = this.#store.state.baseline;
    for (const [name, { slider, compression }] of Object.entries(folds)) {
      values[slider] = name === foldOf(request).name ? settings.compression : compression;
    }
    return values;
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
 * @param {string[]} names
 * @returns {Settings}
 */
function readFields(names) {
  return Object.fromEntries(names.map((name) => [name, readField(name)]));
}

/**
 * A text box turns every line ending into \n, which is not the visitor's doing.
 * @param {SettingValue | undefined} value
 */
function asInABox(value) {
  return typeof value === "string" ? value.replace(/\r\n?/g, "\n") : value;
}

/**
 * Returns the state after the visitor has used some controls.
 * @param {State} before
 * @param {Settings} byControl the new values
 * @param {Recorded} recorded
 * @returns {State}
 */
export function withControls(before, byControl, recorded) {
  const changes = withOneCompression(byControl, before.baseline);
  /** @param {string[]} names */
  const touches = (names) => names.some((name) => name in changes);

  const own = outOfExample(before, withChanges(before.request, changes), recorded);
  const { request: edit, foldsLeft } = followingFold(before, own);
  const { request: suited, ...notes } = followingThinking(before, edit);
  const { request, aside } = withWorkThatFits(before, suited);
  const state = { ...before, ...notes, foldsLeft, aside };
  if (touches(CHANGE_THE_TOKENS)) return retyped(state, request);
  const dropsHandGroups = before.request.settings.groups && touches(REPLACE_HAND_GROUPS);
  if (!dropsHandGroups) return edited(state, request);
  return editedUndoably(state, "drop", withSettings(request, { groups: null }));
}

/**
 * Turns a change of any fold's slider into one of the setting `compression`.
 * @param {Settings} byControl
 * @param {Baseline} baseline
 * @returns {Settings}
 */
function withOneCompression(byControl, { folds }) {
  const sliders = Object.values(folds).map(({ slider }) => slider);
  const renamed = Object.entries(byControl).map(([name, value]) => [
    sliders.includes(name) ? "compression" : name,
    value,
  ]);
  return Object.fromEntries(renamed);
}

/**
 * @param {Request} request
 * @param {Settings} changes which may be of the prompt and the model too
 * @returns {Request}
 */
function withChanges(request, changes) {
  const { prompt = request.prompt, picker = request.model, ...rest } = changes;
  const settings = { ...request.settings, ...rest };
  // Several references have a line each. Any other text is one, however many lines it has.
  const { expected } = changes;
  if (Array.isArray(request.settings.expected) && typeof expected === "string") {
    settings.expected = expected && expected.split("\n");
  }
  return { ...request, prompt: String(prompt), model: String(picker), settings };
}
