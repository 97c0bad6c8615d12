// Plays a finished run again in the views, from its result alone.

import { byId, onClick, say } from "../../lib/dom.js";
import { isFinished } from "../../lib/result.js";
import { inBytes } from "../../lib/wording.js";
import { momentOf, momentsOf } from "./frames.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Moment } from "./frames.js" */

const LASTS_MS = { read: 220, fold: 1800, write: 420 };
// A long answer is written faster, so that it takes about this long.
const MOST_WRITING_MS = 30_000;

/**
 * The tokens of the prompt and of the answers must be drawn by earlier watchers.
 * @param {Store} store
 */
export function mountReplay(store) {
  /** @type {(frame: number, isPlaying: boolean) => void} */
  const goTo = (frame, isPlaying) => store.set(atFrame(store.state, frame, isPlaying));
  const frame = () => store.state.replay?.frame ?? 0;
  const close = () => {
    store.set({ replay: null, pointedStep: null });
    byId("start-replay").focus();
  };
  onClick("start-replay", () => {
    goTo(0, !matchMedia("(prefers-reduced-motion: reduce)").matches);
    byId("replay-play").focus();
    if (byId("groups").getBoundingClientRect().top > innerHeight / 2)
      byId("replay").scrollIntoView();
  });
  onClick("replay-play", () => {
    goTo(isAtTheEnd(store.state) ? 0 : frame(), !store.state.replay?.isPlaying);
  });
  onClick("replay-back", () => goTo(frame() - 1, false));
  onClick("replay-on", () => goTo(frame() + 1, false));
  onClick("replay-close", close);
  byId("replay").addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") goTo(frame() - 1, false);
    if (key === "ArrowRight") goTo(frame() + 1, false);
    if (key === "Escape") close();
  });

  let timer = 0;
  store.watch(
    ({ replay }) => ({ replay }),
    ({ replay }) => {
      const moment = momentOf(store.state);
      clearTimeout(timer);
      if (replay?.isPlaying && moment) {
        timer = setTimeout(() => goTo(replay.frame + 1, true), lastsMs(moment, store.state));
      }
      const resting = isAtTheEnd(store.state) ? "Again" : "Play";
      say("replay-play", replay?.isPlaying ? "Pause" : resting);
    },
  );
  store.watch(
    (state) => ({ moment: momentOf(state), layer: state.layer, template: state.templateInGroups }),
    ({ moment }) => {
      drawTokens(moment);
      if (moment) drawBar(moment, lastMoment(store.state) ?? moment);
    },
  );
  store.watch(
    ({ shown }) => ({ isOffered: isFinished(shown.result) }),
    ({ isOffered }) => {
      byId("start-replay").hidden = !isOffered;
    },
  );
}

/**
 * @param {Moment} moment
 * @param {State} state
 */
function lastsMs({ stage }, state) {
  const steps = lastMoment(state)?.written ?? 1;
  return stage === "write" ? Math.min(LASTS_MS.write, MOST_WRITING_MS / steps) : LASTS_MS[stage];
}

/** @param {State} state */
function lastMoment({ shown: { result } }) {
  return isFinished(result) ? momentsOf(result).at(-1) : undefined;
}

/** @param {State} state */
function isAtTheEnd(state) {
  return momentOf(state) === lastMoment(state);
}

/**
 * The token that has just been written is pointed at, so the other views show where it looked.
 * @param {State} state
 * @param {number} wanted
 * @param {boolean} isPlaying
 * @returns {Partial<State>}
 */
function atFrame({ shown: { result } }, wanted, isPlaying) {
  if (!isFinished(result)) return {};
  const moments = momentsOf(result);
  const frame = Math.max(0, Math.min(moments.length - 1, wanted));
  const index = moments[frame].written - 1;
  const lane = index < result.grouped.steps.length ? "grouped" : "standard";
  return {
    replay: { frame, isPlaying: isPlaying && frame < moments.length - 1 },
    pointedStep: index < 0 ? null : { lane, index },
  };
}

/** @param {Moment | null} moment */
function drawTokens(moment) {
  const grid = byId("grid");
  byId("replay").hidden = !moment;
  if (!moment && !grid.dataset.replay) return;
  if (moment) grid.dataset.replay = moment.isFolded ? "folded" : "unfolded";
  else delete grid.dataset.replay;

  // A prompt that is folded first is in sight before any of it is read.
  const read = moment && moment.stage !== "write" && moment.read > 0 ? moment.read : Infinity;
  for (const token of byId("chips").querySelectorAll("[data-place]")) {
    token.classList.toggle("wf-unread", Number(token.getAttribute("data-place")) >= read);
  }
  for (const answer of ["standard", "grouped"].map(byId)) {
    for (const [index, token] of [...answer.children].entries()) {
      token.classList.toggle("wf-unwritten", index >= (moment?.written ?? Infinity));
    }
  }
}

/**
 * @param {Moment} moment
 * @param {Moment} last whose caches are the largest
 */
function drawBar({ says, isFolded, wholeBytes, foldedBytes }, last) {
  const full = Math.max(last.wholeBytes, last.foldedBytes);
  const unfolded = isFolded && wholeBytes > 0 ? ` (unfolded: ${inBytes(wholeBytes)})` : "";
  say("replay-says", says);
  say("replay-bytes", `Cache: ${inBytes(foldedBytes)}${unfolded}`);
  byId("replay-whole").style.width = `${(100 * wholeBytes) / full}%`;
  byId("replay-folded").style.width = `${(100 * foldedBytes) / full}%`;
}
