// Starts the live page. Gradio's events reach it through the functions exported here.

import { halted, thresholdSettled } from "../lib/changes.js";
import {
  earlierForgotten,
  editedUndoably,
  followedUp,
  isUntouchedExample,
} from "../lib/history.js";
import { pause } from "../lib/pause.js";
import { loadPlotly } from "../lib/plot.js";
import { withSettings } from "../lib/request.js";
import { Store } from "../lib/store.js";
import { restoreTheme, takeSystemTheme } from "../lib/theme.js";
import { suitedToThinker } from "../lib/thinking.js";
import { suitExampleToModel } from "../teach/examples/examples.js";
import { mountQuestions } from "../teach/examples/questions.js";
import { exampleOpened, onFirstExample, recordingWith } from "../teach/recorded.js";
import { enableTop, mountTop } from "../teach/top/top.js";
import { mountPrompt } from "../views/prompt/prompt.js";
import { mountViews } from "../views/views.js";
import { findTwin, sweep } from "./additions.js";
import { canFindAnswerAttention, keepAnswerAttentionCurrent } from "./answer-attention.js";
import { keepHeatmapCurrent } from "./attention.js";
import { watchConnection } from "./connection.js";
import { mountChanged } from "./controls/changed.js";
import { Controls, withControls } from "./controls/controls.js";
import { hideIdleControls } from "./controls/idle.js";
import { editUndoably, setBoundary } from "./edits.js";
import { explain, keepInsideCurrent, mend } from "./explaining.js";
import { mountFiles } from "./files/files.js";
import { keepVerdictsCurrent, mountExpectAgain } from "./judging.js";
import { keep, mountKeeping } from "./keeping.js";
import { moveIntoGradio } from "./moving-in.js";
import { keepGroupsCurrent } from "./regroup.js";
import { runRequest } from "./run.js";
import { routes } from "./server/routes.js";
import { baselineOf } from "./setup.js";
import { followLinks, makeLink, savePage } from "./sharing.js";
import { hasDraft, keepDraft, openStorage, withDraft } from "./storage/draft.js";

/** @import { Question, Recorded } from "../teach/recorded.js" */
/** @import { Abilities } from "../views/abilities.js" */
/** @import { Setup } from "./setup.js" */

/** @typedef {{store: Store, controls: Controls, setup: Setup}} Page */

const RETRY_MS = 2000;

/** @type {(page: Page) => void} */
let markReady;
/**
 * Whatever the visitor does before the page is ready waits here, in order.
 * @type {Promise<Page>}
 */
const ready = new Promise((resolve) => {
  markReady = resolve;
});

/**
 * Draws the opening example at once. Plotly, Gradio's controls and the other examples follow.
 * @param {{setup: Setup, recorded: Recorded}} data which holds only the opening example
 */
export async function start({ setup, recorded }) {
  takeSystemTheme();
  const { fixed, limits, folder } = setup;
  const plotly = loadPlotly(`${folder}/plotly.js`);
  const needsAll = hasDraft();
  const [storage] = await Promise.all([
    openStorage(),
    needsAll && addRecordings(recorded, folder, "recorded"),
  ]);
  const onePressAway = plotly.then(() =>
    needsAll ? recorded : addRecordings(recorded, folder, "first"),
  );
  const baseline = baselineOf(setup);
  const store = new Store(withDraft(onFirstExample(recorded, baseline), recorded, storage));
  /** @type {Abilities} */
  const ownGroups = {
    setBoundary: (place, starts) => setBoundary(store, place, starts),
    dropHandGroups: () => editUndoably(store, "drop", { groups: null }),
    keep: (text) => keep(store, text),
    explain: () => explain(store),
    mend: () => mend(store, limits),
    foldInstead: async (fold) => {
      if (isUntouchedExample(store.state)) await onePressAway;
      const { state } = store;
      const recording = recordingWith(state, recorded, { fold });
      store.set(
        recording ? exampleOpened(state, recording) : withControls(state, { fold }, recorded),
      );
    },
    findsAttention: () => canFindAnswerAttention(store.state),
    followUp: (prompt) => {
      store.set(followedUp(store.state, prompt));
      runRequest(store, limits);
    },
    forgetEarlier: () => store.set(earlierForgotten(store.state)),
    sweep: () => sweep(store, limits),
  };
  mountViews(store, {
    ...("groups" in fixed ? {} : ownGroups),
    run: () => runRequest(store, limits),
    settleThreshold: () => store.set(thresholdSettled(store.state)),
    tryDecoder: (decoder) => {
      editUndoably(store, "reset", { decoder });
      runRequest(store, limits);
    },
    findTwin: (decoder) => findTwin(store, recorded, decoder),
    makeLink: () => makeLink(store),
    savePage: () => savePage(store),
  });
  /** @param {Question} question */
  const askModel = ({ prompt, expected }) => {
    const asked = withSettings(store.state.request, { expected, groups: null });
    store.set(editedUndoably(store.state, "typing", { ...asked, prompt }));
    runRequest(store, limits);
  };
  const unmountPrompt = mountPrompt(store);
  mountQuestions(store, recorded, askModel, onePressAway);
  mountTop(store, recorded, "Finish, and try your own prompt");
  mountChanged(store);
  mountExpectAgain(store);
  mountFiles(store, setup);
  keepGroupsCurrent(store, limits);
  keepHeatmapCurrent(store);
  keepAnswerAttentionCurrent(store);
  keepInsideCurrent(store);
  keepVerdictsCurrent(store);
  keepDraft(store, storage);
  suitSettingsToModel(store);
  watchConnection(store);
  onePressAway.then(() => store.set({})); // so that Break it looks for its recording again

  const hasMovedIn = moveIntoGradio(setup.controls).then(unmountPrompt);
  // The other examples wait until the first screen has all that it needs.
  const everyExample = Promise.all([hasMovedIn, onePressAway]).then(() =>
    needsAll ? recorded : addRecordings(recorded, folder, "recorded"),
  );
  followLinks(store, everyExample);
  await hasMovedIn;
  restoreTheme();
  if (!("groups" in fixed)) mountKeeping(store);
  hideIdleControls(store, setup);
  markReady({ store, controls: new Controls(store, setup, recorded), setup });

  await everyExample;
  store.set({});
  enableTop();
  suitExampleToModel(store, recorded);
}

/**
 * @param {Recorded} recorded
 * @param {string} folder
 * @param {"first" | "recorded"} name
 */
async function addRecordings(recorded, folder, name) {
  for (;;) {
    const more = await routes.recorded(folder, name).catch(() => null);
    if (more) return Object.assign(recorded, more);
    await pause(RETRY_MS);
  }
}

/**
 * An example stays as it was recorded until it is edited or run.
 * @param {Store} store
 */
function suitSettingsToModel(store) {
  store.watch(
    ({ baseline, shown }) => ({ traits: baseline.traits, isLive: shown.origin.kind === "model" }),
    ({ isLive }) => {
      if (isLive) store.set(suitedToThinker(store.state));
    },
  );
}

/** For the changes that Gradio makes by itself, such as a slider's reset. */
export async function controlsChanged() {
  const { controls } = await ready;
  controls.read();
}

export async function run() {
  const { store, controls, setup } = await ready;
  controls.read(); // the last change may not have been told yet
  await runRequest(store, setup.limits);
}

export async function stop() {
  const { store } = await ready;
  store.set(halted(store.state));
}
