// Hides each control, and each of a control's options, that would have no effect.

import { byId } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { inEffect } from "../../lib/likeness.js";
import { ignoredByModel, ruleOf } from "../../lib/request.js";
import { decoderOf } from "../../views/branches/branches.js";

/** @import { Baseline, OfferedFold, Request } from "../../lib/request.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Setup } from "../setup.js" */

/**
 * @param {Store} store
 * @param {Setup} setup
 */
export function hideIdleControls(store, { controls }) {
  store.watch(
    ({ request, baseline }) => ({ request, baseline }),
    ({ request, baseline }) => {
      const used = controlsInUse(request, baseline);
      for (const name of controls) {
        byId(name).toggleAttribute("data-idle", !used.includes(name));
      }
      // The entropy decoders have a place of their own, under the views.
      offerOnly(
        "decoder",
        (decoder) => !decoderOf({ settings: { decoder } }) || decoder === request.settings.decoder,
      );
    },
  );
  store.watch(
    ({ request, baseline }) => baseline.folds[foldOf(request).name],
    ({ rules, merges }) => {
      offerOnly("rule", (rule) => Object.hasOwn(rules, rule));
      offerOnly("merge", (merge) => merges.includes(merge));
      describeRules(rules);
    },
  );
  store.watch(
    ({ work }) => ({ isBusy: Boolean(work.run ?? work.compare ?? work.explain ?? work.sweep) }),
    ({ isBusy }) => byId("stop").toggleAttribute("data-idle", !isBusy),
  );
}

/**
 * @param {string} name of a control with options
 * @param {(option: string) => boolean} isOffered
 */
function offerOnly(name, isOffered) {
  for (const radio of byId(name).querySelectorAll("input")) {
    radio.closest("label")?.toggleAttribute("data-idle", !isOffered(radio.value));
  }
}

/**
 * Gives each option the help of this fold's rule, since several folds may have a rule of one name.
 * @param {OfferedFold["rules"]} rules
 */
function describeRules(rules) {
  for (const radio of byId("rule").querySelectorAll("input")) {
    const rule = rules[radio.value];
    const text = radio.closest("label")?.querySelector("span");
    if (rule && text) text.textContent = `${radio.value}: ${rule.help}`;
  }
}

/**
 * Lists the controls that have an effect on the request.
 * @param {Request} request
 * @param {Baseline} baseline
 */
export function controlsInUse(request, baseline) {
  const { groups, rule, raw } = request.settings;
  const fold = foldOf(request);
  const ignoresMerge = fold.rulesEvict && !ruleOf(request, baseline)?.uses?.includes("merge");
  // The first brings the rule back, and the second limits new merges by hand.
  const byHand = groups ? ["compression", "max_group"] : [];
  const idle = [
    ...Object.keys(baseline.fixed),
    ...ignoredByModel(request, baseline),
    ...(groups || rule === "none" ? ["protect"] : []),
    ...(ignoresMerge ? ["merge"] : []),
    ...(raw ? ["thinking"] : []),
  ];
  const { slider } = baseline.folds[fold.name];
  return ["document", "prompt", "picker", "expected", ...byHand, ...inEffect(request, baseline)]
    .filter((name) => !idle.includes(name))
    .map((name) => (name === "compression" ? slider : name));
}
