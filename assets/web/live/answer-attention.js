// Asks where the answers on show look, once that is wanted or costs next to nothing.

import { addedTo } from "../lib/changes.js";
import { answersAreStale } from "../lib/derived.js";
import { ifOffered } from "../lib/request.js";
import { hasGroupsPerHead, isFinished } from "../lib/result.js";
import { bodyAbout } from "./server/bodies.js";
import { operate } from "./server/operations.js";
import { Unreachable } from "./server/routes.js";
import { noteProgress, perform } from "./tasks.js";

/** @import { Answer } from "../lib/result-types.js" */
/** @import { State } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */

// Under the input fold the prompt is read again, which is quick up to this many tokens.
const LONGEST_UNASKED = 300;

/**
 * The answers of which the server has refused it, such as those that another adapter made.
 * @type {WeakSet<Answer["steps"]>}
 */
const refused = new WeakSet();

/** @param {State} state */
export function canFindAnswerAttention({ shown: { result }, baseline, offline }) {
  if (!isFinished(result) || result.answer_attention || offline) return false;
  if (result.model.merge === "checkpoint" || refused.has(result.grouped.steps)) return false;
  return ifOffered(result.model.name, baseline) !== undefined;
}

/** @param {Store} store */
export function keepAnswerAttentionCurrent(store) {
  store.watch(
    (state) => ({
      isDue: canFindAnswerAttention(state) && !state.work.answerAttention && isWanted(state),
    }),
    ({ isDue }) => {
      if (isDue) addAnswerAttention(store);
    },
  );
}

/**
 * A server that is busy, or that spends a quota, is asked only when the visitor points or replays.
 * @param {State} state
 */
function isWanted(state) {
  const { shown, pointedStep, replay, work } = state;
  const { result, origin } = shown;
  if (work.run) return false;
  if (pointedStep || replay) return true;
  if (state.baseline.spendsQuota) return false;
  const isCheap = hasGroupsPerHead(result) || result.tokens.length <= LONGEST_UNASKED;
  const isOwn = origin.kind === "model" && !answersAreStale(state);
  return isOwn && isCheap && isFinished(result) && !result.timings.shared;
}

/**
 * Nobody has pressed anything for it, so a refusal is not shown. The views do without.
 * @param {Store} store
 */
export async function addAnswerAttention(store) {
  const { result } = store.state.shown;
  if (!isFinished(result)) return;
  const answers = { standard: result.standard.token_ids, grouped: result.grouped.token_ids };
  await perform(store, "answerAttention", async (signal) => {
    try {
      const body = { ...bodyAbout(result), ...answers, forecaster: result.cache?.forecaster };
      const found = await operate("answer_attention", body, signal, (news) =>
        noteProgress(store, "answerAttention", news),
      );
      store.set(addedTo(store.state, { answer_attention: found }));
    } catch (error) {
      if (signal.aborted || error instanceof Unreachable) throw error;
      refused.add(result.grouped.steps);
    }
  });
}
