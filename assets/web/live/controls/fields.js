// Reads and fills Gradio's controls directly, since its events stop when its connection does.

import { byId } from "../../lib/dom.js";

/** @import { SettingValue } from "../../lib/result-types.js" */

// Its box has an item on each line.
const LISTED = "protect";

/** @param {string} text */
function linesOf(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.length ? lines : null;
}

/**
 * A radio group has several. A slider's first is its number box.
 * @param {string} name
 */
function fieldsOf(name) {
  return [...byId(name).querySelectorAll("input, textarea")].filter(
    (node) => node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement,
  );
}

/**
 * Gradio mounts each control by itself.
 * @param {string} name
 */
export function isMounted(name) {
  return document.querySelector(`#wf-${name} :is(input, textarea)`) !== null;
}

/**
 * @param {string} name
 * @returns {SettingValue} null for an empty number box
 */
export function readField(name) {
  const fields = fieldsOf(name);
  const [field] = fields;
  if (name === LISTED) return linesOf(field.value);
  if (field instanceof HTMLTextAreaElement) return field.value;
  switch (field.type) {
    case "radio":
      return fields.find((radio) => radio.matches(":checked"))?.value ?? null;
    case "checkbox":
      return field.checked;
    case "number":
      return field.value === "" ? null : field.valueAsNumber;
    default:
      return field.value;
  }
}

/**
 * As the visitor would, so that Gradio redraws the rest of the control.
 * @param {string} name
 * @param {SettingValue | undefined} value
 */
export function fillField(name, value) {
  const fields = fieldsOf(name);
  const [field] = fields;
  if (field.type === "radio") {
    const chosen = fields.find((radio) => radio.value === value);
    chosen?.click();
    // Gradio clears the old choice only later, which would be taken for the visitor's edit.
    for (const radio of chosen ? fields : []) {
      if (radio instanceof HTMLInputElement) radio.checked = radio === chosen;
    }
  } else if (field.type === "checkbox") {
    if (readField(name) !== value) field.click();
  } else {
    field.value = Array.isArray(value) ? value.join("\n") : String(value ?? "");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}
