// Hides each control, and each of a control's options, that would have no effect.

import { byId } from "../../lib/dom.js";
import { inEffect } from "../../lib/likeness.js";
import { EVICTION_RULES, ignoredByModel } from "../../lib/request.js";
import { decoderOf } from "../../views/branches/branches.js";

/** @import { Baseline, Request } from "../../lib/request.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Setup } from "../setup.js" */

/**
 * @param {Store} store
 * @param {Setup} setup
 */
export function hideIdleControls(store, { controls, cacheRules }) {
  store.watch(
    ({ request, baseline }) => ({ request, baseline }),
    ({ request, baseline }) => {
      const used = usedBy(request, baseline);
      for (const name of Object.keys(controls)) {
        byId(name).toggleAttribute("data-idle", !used.includes(name));
      }
      const isOfCache = request.settings.fold === "cache";
      /** @type {Record<string, (option: string) => boolean>} */
      const fits = {
        rule: (rule) => (isOfCache ? cacheRules.includes(rule) : !EVICTION_RULES.has(rule)),
        merge: (merge) => !isOfCache || merge !== "untrained",
        // The entropy decoders have a place of their own, under the views.
        decoder: (decoder) =>
          !decoderOf({ settings: { decoder } }) || decoder === request.settings.decoder,
      };
      for (const [name, isOffered] of Object.entries(fits)) {
        for (const radio of byId(name).querySelectorAll("input")) {
          radio.closest("label")?.toggleAttribute("data-idle", !isOffered(radio.value));
        }
      }
    },
  );
  store.watch(
    ({ work }) => ({ isBusy: Boolean(work.run ?? work.compare ?? work.explain ?? work.sweep) }),
    ({ isBusy }) => byId("stop").toggleAttribute("data-idle", !isBusy),
  );
}

/**
 * @param {Request} request
 * @param {Baseline} baseline
 */
function usedBy(request, baseline) {
  const { fold, groups, rule, raw } = request.settings;
  // The first brings the rule back, and the second limits new merges by hand.
  const byHand = groups ? ["compression", "max_group"] : [];
  const idle = [
    ...Object.keys(baseline.fixed),
    ...ignoredByModel(request, baseline),
    ...(groups || rule === "none" ? ["protect"] : []),
    ...(EVICTION_RULES.has(String(rule)) ? ["merge"] : []),
    ...(raw ? ["thinking"] : []),
  ];
  return ["prompt", "picker", "expected", ...byHand, ...inEffect(request, baseline)]
    .filter((name) => !idle.includes(name))
    .map((name) => (name === "compression" && fold === "cache" ? "cache_compression" : name));
}
