// Has the answers on show marked right or wrong whenever the expected answer changes.

import { addedTo, withoutTasks } from "../lib/changes.js";
import { answersAreStale } from "../lib/derived.js";
import { isFinished } from "../lib/result.js";
import { routes } from "./server/routes.js";
import { perform } from "./tasks.js";

/** @import { State } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */

/** @param {Store} store */
export function keepVerdictsCurrent(store) {
  store.watch(
    (state) => ({ expected: unjudged(state), standard: state.shown.result.standard }),
    ({ expected }) => {
      const { result } = store.state.shown;
      if (expected === null || !isFinished(result)) {
        if (store.state.work.judge) store.set(withoutTasks(store.state, "judge"));
        return;
      }
      perform(store, "judge", async (signal) => {
        const [standard, grouped] = await routes.judge(expected, [
          result.standard.text,
          result.grouped.text,
        ]);
        signal.throwIfAborted();
        const judged = {
          settings: { ...store.state.shown.result.settings, expected },
          standard: { ...result.standard, right: standard },
          grouped: { ...result.grouped, right: grouped },
        };
        store.set(addedTo(store.state, judged));
      });
    },
  );
}

/**
 * The expected answer, if those on show were judged by another.
 * @param {State} state
 */
function unjudged(state) {
  const { expected = "" } = state.request.settings;
  const isJudged = expected === (state.shown.result.settings.expected ?? "");
  return isJudged || state.offline || answersAreStale(state) ? null : expected;
}
