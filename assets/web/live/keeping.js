// Text that is selected in the document, the prompt or the groups can be kept unmerged.

import { byId, onClick, say } from "../lib/dom.js";
import { shorten } from "../lib/wording.js";
import { wholeWords } from "../lib/words.js";
import { editUndoably } from "./edits.js";

/** @import { Store } from "../lib/store.js" */

const LONGEST_ON_THE_BUTTON = 28;

/**
 * @param {Store} store
 * @param {string} text
 */
export function keep(store, text) {
  const protect = [...new Set([...(store.state.request.settings.protect ?? []), onOneLine(text)])];
  editUndoably(store, "keep", { protect });
}

/** @param {Store} store */
export function mountKeeping(store) {
  const offer = byId("keep");
  // The selection stays while the focus moves to the button, or the button would be gone.
  const noteSelection = () => {
    const selectedText = onOneLine(selection());
    if (document.activeElement !== offer && selectedText !== store.state.selectedText)
      store.set({ selectedText });
  };
  for (const name of ["selectionchange", "input"]) document.addEventListener(name, noteSelection);
  offer.addEventListener("pointerdown", (event) => event.preventDefault());
  onClick("keep", () => keep(store, store.state.selectedText));
  store.watch(
    ({ selectedText, request }) => ({ text: selectedText, settings: request.settings }),
    ({ text, settings }) => {
      offer.hidden = !text || Boolean(settings.groups) || Boolean(settings.protect?.includes(text));
      say("keep", `Keep “${shorten(text, LONGEST_ON_THE_BUTTON)}” unmerged`);
    },
  );
}

function selection() {
  const box = document.activeElement;
  if (box instanceof HTMLTextAreaElement && byId("texts").contains(box)) {
    return wholeWords(box.value, box.selectionStart, box.selectionEnd);
  }
  const range = getSelection()?.rangeCount ? getSelection()?.getRangeAt(0) : null;
  const chips = byId("chips");
  if (!range || !chips.contains(range.commonAncestorContainer)) return "";
  const before = range.cloneRange();
  before.collapse(true);
  before.setStart(chips, 0);
  const start = before.toString().length;
  return wholeWords(chips.textContent ?? "", start, start + range.toString().length);
}

/** @param {string} text */
function onOneLine(text) {
  return text.trim().replace(/\s+/g, " ");
}
