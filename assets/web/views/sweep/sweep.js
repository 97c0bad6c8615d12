// What more folding would cost: on this prompt, and on the test questions.

import { withoutTasks } from "../../lib/changes.js";
import { byId, byIdAs, onClick, say } from "../../lib/dom.js";
import { asSweepView } from "../../lib/look.js";
import { Plot } from "../../lib/plot.js";
import { sweepKey } from "./captions.js";
import { sweepFigure } from "./figure.js";
import { seriesOf, sweepOf } from "./series.js";

/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountSweep(store, can) {
  const plot = new Plot("sweep");
  const menu = byIdAs("sweep-view", HTMLSelectElement);
  const linesSwitch = byIdAs("every-line", HTMLInputElement);
  onClick("run-sweep", () => {
    if (store.state.work.sweep) store.set(withoutTasks(store.state, "sweep"));
    else can.sweep?.();
  });
  menu.addEventListener("change", () => store.set({ sweepView: asSweepView(menu.value) }));
  linesSwitch.addEventListener("change", () => store.set({ everyLine: linesSwitch.checked }));
  store.watch(sweepOf, (sweep) => {
    const hasOwn = Boolean(can.sweep ?? sweep.points);
    const { isEvaluated } = sweep;
    byId("sweep").hidden = !hasOwn && !isEvaluated;
    for (const option of menu.options) {
      option.disabled = option.value === "prompt" ? !hasOwn : !isEvaluated;
    }
    menu.value = sweep.view;
    linesSwitch.checked = sweep.everyLine;
    byId("lines-switch").hidden = !seriesOf(sweep).hasMore;
    byId("run-sweep").hidden = sweep.view !== "prompt";
    say("sweep-says", sweepKey(sweep));
    plot.draw(() => sweepFigure(sweep));
  });
  store.watch(
    ({ work }) => ({ running: Boolean(work.sweep) }),
    ({ running }) => say("run-sweep", running ? "Stop the sweep" : "Try five compressions"),
  );
}
