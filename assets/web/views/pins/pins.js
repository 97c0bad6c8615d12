// Runs that are pinned, to compare them in one table and one plot.

import { button, byId, byIdAs, download, el, onClick, say, table } from "../../lib/dom.js";
import { foldOf } from "../../lib/folds.js";
import { opened, remembered } from "../../lib/history.js";
import { markedAnswer } from "../../lib/marked-answer.js";
import { Plot } from "../../lib/plot.js";
import { documentOf } from "../../lib/request.js";
import { MOST_PINS, cacheRatio, isFinished, samePin } from "../../lib/result.js";
import { savable, savableAlone } from "../../lib/saving.js";
import { expectedLine } from "../../lib/verdicts.js";
import { sentences, times } from "../../lib/wording.js";
import { pinsFigure } from "./figure.js";
import { described } from "./labels.js";

/** @import { Finished } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */

const HEADINGS = [
  "",
  "Run",
  "Cache smaller by",
  "Drift, bits",
  "First difference",
  "Folded answer",
];

/** @param {Store} store */
export function mountPins(store) {
  const plot = new Plot("pins");
  const pinButton = byIdAs("pin", HTMLButtonElement);
  onClick("pin", () => {
    const run = savableAlone(store.state);
    if (isFinished(run) && !whyNotPin(store.state)) store.set({ pins: [...store.state.pins, run] });
  });
  onClick("save-pins", () =>
    download("wordfold-pinned.json", JSON.stringify(savable(store.state))),
  );
  store.watch(
    (state) => ({ offered: isFinished(state.shown.result), whyNot: whyNotPin(state) }),
    ({ offered, whyNot }) => {
      pinButton.hidden = !offered;
      pinButton.ariaDisabled = String(whyNot !== null); // a disabled button would lose the focus
      say("pin", whyNot ?? "Pin this run");
    },
  );
  store.watch(
    ({ pins }) => ({ pins }),
    ({ pins }) => {
      byId("pins").hidden = !pins.length;
      const rows = pins.map((pin, i) => row(store, pin, i + 1));
      byId("pins-table").replaceChildren(table("", HEADINGS, rows));
      say("pins-says", pinsKey(pins));
      plot.draw(() => pinsFigure(pins));
    },
  );
}

/** @param {State} state */
function whyNotPin({ shown: { result }, pins }) {
  const place = pins.findIndex((pin) => isFinished(result) && samePin(pin, result));
  if (place >= 0) return `Pinned as run ${place + 1}`;
  return pins.length >= MOST_PINS ? `${MOST_PINS} are pinned: unpin one first` : null;
}

/**
 * @param {Store} store
 * @param {Finished} pin
 * @param {number} number
 */
function row(store, pin, number) {
  const { pins } = store.state;
  const parted = pin.agreement.first_divergence;
  const open = () => {
    store.set(opened(store.state, pin, { kind: "pin" }));
    byId("headline").scrollIntoView();
  };
  const others = pins.filter((each) => each !== pin);
  const unpin = () => store.set(remembered(store.state, "unpin", store.state.request, others));
  return [
    String(number),
    [
      el("div", {}, described(pin, pins, store.state.baseline.labels)),
      button("Open", open, { "aria-label": `Open run ${number}` }),
      button("Unpin", unpin, { "aria-label": `Unpin run ${number}` }),
    ],
    times(cacheRatio(pin)),
    pin.agreement.kl.toFixed(3),
    parted === null ? "none" : `token ${parted + 1}`,
    [...markedAnswer(pin.grouped), el("div", { class: "wf-aside" }, expectedLine(pin))],
  ];
}

/** @param {Finished[]} pins */
export function pinsKey(pins) {
  const baselines = new Set(
    pins.map((pin) => JSON.stringify([documentOf(pin), pin.prompt, pin.standard.text])),
  );
  return sentences(
    "Further right saves more, and lower loses less.",
    foldsCaveat(pins),
    baselines.size > 1 &&
      "These runs differ in their prompt or their standard answer, so not all of the gap between them is due to grouping.",
  );
}

/**
 * Warns against comparing the savings of different folds, and says why.
 * @param {Finished[]} pins
 */
function foldsCaveat(pins) {
  const folds = [...new Set(pins.map(foldOf))];
  const reasons = folds
    .filter(({ advantage }) => advantage)
    .map(({ name, advantage }) => `the ${name} fold ${advantage}`);
  if (folds.length < 2 || !reasons.length) return "";
  return `Compare savings within one fold: ${reasons.join("; ")}.`;
}
