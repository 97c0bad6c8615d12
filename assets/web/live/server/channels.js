// Model work travels through Gradio events, on one channel for each kind of task.

import { pause } from "../../lib/pause.js";
import { Unreachable } from "./routes.js";

/** @import { AnsweredRow, BadRow, Finished, Folded, LaneName } from "../../lib/result-types.js" */
/** @import { Explanation, Inside } from "../../lib/result-types.js" */
/** @import { CloseUp, LayerAttention, Step, SweepPoint } from "../../lib/result-types.js" */

/**
 * What the server may say before a call's result.
 * @typedef {object} News
 * @property {string} [loading]
 * @property {number} [place]
 * @property {Folded} [folded]
 * @property {Record<LaneName, Step[]>} [steps] the new ones
 * @property {Explanation} [explanation] so far
 * @property {SweepPoint} [point]
 * @property {AnsweredRow["row"] | BadRow} [row]
 * @property {AnsweredRow["summary"] | BadRow} [summary]
 */

/**
 * @template Outcome
 * @typedef {object} Call
 * @property {string} id
 * @property {number} read how much of the log has been handled
 * @property {Outcome} [result]
 * @property {(news: News) => void} onNews
 * @property {(result: Outcome) => void} resolve
 * @property {(reason: unknown) => void} reject
 */

/** @typedef {(event: "submit" | "stop", data?: object) => void} Trigger */

// Gradio shuts its stream just after an event closes, and one sent in between goes unheard.
const AFTER_CLOSING_MS = 50;
// A cancelled event may never say that it has closed.
const LONGEST_CLOSING_MS = 1000;

/**
 * One call at a time. Its messages arrive as a growing log, a JSON object a line.
 * @template Outcome
 */
class Channel {
  #calls = 0;
  /** @type {Call<Outcome> | null} */
  #current = null;
  /** @type {Trigger | undefined} */
  #trigger;
  /** @type {(() => void) | undefined} */
  #release;
  #free = this.#untilReleased();

  /**
   * Takes over a Gradio component, with what its script is given.
   * @param {Trigger} trigger
   * @param {(property: "value", onChange: () => void) => void} watch
   * @param {{value: string | null}} props
   */
  connect(trigger, watch, props) {
    this.#trigger = trigger;
    watch("value", () => this.#receive(props.value ?? ""));
    this.#release?.();
  }

  /** Gradio's event has ended. */
  closed() {
    if (this.#release) setTimeout(this.#release, AFTER_CLOSING_MS);
  }

  /** Gradio's event has failed. */
  failed() {
    this.#end()?.reject(new Unreachable());
  }

  /**
   * The call before must have ended or been aborted.
   * @param {object} body
   * @param {AbortSignal} signal
   * @param {(news: News) => void} onNews
   * @returns {Promise<Outcome>}
   */
  async call(body, signal, onNews = () => {}) {
    await this.#free;
    signal.throwIfAborted();
    this.#calls += 1;
    const id = String(this.#calls);
    signal.addEventListener("abort", () => {
      if (this.#current?.id !== id) return;
      this.#end()?.reject(signal.reason);
      this.#trigger?.("stop");
    });
    return new Promise((resolve, reject) => {
      this.#current = { id, read: 0, onNews, resolve, reject };
      this.#trigger?.("submit", { ...body, call: id });
    });
  }

  /** @returns {Promise<void>} */
  #untilReleased() {
    return new Promise((resolve) => {
      this.#release = resolve;
    });
  }

  /** The next call waits for this event to close, so that neither overwrites the other's log. */
  #end() {
    const ended = this.#current;
    this.#current = null;
    this.#free = Promise.race([this.#untilReleased(), pause(LONGEST_CLOSING_MS)]);
    return ended;
  }

  /** @param {string} log */
  #receive(log) {
    const call = this.#current;
    if (!call || !log.startsWith(`{"call":"${call.id}"}`)) return;
    const lines = log.slice(call.read).split("\n").filter(Boolean);
    call.read = log.length;
    for (const line of lines) {
      /** @type {News & {result?: Outcome, error?: string, done?: true}} */
      const message = JSON.parse(line);
      if (message.error) return this.#end()?.reject(new Error(message.error));
      // Each operation that has a result sends it before it is done.
      if (message.done) return this.#end()?.resolve(/** @type {Outcome} */ (call.result));
      if (message.result) call.result = message.result;
      else call.onNews(message);
    }
  }
}

export const channels = {
  /** @type {Channel<Folded>} */
  groups: new Channel(),
  /** @type {Channel<Finished>} */
  run: new Channel(),
  /** @type {Channel<Finished>} */
  compare: new Channel(),
  /** @type {Channel<Finished>} */
  explain: new Channel(),
  /** @type {Channel<Inside[]>} */
  inside: new Channel(),
  /** @type {Channel<LayerAttention | CloseUp>} */
  attention: new Channel(),
  /** @type {Channel<void>} */
  sweep: new Channel(),
  /** @type {Channel<void>} */
  batch: new Channel(),
};
