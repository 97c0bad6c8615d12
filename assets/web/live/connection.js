// Keeps the state told whether the server can be reached, and whether its model has loaded.

import { disconnected, edited } from "../lib/changes.js";
import { withSettings } from "../lib/request.js";
import { routes } from "./server/routes.js";

/** @import { State } from "../lib/state.js" */
/** @import { Store } from "../lib/store.js" */
/** @import { Status } from "./server/routes.js" */

const POLL_MS = 1000;

/**
 * An idle page asks nothing, so that a forgotten tab can't keep a server awake.
 * @param {Store} store
 */
export function watchConnection(store) {
  /** @type {string | undefined} */
  let launch;
  let asking = false;

  async function check() {
    if (asking) return;
    asking = true;
    const status = await routes.status().catch(() => null);
    asking = false;
    if (!status) return store.set(disconnected(store.state));
    // Gradio never reopens a stream that a stopping server has ended. The draft keeps the work.
    const cameBackAnew = store.state.offline && launch && status.launch !== launch;
    if (cameBackAnew) return location.reload();
    launch = status.launch;
    store.set(connected(store.state, status));
  }

  setInterval(() => {
    const { work, offline, serverNews } = store.state;
    if (offline || serverNews || Object.keys(work).length) check();
  }, POLL_MS);
  addEventListener("offline", check);
  addEventListener("online", check);
  check();
}

/**
 * @param {State} state
 * @param {Status} status
 * @returns {State}
 */
function connected(state, status) {
  const next = { ...state, offline: false, serverNews: status.ready ? null : status.news };
  const { baseline, shown } = state;
  if (!status.ready || status.takes_system || "system" in baseline.fixed) return next;
  // The page's own system message would have every prompt refused.
  const none = { system: "" };
  const fixed = { ...baseline.fixed, ...none };
  return edited(
    {
      ...next,
      baseline: { ...baseline, fixed },
      shown: { ...shown, request: withSettings(shown.request, none) },
    },
    withSettings(state.request, none),
  );
}
