// Above the views: the status line, the model that made the result, and what went wrong.

import { byId, say } from "../../lib/dom.js";
import { MERGE_NAMES } from "../../lib/result.js";
import { statusLine } from "./line.js";

/** @import { Store } from "../../lib/store.js" */

/** @param {Store} store */
export function mountStatus(store) {
  store.watch(
    (state) => ({ line: statusLine(state), model: state.shown.result.model }),
    ({ line, model }) => {
      say("status", line);
      say("model", `${model.name} · ${MERGE_NAMES[model.merge]}`);
    },
  );
  store.watch(
    ({ serverNews }) => ({ serverNews }),
    ({ serverNews }) => {
      byId("loading").hidden = !serverNews;
      say(
        "loading",
        serverNews ? `${serverNews}… The examples and the lesson work meanwhile.` : "",
      );
    },
  );
  store.watch(
    ({ failure }) => ({ failure }),
    ({ failure }) => {
      byId("error").hidden = !failure;
      say("error", failure?.message ?? "");
      // Whoever types or presses Run is already up here, and must not be scrolled away.
      const task = failure?.from?.task;
      const isFromBelow = failure && task !== "groups" && task !== "run";
      if (isFromBelow) byId("error").scrollIntoView({ block: "nearest" });
    },
  );
}
