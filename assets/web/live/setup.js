// What the server tells the live page as it starts.

import { equal } from "../lib/likeness.js";

/** @import { Baseline } from "../lib/request.js" */
/** @import { Settings } from "../lib/result-types.js" */

/**
 * @typedef {object} Setup
 * @property {string[]} controls the names of Gradio's
 * @property {string} folder of the files that never change
 * @property {Settings} defaults
 * @property {Settings} pageDefaults where the page differs from the API
 * @property {Baseline["labels"]} labels
 * @property {Baseline["folds"]} folds
 * @property {Baseline["decoders"]} decoders
 * @property {Settings} thinkingDefaults
 * @property {Settings} fixed
 * @property {string[]} models
 * @property {boolean} spendsQuota
 * @property {number} rowsAtOnce
 * @property {Limits} limits
 */

/**
 * @typedef {object} Limits
 * @property {number} PROMPT_CHARACTERS
 * @property {number} PROMPT_TOKENS
 * @property {number} FILE_BYTES
 * @property {number} RESULT_BYTES
 * @property {number} UPLOAD_BYTES
 * @property {number} UPLOAD_ROWS
 */

/**
 * @param {Setup} setup
 * @returns {Baseline}
 */
export function baselineOf(setup) {
  const { defaults, pageDefaults, thinkingDefaults, fixed, labels, folds, decoders, models } =
    setup;
  const usual = { ...defaults, ...pageDefaults };
  const movedByThinking = Object.entries(thinkingDefaults).filter(
    ([name, value]) => name !== "thinking" && !(name in fixed) && !equal(value, defaults[name]),
  );
  const whenThinking = Object.fromEntries(movedByThinking);
  const offered = { fixed, labels, folds, decoders, models, spendsQuota: setup.spendsQuota };
  return { defaults, usual, whenThinking, ...offered, traits: {} };
}
