// Starts the live page. Gradio's events reach it through the functions exported here.

import { halted } from "../lib/changes.js";
import { pause } from "../lib/pause.js";
import { loadPlotly } from "../lib/plot.js";
import { Store } from "../lib/store.js";
import { onFirstExample } from "../teach/recorded.js";
import { mountTop } from "../teach/top/top.js";
import { mountViews } from "../views/views.js";
import { chooseLayer, findTwin, sweep } from "./additions.js";
import { Controls } from "./controls/controls.js";
import { dropHandGroups, setBoundary, settleThreshold } from "./edits.js";
import { mountFiles } from "./files/files.js";
import { keepGroupsCurrent } from "./regroup.js";
import { runRequest } from "./run.js";
import { routes } from "./server/routes.js";
import { followLinks, makeLink, savePage } from "./sharing.js";

/** @import { Abilities } from "../views/abilities.js" */
/** @import { ControlValues } from "./controls/controls.js" */
/** @import { Setup } from "./setup.js" */

/** @typedef {{store: Store, controls: Controls, setup: Setup}} Page */

export { channels } from "./server/channels.js";

const MOUNT_POLL_MS = 20;
const STATUS_POLL_MS = 1000;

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
 * @param {Setup} setup
 * @param {() => void} askToWrite makes Gradio fill its controls from `controlValues`
 */
export async function start(setup, askToWrite) {
  loadPlotly("page/plotly.js");
  const recorded = await routes.recorded();
  // Gradio mounts each block of markup by itself.
  while (!document.getElementById("wf-top")) await pause(MOUNT_POLL_MS);
  const { defaults, fixed, limits } = setup;
  const store = new Store(onFirstExample(recorded, { defaults, fixed }));
  /** @type {Abilities} */
  const handMade = {
    setBoundary: (place, starts) => setBoundary(store, place, starts),
    dropHandGroups: () => dropHandGroups(store),
  };
  mountTop(store, recorded);
  mountViews(store, {
    ...("groups" in fixed ? {} : handMade),
    settleThreshold: (threshold) => settleThreshold(store, threshold),
    chooseLayer: (choice) => chooseLayer(store, choice),
    findTwin: (decoder) => findTwin(store, recorded, decoder),
    sweep: () => sweep(store, limits),
    makeLink: () => makeLink(store),
    savePage: () => savePage(store),
  });
  mountFiles(store, setup);
  keepGroupsCurrent(store, limits);
  markReady({ store, controls: new Controls(store, setup, askToWrite), setup });
  followLinks(store);
  followLoading(store);
}

/** @param {Store} store */
async function followLoading(store) {
  const silence = { ready: false, news: "The server isn't answering" };
  for (;;) {
    const status = await routes.status().catch(() => silence);
    store.set({ serverNews: status.ready ? null : status.news });
    if (status.ready) return;
    await pause(STATUS_POLL_MS);
  }
}

/** @param {ControlValues} values */
export async function controlsChanged(values) {
  const { controls } = await ready;
  controls.read(values);
}

export async function controlValues() {
  const { controls } = await ready;
  return controls.handOver();
}

/** @param {ControlValues} values the last change may not have been told yet */
export async function run(values) {
  const { store, controls, setup } = await ready;
  controls.read(values);
  await runRequest(store, setup.limits);
}

export async function stop() {
  const { store } = await ready;
  store.set(halted(store.state));
}
