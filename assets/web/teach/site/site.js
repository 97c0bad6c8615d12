// Starts the static site.

import { foldOf } from "../../lib/folds.js";
import { Store } from "../../lib/store.js";
import { takeSystemTheme } from "../../lib/theme.js";
import { mountPrompt } from "../../views/prompt/prompt.js";
import { mountViews } from "../../views/views.js";
import { onFirstExample, otherFoldOpened, otherFoldRecordings, recordedTwin } from "../recorded.js";
import { mountTop } from "../top/top.js";

/** @import { Recorded } from "../recorded.js" */

/** @param {Recorded} recorded */
export function start(recorded) {
  const store = new Store(onFirstExample(recorded));
  takeSystemTheme();
  mountTop(store, recorded, "Finish");
  mountPrompt(store);
  mountViews(store, {
    otherFoldAtHand: () => {
      const [next] = otherFoldRecordings(store.state, recorded);
      return next ? foldOf(next.result).name : null;
    },
    foldInstead: (fold) => store.set(otherFoldOpened(store.state, recorded, fold) ?? {}),
    hasTwin: (decoder) => recordedTwin(store.state, recorded, decoder) !== null,
    findTwin: (decoder) => store.set({ twin: recordedTwin(store.state, recorded, decoder) }),
  });
}
