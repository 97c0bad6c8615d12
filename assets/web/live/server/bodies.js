// A request as the server's operations take it.

import { bodyOf, documentOf } from "../../lib/request.js";
import { count, sentences } from "../../lib/wording.js";

/** @import { Request } from "../../lib/request.js" */
/** @import { Result, Settings } from "../../lib/result-types.js" */
/** @import { Limits } from "../setup.js" */

// A string's length counts some characters twice.
const MOST_UNITS_PER_CHARACTER = 2;

/**
 * The server checks too; this only spares it a huge upload.
 * @param {Request} request
 * @param {Limits} limits
 */
export function checkedBody(request, { PROMPT_CHARACTERS, PROMPT_TOKENS }) {
  const texts = { document: documentOf(request), prompt: request.prompt };
  for (const [name, { length }] of Object.entries(texts)) {
    if (length <= MOST_UNITS_PER_CHARACTER * PROMPT_CHARACTERS) continue;
    throw new Error(
      sentences(
        `The ${name} has about ${count(length, "character")}; the limits are`,
        `${count(PROMPT_CHARACTERS, "character")} and ${count(PROMPT_TOKENS, "token")}.`,
      ),
    );
  }
  return bodyOf(request);
}

/**
 * For adding to a result, which only the model that made it may do.
 * @param {Result} result
 * @param {Settings} changes
 */
export function bodyAbout({ messages, prompt, settings, model }, changes = {}) {
  return { prompt: messages ?? prompt, settings: { ...settings, ...changes }, made_by: model };
}
