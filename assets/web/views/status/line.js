// The status line: what is under way, and whether the views answer the request as it stands.

import {
  answersAreStale,
  groupsAreStale,
  groupsWaitForRun,
  isCutShort,
  requestFailed,
} from "../../lib/derived.js";
import { sameAnswers } from "../../lib/likeness.js";
import { isFinished } from "../../lib/result.js";
import { sentences } from "../../lib/wording.js";

/** @import { Shown, State, Task } from "../../lib/state.js" */

const FROM_BEFORE = "The views below are from before.";
const CHANGED = "The settings have changed. Press Run to use them.";

/** @param {State} state */
export function statusLine(state) {
  const { request, shown, work, baseline } = state;
  if (work.run) {
    return sentences(
      runNews(work.run, shown),
      groupsAreStale(state) && FROM_BEFORE,
      !sameAnswers(work.run.request, request, baseline) && CHANGED,
    );
  }
  if (requestFailed(state)) {
    const failedMidway = isCutShort(state) && !answersAreStale(state);
    return failedMidway ? "The run failed before it finished." : FROM_BEFORE;
  }
  if (groupsAreStale(state)) {
    if (groupsWaitForRun(state)) return sentences("Press Run.", FROM_BEFORE);
    const news = state.offline ? "Offline." : (waitNews(work.groups) ?? "Grouping…");
    return sentences(news, FROM_BEFORE);
  }
  const waiting = Object.values(work).find((task) => task.loading);
  if (waiting) return `${waiting.loading}…`;
  const wasStopped = state.stopped || isCutShort(state);
  if (answersAreStale(state)) return sentences(wasStopped && "Stopped.", CHANGED);
  if (work.explain) return waitNews(work.explain) ?? "Splitting groups to see which did it…";
  if (wasStopped) return "Stopped.";
  const pickerDiffers = baseline.models.length > 1 && shown.result.model.name !== request.model;
  return sentences(originNews(shown), pickerDiffers && "Press Run for the chosen model's answers.");
}

/** @param {Task | undefined} task */
function waitNews(task) {
  if (task?.place) return `Waiting: you are number ${task.place} in the queue.`;
  if (task?.place === 0) return "Reading the prompt…";
  return task?.loading ? `${task.loading}…` : null;
}

/**
 * @param {Task} run
 * @param {Shown} shown
 */
function runNews(run, { result }) {
  if (!run.streaming) return waitNews(run) ?? "Running…";
  const hasSteps = result.standard?.steps.length || result.grouped?.steps.length;
  return hasSteps ? "Writing…" : "Reading the prompt…";
}

/** @param {Shown} shown */
function originNews({ result, origin }) {
  switch (origin.kind) {
    case "model":
      if (isFinished(result)) return `Done in ${result.timings.total_s.toFixed(1)} s.`;
      return "These groups are live. Press Run for the answers.";
    case "saved":
      return "A saved result.";
    case "pin":
      return "A pinned run.";
    case "example":
      return "A recorded example.";
    case "file":
      return `Reopened from ${origin.name}; the model didn't run.`;
    case "row":
      return `From ${origin.unit ?? "row"} ${origin.line} of ${origin.name}.`;
  }
}
