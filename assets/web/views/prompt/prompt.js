// The prompt, on a page that has no box to type it in.

import { say } from "../../lib/dom.js";

/** @import { Store } from "../../lib/store.js" */

/** @param {Store} store */
export function mountPrompt(store) {
  store.watch(
    ({ shown }) => ({ prompt: shown.result.prompt }),
    ({ prompt }) => say("saved-prompt", prompt),
  );
}
