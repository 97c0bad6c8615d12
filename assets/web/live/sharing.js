// Links in and out, and the offline page: the ways to share that need the server.

import { edited } from "../lib/changes.js";
import { savable } from "../lib/derived.js";
import { byIdAs, download } from "../lib/dom.js";
import { bodyOf, requestFrom } from "../lib/request.js";
import { routes } from "./server/routes.js";
import { messageOf } from "./tasks.js";

/** @import { Store } from "../lib/store.js" */

const LINK_MARK = "#link=";

/**
 * @param {Store} store
 * @param {() => Promise<void>} job
 */
async function attempt(store, job) {
  try {
    await job();
  } catch (error) {
    store.set({ failure: { message: messageOf(error) } });
  }
}

/** @param {Store} store */
export function makeLink(store) {
  const { request } = store.state;
  attempt(store, async () => {
    const payload = await routes.makeLink(bodyOf(request));
    const url = `${location.origin}${location.pathname}${LINK_MARK}${payload}`;
    store.set({ link: { request, url } });
    // Where the clipboard is closed to us, the link stays selected, to copy by hand.
    byIdAs("link", HTMLInputElement).select();
    await navigator.clipboard?.writeText(url).catch(() => {});
  });
}

/**
 * Opens the link in the address, now and whenever it changes.
 * @param {Store} store
 */
export function followLinks(store) {
  const open = async () => {
    if (!location.hash.startsWith(LINK_MARK)) return;
    const body = await routes.openLink(location.hash.slice(LINK_MARK.length));
    store.set(edited(store.state, requestFrom(body, store.state.baseline)));
  };
  addEventListener("hashchange", () => attempt(store, open));
  attempt(store, open);
}

/** @param {Store} store */
export function savePage(store) {
  attempt(store, async () => {
    download("wordfold-result.html", await routes.offlinePage(savable(store.state)));
  });
}
