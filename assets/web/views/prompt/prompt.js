// The document and the prompt, on a page that has no boxes to type them in, or none yet.

import { byId, say } from "../../lib/dom.js";
import { documentOf } from "../../lib/request.js";

/** @import { Store } from "../../lib/store.js" */

/**
 * @param {Store} store
 * @returns {() => void} a function that ends it
 */
export function mountPrompt(store) {
  return store.watch(
    ({ shown }) => ({ document: documentOf(shown.result), prompt: shown.result.prompt }),
    ({ document, prompt }) => {
      byId("saved-document").hidden = !document;
      say("saved-document", document);
      say("saved-prompt", prompt);
    },
  );
}
