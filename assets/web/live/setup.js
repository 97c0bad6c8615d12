// What the server tells the live page as it starts.

/** @import { Settings } from "../lib/result-types.js" */

/**
 * @typedef {object} Setup
 * @property {Settings} controls what each holds at first, the prompt's too, in Gradio's order
 * @property {Settings} defaults
 * @property {Settings} thinkingDefaults
 * @property {Settings} fixed
 * @property {number} rowsAtOnce
 * @property {Limits} limits
 */

/**
 * @typedef {object} Limits
 * @property {number} PROMPT_CHARACTERS
 * @property {number} PROMPT_TOKENS
 * @property {number} RESULT_BYTES
 * @property {number} UPLOAD_BYTES
 * @property {number} UPLOAD_ROWS
 */

export {};
