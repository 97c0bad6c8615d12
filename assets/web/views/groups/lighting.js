// Lights the tokens of the prompt that a token of an answer looked at.

import { attendedAt, stepOnShow, weightsByToken } from "../../lib/attended.js";
import { byId, revealIn } from "../../lib/dom.js";
import { groupsOnShow } from "../../lib/heads.js";

/** @import { Attended } from "../../lib/result-types.js" */
/** @import { Store } from "../../lib/store.js" */

// The brightest light needs at least this much attention, so that a glance stays faint.
const LEAST_FULL_SCALE = 0.15;

/**
 * The tokens must be drawn by an earlier watcher.
 * @param {Store} store
 */
export function mountLighting(store) {
  const box = byId("chips");
  store.watch(
    (state) => ({
      ...{ lane: null, index: null, ...stepOnShow(state) },
      isPointed: state.pointedStep !== null,
      attention: state.shown.result.answer_attention,
      groups: groupsOnShow(state),
      withTemplate: state.templateInGroups,
      lesson: state.lesson,
    }),
    ({ isPointed }) => {
      const attended = attendedAt(store.state.shown.result, stepOnShow(store.state));
      // The green stays in sight unless the visitor points.
      const dimsTheRest = isPointed || !box.classList.contains("wf-prose");
      box.classList.toggle("wf-lighting", attended !== null && dimsTheRest);
      light(box, attended?.whole ?? [], attended?.folded ?? []);
    },
  );
}

/**
 * @param {HTMLElement} box
 * @param {Attended[]} whole
 * @param {Attended[]} folded
 */
function light(box, whole, folded) {
  for (const token of box.querySelectorAll(".wf-looked-at")) token.classList.remove("wf-looked-at");
  const before = weightsByToken(whole);
  const after = weightsByToken(folded);
  /** @type {{token: HTMLElement, before: number, after: number}[]} */
  const inSight = [...new Set([...before.keys(), ...after.keys()])].flatMap((place) => {
    const token = box.querySelector(`[data-place="${place}"]`);
    if (!(token instanceof HTMLElement)) return [];
    return [{ token, before: before.get(place) ?? 0, after: after.get(place) ?? 0 }];
  });
  const fullBefore = Math.max(LEAST_FULL_SCALE, ...before.values());
  const fullAfter = Math.max(LEAST_FULL_SCALE, ...after.values());
  for (const each of inSight) {
    each.token.classList.add("wf-looked-at");
    each.token.style.setProperty("--before", `${(100 * each.before) / fullBefore}%`);
    each.token.style.setProperty("--after", `${(100 * each.after) / fullAfter}%`);
  }
  revealIn(box, inSight[0]?.token);
}
