// The KV cache before and after, with what that saved and lost.

import { byId, el } from "../../lib/dom.js";
import { Plot } from "../../lib/plot.js";
import { isFinished } from "../../lib/result.js";
import { cacheFigure, sums } from "./figure.js";
import { ledger } from "./ledger.js";
import { mountScale } from "./scale.js";

/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountCache(store, can) {
  mountScale(store);
  const plot = new Plot("cache");
  const noAnswers = can.run ? "Press Run to measure it." : "This result has no answers.";
  store.watch(
    ({ shown: { result } }) => ({ finished: isFinished(result) ? result : null }),
    ({ finished }) => {
      const lines = finished ? sums(finished) : [noAnswers];
      byId("cache-sum").replaceChildren(...lines.map((line) => el("p", {}, line)));
      byId("ledger").replaceChildren(...(finished ? ledger(finished) : []));
      plot.draw(() => finished && cacheFigure(finished));
    },
  );
}
