// Above the views: the status line, the model that made the result, and what went wrong.

import { byId, onClick, say } from "../../lib/dom.js";
import { identical } from "../../lib/likeness.js";
import { methodName, modelName } from "../../lib/result.js";
import { sentences } from "../../lib/wording.js";
import { failureText } from "./failure.js";
import { statusLine } from "./line.js";

/** @import { Absent } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

/** @param {Store} store */
export function mountStatus(store) {
  onClick("dismiss", () => {
    const { failure } = store.state;
    if (failure) store.set({ failure: { ...failure, dismissed: true } });
  });
  onClick("close-absent", () => store.set({ absent: null }));
  onClick("close-unkept", () => store.set({ unkept: "dismissed" }));
  store.watch(
    (state) => ({ line: statusLine(state), result: state.shown.result }),
    ({ line, result }) => {
      say("status", line);
      say("model", `${modelName(result.model)} · ${methodName(result)}`);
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
    ({ absent, request }) => ({ absent: absent && identical(absent.request, request) && absent }),
    ({ absent }) => {
      byId("absent").hidden = !absent;
      say("absent-says", absent ? absentNote(absent) : "");
    },
  );
  store.watch(
    ({ unkept }) => ({ unkept }),
    ({ unkept }) => {
      byId("unkept").hidden = unkept !== "told";
    },
  );
  store.watch(
    (state) => ({ message: failureText(state), offline: state.offline }),
    ({ message, offline }) => {
      byId("offline").hidden = !offline;
      byId("failure").hidden = !message;
      say("error", message);
    },
  );
}

/** @param {Absent} absent */
function absentNote({ model, request, hadGroups, isRecorded }) {
  if (!model) return "The hand-made groups don't fit this model's tokens, so they are set aside.";
  return sentences(
    `This was made with ${model}, which this server doesn't offer.`,
    isRecorded
      ? `You see its recording; a run or an edit goes to ${request.model} instead.`
      : `Its prompt and settings go to ${request.model} instead.`,
    hadGroups && "Its hand-made groups fit only that model's tokens, so they are set aside.",
  );
}
