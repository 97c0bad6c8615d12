// The questions that were recorded for the document on show, and the press that breaks an answer.

import { button, byId, onClick } from "../../lib/dom.js";
import { FOLDS } from "../../lib/folds.js";
import { documentOf } from "../../lib/request.js";
import { exampleOpened, recordingWith } from "../recorded.js";

/** @import { Finished } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../recorded.js" */

/**
 * @param {Store} store
 * @param {Recorded} recorded
 * @param {(asked: Finished) => void} [askModel] a recording's question, under other settings
 */
export function mountQuestions(store, recorded, askModel) {
  const box = byId("questions");
  /** @param {Finished} asked */
  const ask = (asked) => {
    const recording = recordingWith(store.state, recorded, { prompt: asked.prompt });
    if (recording) store.set(exampleOpened(store.state, recording));
    else askModel?.(asked);
  };
  store.watch(
    ({ request }) => ({ document: request.earlier.length ? "" : documentOf(request) }),
    ({ document }) => {
      const questions = questionsOf(document, recorded);
      box.hidden = questions.length < 2;
      box.replaceChildren(...questions.map((asked) => button(asked.prompt, () => ask(asked))));
    },
  );
  store.watch(
    ({ request }) => ({ request }),
    ({ request }) => {
      for (const node of box.children) {
        node.setAttribute("aria-pressed", String(node.textContent === request.prompt));
      }
    },
  );

  onClick("break", () => {
    const broken = brokenRecording(store.state, recorded);
    if (broken) store.set(exampleOpened(store.state, broken));
  });
  store.watch(
    (state) => ({ broken: brokenRecording(state, recorded) }),
    ({ broken }) => {
      byId("break").hidden = !broken;
    },
  );
}

/**
 * Returns one recording for each question about a document.
 * @param {string} document
 * @param {Recorded} recorded
 */
function questionsOf(document, { examples }) {
  const about = examples
    .map(({ result }) => result)
    .filter((result) => document && documentOf(result) === document);
  return [...new Map(about.map((result) => [result.prompt, result])).values()];
}

/**
 * Finds a recording in which the right answer on show is lost.
 * @param {State} state
 * @param {Recorded} recorded
 */
function brokenRecording(state, recorded) {
  if (!state.shown.result.grouped?.right) return undefined;
  const others = FOLDS.map(({ name }) => recordingWith(state, recorded, { fold: name }));
  return others.find((example) => example?.result.grouped.right === false);
}
