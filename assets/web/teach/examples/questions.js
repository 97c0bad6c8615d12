// The questions that were recorded for the document on show, and the press that breaks an answer.

import { button, byId, onClick } from "../../lib/dom.js";
import { FOLDS } from "../../lib/folds.js";
import { documentOf } from "../../lib/request.js";
import { exampleOpened, recordingWith } from "../recorded.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Question, Recorded } from "../recorded.js" */

/**
 * @param {Store} store
 * @param {Recorded} recorded
 * @param {(asked: Question) => void} [askModel] where there is no such recording
 * @param {Promise<unknown>} [loaded] when the recordings that are one press away have come
 */
export function mountQuestions(store, recorded, askModel, loaded) {
  const box = byId("questions");
  /** @param {Question} asked */
  const ask = async (asked) => {
    await loaded;
    const recording = recordingWith(store.state, recorded, { prompt: asked.prompt });
    if (recording) store.set(exampleOpened(store.state, recording));
    else askModel?.(asked);
  };
  store.watch(
    ({ request }) => ({ document: request.earlier.length ? "" : documentOf(request) }),
    ({ document }) => {
      const questions = recorded.questions.filter((asked) => asked.document === document);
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
 * Finds a recording in which the right answer on show is lost.
 * @param {State} state
 * @param {Recorded} recorded
 */
function brokenRecording(state, recorded) {
  if (!state.shown.result.grouped?.right) return undefined;
  const others = FOLDS.map(({ name }) => recordingWith(state, recorded, { fold: name }));
  return others.find((example) => example?.result.grouped.right === false);
}
