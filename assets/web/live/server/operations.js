// The model's work. Each call is one POST, whose reply is a JSON object a line.

import { Unreachable, post } from "./routes.js";
import { quotaHeaders } from "./zero-gpu.js";

/** @import { AnsweredRow, BadRow, Finished, Folded, LaneName } from "../../lib/result-types.js" */
/** @import { AnswerAttention, Explanation, Inside, Overview } from "../../lib/result-types.js" */
/** @import { CloseUp, LayerAttention, Step, SweepPoint } from "../../lib/result-types.js" */

/**
 * What the server may say before a call's result.
 * @typedef {object} News
 * @property {string} [loading]
 * @property {number} [place]
 * @property {Folded} [folded]
 * @property {Record<LaneName, Step[]>} [steps] the new ones
 * @property {string} [first] the text of the standard answer's first token
 * @property {number} [drift]
 * @property {Explanation} [explanation] so far
 * @property {SweepPoint} [point]
 * @property {AnsweredRow["row"] | BadRow} [row]
 * @property {AnsweredRow["summary"] | BadRow} [summary]
 */

/**
 * @typedef {object} Results
 * @property {Folded} groups
 * @property {Finished} run
 * @property {Finished} compare
 * @property {Finished} explain
 * @property {Inside[]} inside
 * @property {LayerAttention | CloseUp} attention
 * @property {Overview} overview
 * @property {AnswerAttention} answer_attention
 * @property {void} sweep
 * @property {void} batch
 */

// Gives this tab its own share of the server. Unlike `randomUUID`, this works without HTTPS.
const VISITOR = crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Aborting closes the connection, at which the server stops the work.
 * @template {keyof Results} Name
 * @param {Name} name
 * @param {object} body
 * @param {AbortSignal} signal
 * @param {(news: News) => void} onNews
 * @returns {Promise<Results[Name]>}
 */
export async function operate(name, body, signal, onNews) {
  const headers = { ...(await quotaHeaders()), "Wordfold-Visitor": VISITOR };
  const response = await post(`stream/${name}`, body, { headers, signal });
  let result;
  for await (const line of linesOf(response)) {
    signal.throwIfAborted();
    if (line === "{}") continue; // no news, but it keeps a proxy from hanging up
    const message = JSON.parse(line);
    if (message.error) throw new Error(message.error);
    if (message.done) return result;
    if (message.result) result = message.result;
    else onNews(message);
  }
  throw new Unreachable();
}

/**
 * Its whole lines, until it ends or is cut off.
 * @param {Response} response
 */
async function* linesOf({ body }) {
  // Safari can't iterate over a stream itself.
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const part = await reader?.read().catch(() => null);
    if (!part || part.done) return;
    const lines = part.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
}
