// Starts the static site.

import { Store } from "../../lib/store.js";
import { takeSystemTheme } from "../../lib/theme.js";
import { mountPrompt } from "../../views/prompt/prompt.js";
import { mountViews } from "../../views/views.js";
import { mountQuestions } from "../examples/questions.js";
import { keepLessonStep } from "../lesson/steps.js";
import { exampleOpened, onFirstExample, recordedTwin, recordingWith } from "../recorded.js";
import { enableTop, mountTop } from "../top/top.js";

/** @import { Recorded } from "../recorded.js" */

/** @param {Recorded} recorded */
export function start(recorded) {
  const store = new Store(onFirstExample(recorded));
  takeSystemTheme();
  mountTop(store, recorded, "Finish");
  enableTop();
  mountPrompt(store);
  mountQuestions(store, recorded);
  keepLessonStep(store, recorded);
  mountViews(store, {
    hasFold: (fold) => recordingWith(store.state, recorded, { fold }) !== undefined,
    foldInstead: (fold) => {
      const recording = recordingWith(store.state, recorded, { fold });
      if (recording) store.set(exampleOpened(store.state, recording));
    },
    hasTwin: (decoder) => recordedTwin(store.state, recorded, decoder) !== null,
    findTwin: (decoder) => store.set({ twin: recordedTwin(store.state, recorded, decoder) }),
  });
}
