// Gradio's controls as one more view of the request: they edit it, and are filled from it.

import { edited } from "../../lib/changes.js";
import { remembered, retyped } from "../../lib/history.js";
import { withSettings } from "../../lib/request.js";

/** @import { Request } from "../../lib/request.js" */
/** @import { SettingValue, Settings } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Setup } from "../setup.js" */

/** @typedef {(SettingValue | undefined)[]} ControlValues */

const CHANGE_THE_TOKENS = ["prompt", "raw"];
const REPLACE_HAND_GROUPS = ["rule", "compression"];
// What Gradio takes for “leave this control as it is”.
const UNTOUCHED = { __type__: "update" };
const FOLLOW_THINKING = ["temperature", "top_p"];

export class Controls {
  #store;
  #setup;
  #names;
  /**
   * What the controls were last known to hold. Only a change from this is the visitor's edit.
   * @type {ControlValues}
   */
  #held;

  /**
   * @param {Store} store
   * @param {Setup} setup
   * @param {() => void} askToWrite
   */
  constructor(store, setup, askToWrite) {
    this.#store = store;
    this.#setup = setup;
    this.#names = Object.keys(setup.controls);
    this.#held = Object.values(setup.controls);
    store.watch(
      ({ request }) => ({ request }),
      ({ request }) => {
        const behind = Object.keys(this.#changesIn(this.#valuesOf(request)));
        if (behind.length) askToWrite();
      },
    );
  }

  /** @param {ControlValues} values */
  read(values) {
    const changes = this.#changesIn(values);
    this.#held = values;
    if (!Object.keys(changes).length) return;
    this.#store.set(afterChanges(this.#store.state, changes, this.#setup));
  }

  /** What Gradio is about to put into its controls: only what differs, or it could undo typing. */
  handOver() {
    const values = this.#valuesOf(this.#store.state.request);
    const changes = this.#changesIn(values);
    this.#held = values;
    return this.#names.map((name, i) => (name in changes ? values[i] : UNTOUCHED));
  }

  /** @param {Request} request */
  #valuesOf({ prompt, settings }) {
    return this.#names.map((name) => (name === "prompt" ? prompt : settings[name]));
  }

  /** @param {ControlValues} values */
  #changesIn(values) {
    /** @type {Settings} */
    const changes = {};
    for (const [i, name] of this.#names.entries()) {
      if (asInABox(values[i]) !== asInABox(this.#held[i])) changes[name] = values[i];
    }
    return changes;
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
 * @param {State} state
 * @param {Settings} changes by control
 * @param {Setup} setup
 */
function afterChanges(state, changes, setup) {
  const request = withChanges(state.request, changes, setup);
  /** @param {string[]} names */
  const touches = (names) => names.some((name) => name in changes);
  if (touches(CHANGE_THE_TOKENS)) return retyped(state, request);
  if (!request.settings.groups || !touches(REPLACE_HAND_GROUPS)) return edited(state, request);
  return edited(remembered(state, "drop"), withSettings(request, { groups: null }));
}

/**
 * @param {Request} request
 * @param {Settings} changes by control, so the prompt may be among them
 * @param {Setup} setup
 * @returns {Request}
 */
function withChanges(request, changes, { defaults, thinkingDefaults }) {
  const { prompt, ...changedSettings } = changes;
  const settings = { ...request.settings, ...changedSettings };
  if ("thinking" in changes) {
    const from = settings.thinking ? defaults : thinkingDefaults;
    const to = settings.thinking ? thinkingDefaults : defaults;
    for (const name of FOLLOW_THINKING) {
      if (settings[name] === from[name]) settings[name] = to[name];
    }
  }
  return { ...request, prompt: typeof prompt === "string" ? prompt : request.prompt, settings };
}
