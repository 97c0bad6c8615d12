// The first screen is drawn before Gradio has loaded, and then moves into Gradio's layout.

import { byId } from "../lib/dom.js";
import { pause } from "../lib/pause.js";
import { isMounted } from "./controls/fields.js";

const SLOTS = ["top", "earlier", "questions", "fold", "views", "files"];
const MOUNT_POLL_MS = 20;

/**
 * Waits for Gradio, which mounts each component by itself. What was scrolled or focused stays so.
 * @param {string[]} controls
 */
export async function moveIntoGradio(controls) {
  const isReady = () =>
    SLOTS.every(slotOf) &&
    controls.every(isMounted) &&
    ["wf-stop", "wf-more"].every((id) => document.getElementById(id));
  while (!isReady()) await pause(MOUNT_POLL_MS);

  const early = byId("early");
  const { activeElement } = document;
  const boxes = [document.documentElement, ...early.querySelectorAll("*")];
  const scrolled = boxes.filter((box) => box.scrollTop).map((box) => ({ box, top: box.scrollTop }));
  for (const name of SLOTS) slotOf(name)?.replaceWith(byId(name).closest(".wf") ?? "");
  early.remove();
  for (const { box, top } of scrolled) box.scrollTop = top;
  if (activeElement instanceof HTMLElement) activeElement.focus({ preventScroll: true });
}

/** @param {string} name */
function slotOf(name) {
  return document.querySelector(`[data-slot="${name}"]`);
}
