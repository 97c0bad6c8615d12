// Why the answers differ: the groups that did the most harm, and the splits that mend it.

import { withoutTasks } from "../../lib/changes.js";
import { answersAreStale } from "../../lib/derived.js";
import { bar, byId, el, onClick, say } from "../../lib/dom.js";
import { pieceName } from "../../lib/pieces.js";
import {
  cacheRatio,
  endsOf,
  hasGroupsPerHead,
  isFinished,
  isSplittable,
} from "../../lib/result.js";
import { spelled } from "../../lib/whitespace.js";
import { count, percent, sentences, shorten, times } from "../../lib/wording.js";
import { explanationOnShow, shareOfDrift } from "./blame.js";

/** @import { Explanation, Finished } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

const MOST_CULPRITS = 4;
const MOST_SPLITS_NAMED = 5;
const LONGEST_STRETCH = 80;

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountWhy(store, can) {
  onClick("ask-why", () => {
    store.set({ explained: true });
    if (!store.state.shown.result.explanation?.complete) can.explain?.();
    byId("close-why").focus({ preventScroll: true });
  });
  onClick("close-why", () => {
    if (store.state.work.explain) store.set(withoutTasks(store.state, "explain"));
    else store.set({ explained: false });
  });
  onClick("mend", () => can.mend?.());

  store.watch(
    (state) => ({
      result: state.shown.result,
      explanation: explanationOnShow(state),
      searching: Boolean(state.work.explain),
      place: state.work.explain?.place,
      isCurrent: !answersAreStale(state) && !state.lesson,
    }),
    ({ result, explanation, searching, place, isCurrent }) => {
      const isOpen = searching || explanation !== null;
      const hasNothingToFind =
        hasGroupsPerHead(result) && result.agreement?.first_divergence === null;
      const canAsk =
        isCurrent && !hasNothingToFind && (can.explain ?? (!isOpen && result.explanation));
      const isAnswered = searching || explanation?.complete === true;
      byId("ask-why").hidden =
        !isFinished(result) || !isSplittable(result) || !canAsk || isAnswered;
      byId("why").hidden = !isOpen;
      byId("mend").hidden = !can.mend || !explanation?.mend || !isCurrent;
      if (!isFinished(result)) return;
      const agree = result.agreement.first_divergence === null;
      say("ask-why", agree ? "Where does the drift come from?" : "Why did it change?");
      say("close-why", searching ? "Stop looking" : "Close");
      say(
        "why-says",
        place ? `Waiting: you are number ${place} in the queue.` : method(explanation, searching),
      );
      byId("culprits").replaceChildren(...(explanation ? culprits(explanation, result) : []));
      say("mend-says", explanation ? mending(explanation, result) : "");
      say("mend", explanation ? mendLabel(explanation, result) : "");
    },
  );
}

/**
 * @param {Explanation} explanation
 * @param {Finished} result
 */
function savesNothing({ extra_positions: extra, cache_bytes }, { standard, compression }) {
  if (cache_bytes) return cache_bytes >= standard.cache_bytes;
  return compression.groups + extra === compression.tokens;
}

/**
 * @param {Explanation} explanation
 * @param {Finished} result
 */
function mendLabel(explanation, result) {
  const { splits, cache_bytes } = explanation;
  if (savesNothing(explanation, result)) {
    return `${cache_bytes ? "Unfold it all" : "Split every group"}: nothing is saved`;
  }
  return cache_bytes ? "Mend: unfold them" : `Mend: ${count(splits.length, "split")}`;
}

/**
 * @param {Explanation | null} explanation
 * @param {boolean} searching
 */
function method(explanation, searching) {
  const trials = count(explanation?.trials ?? 0, "trial");
  if (searching) return `Splitting groups and measuring again: ${trials} so far…`;
  if (!explanation?.complete) return `Stopped after ${trials}, so this is not the whole story.`;
  if (explanation.stretches) {
    return explanation.mend ? "The answer missed these stretches most, each in one head." : "";
  }
  return sentences(
    "Drift is how far folding moved the model's chances.",
    "Each bar is the part of it that went away when that group was really split.",
    "Groups act together, so the parts don't add up to 100%.",
    explanation.groups.some(({ together }) => together > 1) &&
      "To save time, less likely groups were split in blocks.",
  );
}

/**
 * @param {Finished} result
 * @param {number} place
 */
function nameOf({ groups, tokens }, place) {
  const { first, last } = endsOf(groups[place]);
  return pieceName(tokens, first, last);
}

/**
 * @param {Explanation} explanation
 * @param {Finished} result
 */
function culprits({ groups, stretches }, result) {
  if (stretches) {
    return stretches
      .slice(0, MOST_CULPRITS)
      .map(({ layer, head, text }) =>
        el(
          "p",
          {},
          `Layer ${layer}, head ${head}: `,
          el("bdi", {}, `“${spelled(shorten(text, LONGEST_STRETCH), { spaces: false })}”`),
        ),
      );
  }
  // A block's groups follow each other with one figure, and get one bar.
  const firsts = groups.filter((blame, i) => blame.removes !== groups[i - 1]?.removes);
  return firsts
    .filter(({ removes }) => removes > 0)
    .slice(0, MOST_CULPRITS)
    .map((blame) => {
      const others = blame.together > 1 && `and ${blame.together - 1} more`;
      const share = shareOfDrift(blame, result);
      return bar(sentences(nameOf(result, blame.group), others), percent(share), share);
    });
}

/**
 * @param {Explanation} explanation
 * @param {Finished} result
 */
function mending(explanation, result) {
  const { mend, splits, extra_positions: extra, complete, cache_bytes } = explanation;
  if (!mend) return complete ? "The answers agree, so there is nothing to mend." : "";
  /** @param {number} mended */
  const then = (mended) =>
    `The cache is then ${times(mended)} smaller, not ${times(cacheRatio(result))}.`;
  if (savesNothing(explanation, result)) {
    return cache_bytes
      ? "No mend was found short of unfolding the whole cache."
      : "No mend was found short of splitting every group, which leaves nothing folded.";
  }
  if (cache_bytes) {
    const what = mend.length === 1 ? "it" : `all ${mend.length.toLocaleString("en")} stretches`;
    return sentences(
      `Unfolding ${what} brings the standard answer back, token for token: a run has checked it.`,
      then(result.standard.cache_bytes / cache_bytes),
    );
  }
  const names = splits.map((place) => nameOf(result, place));
  const which =
    names.length > MOST_SPLITS_NAMED
      ? `the ${names.length} groups with a dashed edge`
      : new Intl.ListFormat("en-GB").format(names);
  return sentences(
    `Splitting ${which} brings the standard answer back, token for token: a run has checked it.`,
    then(result.tokens.length / (result.groups.length + extra)),
  );
}
