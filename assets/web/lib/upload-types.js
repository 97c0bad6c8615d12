// A file of prompts, from being chosen until it runs.

/** @import { BadRow, Message, RowLabel, Settings } from "./result-types.js" */

/** @typedef {"row" | "line"} Unit what the file's own program counts */
/** @typedef {RowLabel & {messages: Message[], settings: Settings}} PromptRow */

/**
 * What the visitor says about the file. The server works out the rest.
 * @typedef {{column?: string, header?: boolean, sheet?: string, encoding?: string}} Choices
 */

/**
 * @typedef {object} Preview
 * @property {(PromptRow | BadRow)[]} rows none while the column is unclear
 * @property {RowLabel[]} cells to choose the column by, while it is unclear
 * @property {Unit} unit
 * @property {string[]} columns
 * @property {string[]} taken those that hold the prompts
 * @property {boolean | null} header whether a table has one
 * @property {string | null} sheet
 * @property {string[]} sheets
 * @property {string | null} encoding
 * @property {Record<string, string>} encodings that can be chosen, with what each is for
 */

/**
 * @typedef {object} Upload
 * @property {File} file
 * @property {Choices} choices
 * @property {"reading" | "read" | "refused"} stage with those choices
 * @property {Preview | null} preview the last that could be made
 */

export {};
