// The lesson: read, predict, and only then see.

import { button, byId, byIdAs, el, onClick, say } from "../../lib/dom.js";
import { outOfLesson } from "../../lib/history.js";
import { documentOf } from "../../lib/request.js";
import { sentences, shorten } from "../../lib/wording.js";
import { exampleNamed } from "../recorded.js";
import { productNodes } from "./product.js";
import { atStep } from "./steps.js";

/** @import { Store } from "../../lib/store.js" */
/** @import { LessonStep, Recorded } from "../recorded.js" */

const LONGEST_DOCUMENT = 96;
const PANELS = ["saved", "sweep"];

/**
 * @param {Store} store
 * @param {Recorded} recorded
 * @param {string} finish the label of the last button
 */
export function mountLesson(store, recorded, finish) {
  const steps = recorded.lesson;

  /** @param {number} step past the last one, the lesson ends */
  function goTo(step) {
    if (step >= steps.length) return leave();
    store.set(atStep(store.state, recorded, step));
    byId("lesson").focus({ preventScroll: true });
    byId("lesson").scrollIntoView();
  }

  /** @param {number} by */
  function move(by) {
    if (store.state.lesson) goTo(store.state.lesson.step + by);
  }

  /** @param {number} chosen */
  function choose(chosen) {
    const { lesson } = store.state;
    if (!lesson || lesson.chosen[lesson.step] !== undefined) return;
    store.set({ lesson: { ...lesson, chosen: { ...lesson.chosen, [lesson.step]: chosen } } });
    byId("lesson").scrollIntoView();
  }

  function leave() {
    store.set(outOfLesson(store.state));
    const promptBox = document.querySelector("#wf-prompt textarea");
    (promptBox instanceof HTMLElement ? promptBox : byId("start-lesson")).focus();
  }

  onClick("start-lesson", () => goTo(0));
  onClick("lesson-back", () => move(-1));
  onClick("lesson-next", () => move(1));
  onClick("lesson-leave", leave);

  openPanelsMeanwhile(store);
  store.watch(
    ({ lesson }) => ({ number: lesson ? lesson.step : null }),
    ({ number }) => {
      byId("lesson").hidden = number === null;
      if (number === null) return;
      drawQuestion(steps, number, choose);
      const { result } = exampleNamed(recorded, steps[number].example);
      say("lesson-prompt", sentences(shorten(documentOf(result), LONGEST_DOCUMENT), result.prompt));
      say("lesson-next", number === steps.length - 1 ? finish : "Next");
    },
  );
  store.watch(
    ({ lesson }) => ({ lesson }),
    ({ lesson }) => {
      if (lesson) drawOutcome(steps[lesson.step], lesson.chosen[lesson.step]);
      else delete byId("grid").dataset.lesson;
    },
  );
}

/**
 * Opens the panels that the lesson shows for as long as it lasts, and then closes them again.
 * @param {Store} store
 */
function openPanelsMeanwhile(store) {
  /** @type {HTMLDetailsElement[]} */
  let opened = [];
  store.watch(
    ({ lesson }) => ({ isOn: lesson !== null }),
    ({ isOn }) => {
      if (isOn) {
        const panels = PANELS.map((name) => byIdAs(name, HTMLDetailsElement));
        opened = panels.filter((panel) => !panel.open);
      }
      for (const panel of opened) panel.open = isOn;
    },
  );
}

/**
 * @param {LessonStep[]} steps
 * @param {number} number
 * @param {(chosen: number) => void} choose
 */
function drawQuestion(steps, number, choose) {
  const { title, teach, ask, options, product } = steps[number];
  const isLast = number === steps.length - 1;
  say("lesson-title", title);
  say("lesson-place", `step ${number + 1} of ${steps.length}`);
  say("lesson-teach", teach);
  say("lesson-ask", `Predict: ${ask}`);
  const look = { class: "wf-button wf-option" };
  const buttons = options.map((option, i) => button(option, () => choose(i), look));
  byId("lesson-options").replaceChildren(...buttons);
  byId("product").replaceChildren(...(product ? productNodes(product) : []));
  byId("lesson-back").hidden = number === 0;
  byId("lesson-leave").hidden = isLast;
}

/**
 * The options are changed in place, so that the chosen one keeps the focus.
 * @param {LessonStep} step
 * @param {number | undefined} chosen
 */
function drawOutcome({ options, right, reveal, view }, chosen) {
  const hasChosen = chosen !== undefined;
  for (const [i, node] of [...byId("lesson-options").children].entries()) {
    const [isRight, isWrong] = [hasChosen && i === right, i === chosen && i !== right];
    node.textContent = sentences(isRight && "✓", isWrong && "✗", options[i]);
    node.classList.toggle("wf-strong", isRight);
    node.classList.toggle("wf-wrong", isWrong);
  }
  const verdict = el("strong", {}, chosen === right ? "Right. " : "Not this time. ");
  const outcome = el("p", { class: "wf-says" }, verdict, reveal);
  byId("lesson-outcome").replaceChildren(...(hasChosen ? [outcome] : []));
  byId("lesson-next").classList.toggle("wf-strong", hasChosen);
  byId("grid").dataset.lesson = hasChosen ? view : "veiled";
}
