// Asks the model about the result on show: why it changed, and what a group holds.

import { addedTo, showing } from "../lib/changes.js";
import { foldOf } from "../lib/folds.js";
import { editedUndoably } from "../lib/history.js";
import { withSettings } from "../lib/request.js";
import { hasGroupsPerHead, isFinished, isSplittable, sameRun, sizesOf } from "../lib/result.js";
import { insideOnShow } from "../views/inside/inside.js";
import { runRequest } from "./run.js";
import { bodyAbout } from "./server/bodies.js";
import { operate } from "./server/operations.js";
import { noteProgress, perform } from "./tasks.js";

/** @import { Result } from "../lib/result-types.js" */
/** @import { State } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */
/** @import { Limits } from "./setup.js" */

/** @param {Store} store */
export function explain(store) {
  const { result, request } = store.state.shown;
  if (!isFinished(result)) return;
  perform(store, "explain", async (signal) => {
    const whole = await operate("explain", bodyWithGroups(result), signal, (news) => {
      if (news.explanation) store.set(addedTo(store.state, { explanation: news.explanation }));
      noteProgress(store, "explain", news);
    });
    const { explanation, insides } = whole;
    if (sameRun(result, whole)) return store.set(addedTo(store.state, { explanation, insides }));
    // Rounding can tip a close step the other way. The explanation then comes with its own answers.
    const { standard, grouped, following, agreement } = whole;
    const anew = { ...result, standard, grouped, following, agreement, explanation, insides };
    store.set(showing(store.state, { result: anew, request, origin: { kind: "model" } }));
  });
}

/**
 * @param {Store} store
 * @param {Limits} limits
 */
export function mend(store, limits) {
  const { request, shown } = store.state;
  const { explanation } = shown.result;
  if (!explanation?.mend) return;
  const mended = withSettings(request, { [foldOf(shown.result).mendSetting]: explanation.mend });
  store.set(editedUndoably(store.state, "mend", mended));
  runRequest(store, limits);
}

/**
 * What has failed is asked for again only once another group has been opened.
 * @param {Store} store
 */
export function keepInsideCurrent(store) {
  store.watch(
    (state) => ({ group: lackingGroup(state), groups: state.shown.result.groups }),
    ({ group }) => {
      if (group === null) return;
      const { result } = store.state.shown;
      const answer = result.standard?.steps.map(({ id }) => id);
      perform(store, "inside", async (signal) => {
        const insides = await operate(
          "inside",
          { ...bodyWithGroups(result), answer, group },
          signal,
          (news) => noteProgress(store, "inside", news),
        );
        store.set(addedTo(store.state, { insides }));
      });
    },
  );
}

/**
 * The groups go along, since the rule may not choose for a saved result as it did then.
 * @param {Result} result
 */
function bodyWithGroups(result) {
  return bodyAbout(
    result,
    hasGroupsPerHead(result) ? {} : { rule: "none", groups: sizesOf(result) },
  );
}

/** @param {State} state */
function lackingGroup(state) {
  const { openGroup, shown, offline, work } = state;
  const { result } = shown;
  if (openGroup === null || offline || work.explain || insideOnShow(state)) return null;
  const isMerged = result.groups[openGroup].tokens.length > 1;
  return isMerged && isFinished(result) && isSplittable(result) ? openGroup : null;
}
