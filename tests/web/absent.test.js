import assert from "node:assert/strict";
import { test } from "node:test";

import { linkOpened, opened } from "../../assets/web/lib/history.js";
import { identical } from "../../assets/web/lib/likeness.js";
import { requestFrom } from "../../assets/web/lib/request.js";
import { linkedRequest } from "../../assets/web/lib/saving.js";
import { nextMove, travelled } from "../../assets/web/lib/undo.js";
import { recordingLinked } from "../../assets/web/teach/recorded.js";
import { BASELINE, act, openExample, openFile, resultOf, set, start, type } from "./page.js";

const byHand = (model) => resultOf("ABC", { groups: [2, 1] }, model);
const WAYS_IN = {
  link: (result) => linkOpened(start(), requestFrom(result, BASELINE, result.model.name), null),
  file: (result) => openFile(start(), result),
};

for (const [way, open] of Object.entries(WAYS_IN)) {
  test(`a ${way} keeps its hand-made groups only if their model is here`, () => {
    const { request, absent } = open(byHand("gpt2"));
    assert.deepEqual([request.model, request.settings.groups], ["here", null]);
    assert.deepEqual([absent.model, absent.hadGroups], ["gpt2", true]);
    assert.ok(identical(absent.request, request));
    const offered = open(byHand("plain"));
    assert.deepEqual([offered.request.settings.groups, offered.absent], [[2, 1], null]);
  });
}

test("a link to a recording names the model that made it, and opens it with a note", () => {
  const example = { name: "code", result: resultOf("Code", { compression: 2 }, "elsewhere") };
  const recorded = { examples: [example] };
  const page = opened(start(), example.result, { kind: "example", name: "code" });
  const wanted = linkedRequest(page);
  assert.deepEqual([page.request.model, wanted.model], ["here", "elsewhere"]);
  assert.equal(linkedRequest(set(page, { compression: 3 })).model, "here");

  const { shown, request, absent } = recordingLinked(start(), wanted, null, recorded);
  assert.deepEqual([shown.result.model.name, absent.model], ["elsewhere", "elsewhere"]);
  assert.ok(identical(absent.request, request) && identical(shown.request, request));
  assert.equal(recordingLinked(start(), { ...wanted, prompt: "Mine" }, null, recorded), null);
});

test("Undo brings back no groups for a model that has gone", () => {
  const state = openExample(act(type(start(), "ABC"), "merge", { groups: [2, 1] }), "Code");
  const undone = travelled({ ...state, baseline: { ...BASELINE, models: ["plain"] } }, "undo");
  const { prompt, model, settings } = undone.request;
  assert.deepEqual([prompt, model, settings.groups], ["ABC", "plain", null]);
  assert.equal(undone.absent.hadGroups, true);
  assert.equal(nextMove(undone, "undo"), null);
});
