// The colour-coded groups, and the gaps that can be clicked to merge or split.

import { directionOf } from "../../lib/direction.js";
import { byId, byIdAs, el, markOnly, onClick, say } from "../../lib/dom.js";
import { roving } from "../../lib/roving.js";
import { count, sentences } from "../../lib/wording.js";
import { chipNodes, groupName } from "./chips.js";

/** @import { Result } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */
/** @import { Chips } from "./chips.js" */

const BYTE_TOKENS = sentences(
  "A ring ◦ is a byte token: the model has no token for the character after it,",
  "and spells it in up to four pieces.",
);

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
  const isEditable = ({ shown, lesson }) =>
    can.setBoundary !== undefined && !lesson && shown.result.model.merge !== "checkpoint";

  roving(box, point);
  box.addEventListener("pointerleave", ({ pointerType }) => {
    // A finger leaves as soon as it is lifted.
    if (pointerType === "mouse") point(null);
  });
  box.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    can.setBoundary?.(Number(target.dataset.cut), target.value === "Split");
  });
  templateSwitch.addEventListener("change", () => {
    store.set({ templateInGroups: templateSwitch.checked });
  });
  onClick("drop-hand", () => can.dropHandGroups?.());

  store.watch(
    (state) => ({
      groups: state.shown.result.groups,
      tokens: state.shown.result.tokens,
      direction: directionOf(state.shown.result.prompt) ?? "ltr",
      withTemplate: state.templateInGroups,
      editable: isEditable(state),
    }),
    (chips) => {
      templateSwitch.checked = chips.withTemplate;
      drawChips(box, chips);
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
    ({ shown }) => ({
      tokens: shown.result.tokens,
      compression: shown.result.compression,
      notes: shown.result.notes,
    }),
    ({ tokens, compression, notes = [] }) => {
      const hasBytes = tokens.some((token) => !token.text);
      say("groups-says", sentences(caption(compression), hasBytes && BYTE_TOKENS));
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
  box.replaceChildren(chipNodes(chips));
  box.querySelector("[tabindex]")?.setAttribute("tabindex", "0");
  const again = focusedCut && box.querySelector(`[data-cut="${focusedCut}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @param {Result["compression"]} compression */
function caption({ tokens, groups, ratio }) {
  if (groups === tokens)
    return `Nothing is folded: ${count(tokens, "token")}, each a group of its own.`;
  return sentences(
    `${count(tokens, "token")} became ${count(groups, "group")} (${ratio.toFixed(2)}×).`,
    "Each coloured box with a thick edge holds several tokens, which the model reads as one.",
  );
}

/**
 * @param {State} state
 * @param {boolean} editable
 */
function reasonLine({ request, shown, pointedGroup, mergeRefused }, editable) {
  const { groups, tokens } = shown.result;
  if (mergeRefused) {
    const most = count(Number(request.settings.max_group), "token");
    return `A group holds ${most} at most. Raise “Largest group” under More settings.`;
  }
  if (pointedGroup !== null) {
    const group = groups[pointedGroup];
    return `${groupName(group, tokens)} starts here because ${group.reason}.`;
  }
  return sentences(
    "Point at a box to see why it starts there.",
    editable && "Press the gap between two tokens to merge or split them.",
    "A dot · is a space.",
  );
}
