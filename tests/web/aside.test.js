// Work that fits only some requests never reaches another, and is never lost on the way.

import assert from "node:assert/strict";
import { test } from "node:test";

import { earlierForgotten, followedUp } from "../../assets/web/lib/history.js";
import { nextMove, travelled } from "../../assets/web/lib/undo.js";
import { withControls } from "../../assets/web/live/controls/controls.js";
import { act, openExample, set, start, type } from "./page.js";

const MEND = [[0, 1, 2, 4]];
const RECORDED = { examples: [] };

/** Each of `changes` is one use of the controls. */
const use = (state, ...changes) =>
  changes.reduce((before, change) => withControls(before, change, RECORDED), state);
const settingsOf = (state) => state.request.settings;
const asked = () => use(type(start(), "10 - 5?"), { expected: "5" });
const mendedCache = () =>
  act(use(type(start(), "ABC"), { fold: "cache" }, { cache_compression: 8 }), "mend", {
    unfold: MEND,
  });
const mendedInput = () => act(type(start(), "ABC"), "mend", { groups: [2, 1] });

test("an expected answer stays with its own question", () => {
  const other = use(asked(), { prompt: "3 + 4?" });
  assert.equal(settingsOf(other).expected, "");
  const back = use(other, { expected: "7" }, { prompt: "10" }, { prompt: "10 - 5?" });
  assert.equal(settingsOf(back).expected, "5");
  assert.equal(settingsOf(use(back, { prompt: "3 + 4?" })).expected, "7");
});

test("an expected answer outlasts other settings, and once cleared stays away", () => {
  const moved = use(asked(), { fold: "cache" }, { picker: "plain" }, { raw: true });
  assert.equal(settingsOf(moved).expected, "5");
  const cleared = use(asked(), { prompt: "A" }, { prompt: "10 - 5?" }, { expected: "" });
  assert.equal(settingsOf(use(cleared, { prompt: "A" }, { prompt: "10 - 5?" })).expected, "");
});

test("a follow-up and a new conversation each leave the expected answer behind", () => {
  const followed = followedUp(asked(), "And twice that?");
  assert.equal(settingsOf(followed).expected, "");
  const fresh = earlierForgotten(set(followed, { expected: "10" }));
  assert.equal(settingsOf(fresh).expected, "");
  assert.equal(settingsOf(travelled(fresh, "undo")).expected, "10");
});

const DETOURS = {
  "the switch": [{ fold: "input" }, { fold: "cache" }],
  "the slider": [{ cache_compression: 6 }, { cache_compression: 8 }],
  typing: [{ prompt: "ABCD" }, { prompt: "ABC" }],
};
for (const [name, [away, back]] of Object.entries(DETOURS)) {
  test(`a mend of the cache leaves and returns with ${name}`, () => {
    const gone = use(mendedCache(), away);
    assert.equal(settingsOf(gone).unfold, null);
    assert.deepEqual(use(gone, back).request, mendedCache().request);
  });
}

test("a mend of the cache never comes back to other groups", () => {
  const kept = use(mendedCache(), { fold: "input" }, { protect: ["B"] }, { fold: "cache" });
  assert.equal(settingsOf(kept).unfold, null);
  const undone = travelled(mendedCache(), "undo");
  assert.equal(nextMove(use(undone, { cache_compression: 6 }), "redo"), null);
  assert.deepEqual(settingsOf(travelled(undone, "redo")).unfold, MEND);
});

test("Undo of an act that ended a mend brings the mend back", () => {
  const kept = act(mendedCache(), "keep", { protect: ["B"] });
  assert.equal(settingsOf(kept).unfold, null);
  assert.deepEqual(travelled(kept, "undo").request, mendedCache().request);
});

test("a mend of the input waits for its fold, and no loss is offered to undo", () => {
  const flipped = use(mendedInput(), { fold: "cache" });
  assert.deepEqual([settingsOf(flipped).groups, nextMove(flipped, "undo")], [null, null]);
  const back = use(flipped, { fold: "input" });
  assert.deepEqual(back.request, mendedInput().request);
  assert.equal(nextMove(back, "undo").step.act, "mend");
  const undone = travelled(back, "undo");
  assert.equal(nextMove(undone, "undo"), null);
  assert.equal(nextMove(use(undone, { fold: "cache" }), "redo"), null);
});

test("groups that wait for their fold outlast other prompts and examples", () => {
  const flipped = use(mendedInput(), { fold: "cache" });
  const typed = use(flipped, { prompt: "Other" }, { fold: "input" });
  assert.equal(settingsOf(typed).groups, null);
  assert.deepEqual(settingsOf(use(typed, { prompt: "ABC" })).groups, [2, 1]);
  const returned = travelled(openExample(flipped, "Code"), "undo");
  assert.deepEqual(settingsOf(use(returned, { fold: "input" })).groups, [2, 1]);
});
