// Keeps the marks of the answers on show and of the pinned runs true to what is expected.

import { expectedAside } from "../lib/aside.js";
import { edited, withoutTasks } from "../lib/changes.js";
import { byId, onClick, say } from "../lib/dom.js";
import { equal } from "../lib/likeness.js";
import { withSettings } from "../lib/request.js";
import { isFinished, typedText } from "../lib/result.js";
import { expectedOf, marked, openingOf, referencesIn, referencesText } from "../lib/verdicts.js";
import { shorten } from "../lib/wording.js";
import { routes } from "./server/routes.js";
import { perform } from "./tasks.js";

/** @import { Answer, Expected, Finished, Mark } from "../lib/result-types.js" */
/** @import { State } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */

const LONGEST_ON_THE_BUTTON = 24;

/**
 * What this server has judged each run by, known by its standard answer. The marks that a run
 * arrives with may be an earlier release's, so they are checked too.
 * @type {WeakMap<Answer, Expected>}
 */
const judgedBy = new WeakMap();

/** @param {Store} store */
export function keepVerdictsCurrent(store) {
  // A mark goes at once, since the server may be slow or away.
  store.watch(
    ({ request, shown, pins }) => ({ request, shown, pins }),
    () => remark(store, (run) => withoutOutdatedMarks(store.state, run)),
  );
  store.watch(
    (state) => {
      const run = state.offline ? undefined : runsIn(state).find(isUnchecked);
      return { answer: run?.standard, expected: JSON.stringify(run?.settings.expected) };
    },
    ({ answer }) => {
      const run = runsIn(store.state).find(({ standard }) => standard === answer);
      if (run) perform(store, "judge", (signal) => check(store, run, signal));
      else if (store.state.work.judge) store.set(withoutTasks(store.state, "judge"));
    },
  );
}

/**
 * Offers the expected answer that typing has set aside, since that may only have mended a typo.
 * @param {Store} store
 */
export function mountExpectAgain(store) {
  onClick("expect-again", () => {
    const { state } = store;
    store.set(edited(state, withSettings(state.request, { expected: expectedAside(state) })));
  });
  store.watch(
    (state) => ({ text: referencesText(expectedAside(state)) }),
    ({ text }) => {
      byId("expect-again").hidden = !text;
      say("expect-again", `Expect ${shorten(text, LONGEST_ON_THE_BUTTON)} here too`);
    },
  );
}

/**
 * Returns this server's marks for both answers, by the run's own question and expected answer.
 * @param {Finished} run
 * @returns {Promise<Mark[]>}
 */
export async function verdictsOn(run) {
  const expected = referencesIn(run.settings.expected);
  if (!expected.length) return [];
  const answers = [run.standard.text, run.grouped.text];
  return routes.judge({ prompt: typedText(run), expected, answers, opening: openingOf(run) });
}

/**
 * @param {Store} store
 * @param {Finished} run
 * @param {AbortSignal} signal
 */
async function check(store, run, signal) {
  const { expected = "" } = run.settings;
  const rights = await verdictsOn(run);
  signal.throwIfAborted();
  remark(store, (each) => {
    if (each.standard !== run.standard || !equal(each.settings.expected ?? "", expected)) {
      return each;
    }
    const judged = marked(each, expected, rights);
    judgedBy.set(judged.standard, expected);
    return judged;
  });
}

/** @param {State} state */
function runsIn({ shown, pins }) {
  return [shown.result, ...pins].filter(isFinished);
}

/** @param {Finished} run */
function isUnchecked({ standard, grouped, settings: { expected = "" } }) {
  const isUnmarked = standard.right === undefined && grouped.right === undefined;
  const isBlank = isUnmarked && !referencesIn(expected).length;
  return !isBlank && !equal(judgedBy.get(standard), expected);
}

/**
 * @param {State} state
 * @param {Finished} run
 */
function withoutOutdatedMarks(state, run) {
  // The lesson's request is not the visitor's.
  const expected = state.lesson ? run.settings.expected : expectedOf(state, run);
  return equal(expected ?? "", run.settings.expected ?? "") ? run : marked(run, expected ?? "", []);
}

/**
 * @param {Store} store
 * @param {(run: Finished) => Finished} change
 */
function remark(store, change) {
  const { shown, pins } = store.state;
  const result = isFinished(shown.result) ? change(shown.result) : shown.result;
  const changed = pins.map(change);
  store.set({
    shown: result === shown.result ? shown : { ...shown, result },
    pins: changed.every((pin, i) => pin === pins[i]) ? pins : changed,
  });
}
