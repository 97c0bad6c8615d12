// Starts the offline page, which is also a notebook's cell.

import { firstState } from "../../lib/state.js";
import { Store } from "../../lib/store.js";
import { takeSystemTheme } from "../../lib/theme.js";
import { mountPrompt } from "../prompt/prompt.js";
import { mountViews } from "../views.js";

/** @import { Evaluation, Result } from "../../lib/result-types.js" */

/** @param {{result: Result, evaluations: Evaluation[]}} saved */
export function start({ result, evaluations }) {
  const store = new Store(firstState(result, { kind: "saved" }, evaluations));
  takeSystemTheme();
  mountPrompt(store);
  mountViews(store);
}
