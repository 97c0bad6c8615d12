// The views of a result: the same on the live page, the offline page, the site and in a notebook.

import { keepFocus } from "../lib/focus.js";
import { mountAnswers } from "./answers/answers.js";
import { mountBranches } from "./branches/branches.js";
import { mountCache } from "./cache/cache.js";
import { mountConversation } from "./conversation/conversation.js";
import { mountEntropy } from "./entropy/entropy.js";
import { mountGroups } from "./groups/groups.js";
import { mountHeads } from "./heads/heads.js";
import { mountHeatmap } from "./heatmap/heatmap.js";
import { mountInside } from "./inside/inside.js";
import { mountPins } from "./pins/pins.js";
import { mountReplay } from "./replay/replay.js";
import { mountShare } from "./share/share.js";
import { mountHeadline } from "./status/headline.js";
import { mountHistory } from "./status/history.js";
import { mountMarks } from "./status/marks.js";
import { mountStatus } from "./status/status.js";
import { mountSweep } from "./sweep/sweep.js";
import { mountTimeline } from "./timeline/timeline.js";
import { mountWhy } from "./why/why.js";

/** @import { Store } from "../lib/store.js" */
/** @import { Abilities } from "./abilities.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountViews(store, can = {}) {
  keepFocus(store);
  mountTimeline(store, can);
  mountStatus(store);
  mountHeadline(store, can);
  mountMarks(store, can);
  mountHistory(store);
  mountGroups(store, can);
  mountHeads(store, can);
  mountAnswers(store, can);
  mountConversation(store, can);
  mountInside(store, can);
  mountWhy(store, can);
  mountPins(store);
  mountHeatmap(store, can);
  mountEntropy(store, can);
  mountCache(store, can);
  mountBranches(store, can);
  mountSweep(store, can);
  mountReplay(store);
  mountShare(store, can);
}
