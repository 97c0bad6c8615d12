// Links in and out, and the offline page: the ways to share that need the server.

import { disconnected } from "../lib/changes.js";
import { byIdAs, download } from "../lib/dom.js";
import { linkOpened } from "../lib/history.js";
import { PLAIN_LOOK } from "../lib/look.js";
import { bodyOf, ifOffered, requestFrom } from "../lib/request.js";
import { hasGroupsPerHead } from "../lib/result.js";
import { linkedRequest, savable, viewOfRequest } from "../lib/saving.js";
import { recordingLinked } from "../teach/recorded.js";
import { addAnswerAttention, canFindAnswerAttention } from "./answer-attention.js";
import { addOverview } from "./attention.js";
import { Unreachable, routes } from "./server/routes.js";
import { messageOf } from "./tasks.js";

/** @import { Store } from "../lib/store.js" */
/** @import { Recorded } from "../teach/recorded.js" */

/**
 * @param {Store} store
 * @param {() => Promise<void>} job
 */
async function attempt(store, job) {
  try {
    await job();
  } catch (error) {
    const failure = { message: messageOf(error) };
    store.set(error instanceof Unreachable ? disconnected(store.state) : { failure });
  }
}

/** @param {string} json */
function packed(json) {
  const bytes = new TextEncoder().encode(json);
  const base64 = btoa(String.fromCharCode(...bytes));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/**
 * @param {string} text
 * @returns {unknown}
 */
function unpacked(text) {
  try {
    const letters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(letters, (letter) => letter.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return null;
  }
}

/** @param {Store} store */
export function makeLink(store) {
  const { request } = store.state;
  const view = JSON.stringify(viewOfRequest(store.state));
  const body = bodyOf(linkedRequest(store.state));
  const isPlain = view === JSON.stringify(PLAIN_LOOK);
  attempt(store, async () => {
    const link = await routes.makeLink(body);
    // The request comes last, since it shows if it has been cut short.
    const fields = new URLSearchParams(isPlain ? { link } : { view: packed(view), link });
    const url = `${location.origin}${location.pathname}#${fields}`;
    store.set({ link: { request, view, url } });
    const copied = await copy(url);
    if (store.state.link?.url === url) store.set({ link: { request, view, url, copied } });
  });
}

/**
 * If neither way works, the link stays selected, to copy by hand.
 * @param {string} url
 */
async function copy(url) {
  const box = byIdAs("link", HTMLInputElement);
  box.select();
  try {
    await navigator.clipboard.writeText(url);
    return true;
  } catch {
    // Plain HTTP and other sites' frames have only the old way, which copies what is selected.
    box.focus();
    box.select();
    return document.activeElement === box && box.value === url && document.execCommand("copy");
  }
}

/**
 * Opens the link in the address: now, whenever it changes, and when the server is back.
 * @param {Store} store
 * @param {Promise<Recorded>} everyExample
 */
export function followLinks(store, everyExample) {
  const open = async () => {
    const { hash, pathname, search } = location;
    const fields = new URLSearchParams(hash.slice(1));
    if (!fields.has("link") && !fields.has("view")) return;
    const body = await routes.openLink(fields.get("link") ?? "");
    const { baseline } = store.state;
    const request = requestFrom(body, baseline, body.model || baseline.models[0]);
    const recorded = ifOffered(request.model, baseline) ? null : await everyExample;
    if (location.hash !== hash) return;
    // Left in the address, it would take the place of the visitor's edits at every reload.
    history.replaceState(history.state, "", pathname + search);
    const view = unpacked(fields.get("view") ?? "");
    const recording = recorded && recordingLinked(store.state, request, view, recorded);
    store.set(recording ?? linkOpened(store.state, request, view));
  };
  addEventListener("hashchange", () => attempt(store, open));
  store.watch(
    ({ offline }) => ({ offline }),
    ({ offline }) => {
      if (!offline) attempt(store, open);
    },
  );
}

/** @param {Store} store */
export function savePage(store) {
  attempt(store, async () => {
    // The map of a folded cache offers every head, and that page will have no model to ask.
    const { shown, baseline } = store.state;
    const lacksOverview = hasGroupsPerHead(shown.result) && !shown.result.overview;
    if (lacksOverview && ifOffered(shown.result.model.name, baseline)) await addOverview(store);
    if (canFindAnswerAttention(store.state)) await addAnswerAttention(store);
    download("wordfold-result.html", await routes.offlinePage(savable(store.state)));
  });
}
