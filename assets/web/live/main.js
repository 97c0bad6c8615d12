// Starts the live page. Gradio's events reach it through the functions exported here.

import { halted, thresholdSettled } from "../lib/changes.js";
import { earlierForgotten, editedUndoably, followedUp } from "../lib/history.js";
import { pause } from "../lib/pause.js";
import { loadPlotly } from "../lib/plot.js";
import { withSettings } from "../lib/request.js";
import { Store } from "../lib/store.js";
import { restoreTheme } from "../lib/theme.js";
import { suitedToThinker } from "../lib/thinking.js";
import { suitExampleToModel } from "../teach/examples/examples.js";
import { mountQuestions } from "../teach/examples/questions.js";
import { exampleOpened, onFirstExample, recordingWith } from "../teach/recorded.js";
import { mountTop } from "../teach/top/top.js";
import { mountViews } from "../views/views.js";
import { findTwin, sweep } from "./additions.js";
import { canFindAnswerAttention, keepAnswerAttentionCurrent } from "./answer-attention.js";
import { keepHeatmapCurrent } from "./attention.js";
import { watchConnection } from "./connection.js";
import { mountChanged } from "./controls/changed.js";
import { Controls, withControls } from "./controls/controls.js";
import { isMounted } from "./controls/fields.js";
import { hideIdleControls } from "./controls/idle.js";
import { editUndoably, setBoundary } from "./edits.js";
import { explain, keepInsideCurrent, mend } from "./explaining.js";
import { mountFiles } from "./files/files.js";
import { keepVerdictsCurrent, mountExpectAgain } from "./judging.js";
import { keep, mountKeeping } from "./keeping.js";
import { keepGroupsCurrent } from "./regroup.js";
import { runRequest } from "./run.js";
import { routes } from "./server/routes.js";
import { baselineOf } from "./setup.js";
import { followLinks, makeLink, savePage } from "./sharing.js";
import { hasDraft, keepDraft, openStorage, withDraft } from "./storage/draft.js";

/** @import { Recorded } from "../teach/recorded.js" */
/** @import { Abilities } from "../views/abilities.js" */
/** @import { Setup } from "./setup.js" */

/** @typedef {{store: Store, controls: Controls, setup: Setup}} Page */

const [MOUNT_POLL_MS, RETRY_MS] = [20, 2000];

/** @type {(page: Page) => void} */
let markReady;
/**
 * Whatever the visitor does before the page is ready waits here, in order.
 * @type {Promise<Page>}
 */
const ready = new Promise((resolve) => {
  markReady = resolve;
});

/** @param {Setup} setup */
export async function start(setup) {
  restoreTheme();
  const plotly = loadPlotly(`${setup.folder}/plotly.js`);
  const needed = routes.recorded(setup.folder, hasDraft() ? "recorded" : "first");
  const [recorded, storage] = await Promise.all([needed, openStorage()]);
  while (!isAllMounted(setup)) await pause(MOUNT_POLL_MS);
  const { fixed, limits } = setup;
  const baseline = baselineOf(setup);
  const store = new Store(withDraft(onFirstExample(recorded, baseline), recorded, storage));
  /** @type {Abilities} */
  const ownGroups = {
    setBoundary: (place, starts) => setBoundary(store, place, starts),
    dropHandGroups: () => editUndoably(store, "drop", { groups: null }),
    keep: (text) => keep(store, text),
    explain: () => explain(store),
    mend: () => mend(store, limits),
    foldInstead: (fold) => {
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
  if (!("groups" in fixed)) mountKeeping(store);
  mountQuestions(store, recorded, ({ prompt, settings: { expected } }) => {
    const asked = withSettings(store.state.request, { expected, groups: null });
    store.set(editedUndoably(store.state, "typing", { ...asked, prompt }));
    runRequest(store, limits);
  });
  mountChanged(store);
  mountExpectAgain(store);
  hideIdleControls(store, setup);
  mountFiles(store, setup);
  keepGroupsCurrent(store, limits);
  keepHeatmapCurrent(store);
  keepAnswerAttentionCurrent(store);
  keepInsideCurrent(store);
  keepVerdictsCurrent(store);
  keepDraft(store, storage);
  markReady({ store, controls: new Controls(store, setup, recorded), setup });
  // The other examples wait until the first screen has all that it needs.
  const everyExample = plotly.then(() => completed(recorded, setup.folder));
  followLinks(store, everyExample);
  suitSettingsToModel(store);
  watchConnection(store);

  await everyExample;
  store.set({}); // so that what depends on the recordings looks at them again
  mountTop(store, recorded, "Finish, and try your own prompt");
  suitExampleToModel(store, recorded);
}

/**
 * Adds the examples that the first screen did without, and returns them all.
 * @param {Recorded} recorded
 * @param {string} folder
 */
async function completed(recorded, folder) {
  if (recorded.baseExamples?.length) return recorded;
  for (;;) {
    const all = await routes.recorded(folder, "recorded").catch(() => null);
    if (all) return Object.assign(recorded, all);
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

/**
 * Gradio mounts each block of markup by itself.
 * @param {Setup} setup
 */
function isAllMounted({ controls }) {
  const blocks = ["wf-top", "wf-earlier", "wf-questions", "wf-fold", "wf-more", "wf-stop"];
  return (
    blocks.every((id) => document.getElementById(id)) && Object.keys(controls).every(isMounted)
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
