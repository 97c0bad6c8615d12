// The top of the live page and of the site: the examples, the lesson and the theme's switch.

import { byId, onClick } from "../../lib/dom.js";
import { toggleTheme } from "../../lib/theme.js";
import { mountExamples } from "../examples/examples.js";
import { mountLesson } from "../lesson/lesson.js";

/** @import { Store } from "../../lib/store.js" */
/** @import { Recorded } from "../recorded.js" */

/**
 * @param {Store} store
 * @param {Recorded} recorded
 * @param {string} finish the label of the lesson's last button
 */
export function mountTop(store, recorded, finish) {
  mountExamples(store, recorded);
  mountLesson(store, recorded, finish);
  onClick("theme", toggleTheme);
}

/** The menu and the lesson wait for all the examples. */
export function enableTop() {
  for (const name of ["examples", "start-lesson"]) byId(name).removeAttribute("disabled");
}
