// The colour-coded groups, and the gaps that can be clicked to merge or split.

import { directionOf } from "../../lib/direction.js";
import { byId, byIdAs, el, markOnly, onClick, revealIn, say } from "../../lib/dom.js";
import { groupsOnShow } from "../../lib/heads.js";
import {
  coveredCount,
  hasGroupsPerHead,
  isShownWhole,
  surroundings,
  typedText,
} from "../../lib/result.js";
import { roving } from "../../lib/roving.js";
import { blameOnShow, tintsOf } from "../why/blame.js";
import { groupsKey, groupsLead, groupsTitle, reasonLine } from "./captions.js";
import { chipNodes } from "./chips.js";
import { glowOf, greenestPlace } from "./glow.js";
import { mountLighting } from "./lighting.js";

/** @import { Explanation } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */
/** @import { Chips } from "./chips.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountGroups(store, can) {
  const box = byId("chips");
  const templateSwitch = byIdAs("show-template", HTMLInputElement);
  /** @param {number | null} pointedGroup */
  const point = (pointedGroup) => store.set({ pointedGroup, mergeRefused: false });
  /** @param {State} state */
  const isEditable = ({ shown: { result }, lesson }) =>
    can.setBoundary !== undefined &&
    !lesson &&
    !hasGroupsPerHead(result) &&
    result.model.merge !== "checkpoint";
  /** @param {EventTarget | null} target */
  const toggle = (target) => {
    const chip = target instanceof Element ? target.closest("[data-index]") : null;
    const index = Number(chip?.getAttribute("data-index"));
    if (chip && !hasGroupsPerHead(store.state.shown.result))
      store.set({ openGroup: index === store.state.openGroup ? null : index });
  };

  roving(box, point);
  holdStill(store, box);
  box.addEventListener("pointerleave", ({ pointerType }) => {
    // A finger leaves as soon as it is lifted.
    if (pointerType === "mouse") point(null);
  });
  box.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement) {
      can.setBoundary?.(Number(target.dataset.cut), target.value === "Split");
    } else if (!store.state.selectedText) toggle(target);
  });
  box.addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLButtonElement || ![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    toggle(event.target);
  });
  templateSwitch.addEventListener("change", () => {
    store.set({ templateInGroups: templateSwitch.checked });
  });
  onClick("drop-hand", () => can.dropHandGroups?.());

  store.watch(
    (state) => ({
      groups: groupsOnShow(state),
      tokens: state.shown.result.tokens,
      covered: coveredCount(state.shown.result),
      direction: directionOf(typedText(state.shown.result)) ?? "ltr",
      withTemplate: state.templateInGroups || isShownWhole(state.shown.result),
      editable: isEditable(state),
      cache: state.shown.result.cache,
    }),
    ({ cache, ...chips }) => {
      templateSwitch.checked = chips.withTemplate;
      byId("template-switch").hidden =
        !surroundings(chips.tokens) || isShownWhole(store.state.shown.result);
      drawChips(box, { ...chips, glow: cache && glowOf(store.state.shown.result, cache) });
    },
  );
  // A long text opens on what its heads hold on to.
  store.watch(
    ({ shown }) => ({ cache: shown.result.cache }),
    ({ cache }) => {
      if (!cache) return;
      const place = greenestPlace(glowOf(store.state.shown.result, cache));
      revealIn(box, box.querySelector(`[data-place="${place}"]`));
    },
  );
  mountLighting(store);
  store.watch(
    (state) => ({
      groups: groupsOnShow(state),
      withTemplate: state.templateInGroups,
      editable: isEditable(state),
      explanation: blameOnShow(state),
      openGroup: state.openGroup,
      merge: state.shown.result.model.merge,
    }),
    ({ explanation, openGroup, merge }) => {
      box.classList.toggle("wf-dropping", merge === "drop");
      markOnly(box, "wf-opened", box.querySelector(`[data-index="${openGroup}"]`));
      paintBlame(box, explanation);
    },
  );
  store.watch(
    (state) => ({
      index: state.pointedGroup,
      withTemplate: state.templateInGroups,
      reason: reasonLine(state, isEditable(state)),
      isByHand: isEditable(state) && Boolean(state.request.settings.groups),
    }),
    ({ index, reason, isByHand }) => {
      markOnly(box, "wf-lit", index === null ? null : box.querySelector(`[data-index="${index}"]`));
      say("reason", reason);
      byId("drop-hand").hidden = !isByHand;
    },
  );
  store.watch(
    (state) => ({
      lead: groupsLead(state),
      says: `${groupsTitle(state)}. ${groupsKey(state)}`,
      notes: state.shown.result.notes,
    }),
    ({ lead, says, notes = [] }) => {
      say("groups-lead", lead);
      say("groups-says", says);
      byId("notes").replaceChildren(...notes.map((note) => el("li", {}, note)));
    },
  );
}

/**
 * The gap that had the focus gets it back, so that the keyboard can go on from there.
 * @param {HTMLElement} box
 * @param {Chips} chips
 */
function drawChips(box, chips) {
  const focusedCut = document.activeElement?.getAttribute("data-cut");
  box.dir = chips.direction;
  box.classList.toggle("wf-prose", chips.glow !== undefined);
  box.replaceChildren(chipNodes(chips));
  box.querySelector("[tabindex]")?.setAttribute("tabindex", "0");
  const again = focusedCut && box.querySelector(`[data-cut="${focusedCut}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/**
 * @param {HTMLElement} box
 * @param {Explanation | null} explanation
 */
function paintBlame(box, explanation) {
  const tints = tintsOf(explanation?.groups ?? []);
  for (const chip of box.querySelectorAll(".wf-merged")) {
    if (!(chip instanceof HTMLElement)) continue;
    const place = Number(chip.dataset.index);
    const { hue = "harm", strength = 0 } = tints.get(place) ?? {};
    chip.toggleAttribute("data-blamed", explanation !== null);
    chip.classList.toggle("wf-to-split", explanation?.splits.includes(place) ?? false);
    chip.style.setProperty("--tint", `var(--wf-${hue})`);
    chip.style.setProperty("--strength", `${100 * strength}%`);
  }
}

/**
 * A press on a gap adds buttons and lines above the groups, which must stay under the finger.
 * @param {Store} store
 * @param {HTMLElement} box
 */
function holdStill(store, box) {
  /** @type {number | null} */
  let top = null;
  const letGo = () => {
    top = null;
  };
  for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, letGo, true);
  box.addEventListener(
    "click",
    () => {
      top = box.getBoundingClientRect().top;
    },
    true,
  );
  const correct = () => {
    if (top !== null) scrollBy(0, box.getBoundingClientRect().top - top);
  };
  store.watch(
    ({ request, shown }) => ({ request, groups: shown.result.groups }),
    () => queueMicrotask(correct),
  );
}
