// The views of a result: the same on the live page, the offline page, the site and in a notebook.

import { mountAnswers } from "./answers/answers.js";
import { mountBranches } from "./branches/branches.js";
import { mountEntropy } from "./entropy/entropy.js";
import { mountGroups } from "./groups/groups.js";
import { mountHeatmap } from "./heatmap/heatmap.js";
import { mountShare } from "./share/share.js";
import { mountStatus } from "./status/status.js";
import { mountSweep } from "./sweep/sweep.js";

/** @import { Store } from "../lib/store.js" */
/** @import { Abilities } from "./abilities.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountViews(store, can = {}) {
  mountStatus(store);
  mountGroups(store, can);
  mountAnswers(store);
  mountHeatmap(store, can);
  mountEntropy(store);
  mountBranches(store, can);
  mountSweep(store, can);
  mountShare(store, can);
}
