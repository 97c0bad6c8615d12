// What the page says of a result, and what the switch does to the request.

import assert from "node:assert/strict";
import { test } from "node:test";

import { needsGroups } from "../../assets/web/lib/derived.js";
import { withSettings } from "../../assets/web/lib/request.js";
import { followingFold } from "../../assets/web/lib/switching.js";
import { differingSteps } from "../../assets/web/views/answers/differences.js";
import { driftWord } from "../../assets/web/views/entropy/drift.js";
import { described } from "../../assets/web/views/pins/labels.js";
import { momentsOf } from "../../assets/web/views/replay/frames.js";
import { headline } from "../../assets/web/views/status/headline.js";
import { resultOf, set, start, type } from "./page.js";

test("the headline tells the saving of bytes, and what became of the answer", () => {
  const of = (bytes, parted, rights = []) =>
    headline({
      ...resultOf("AB"),
      standard: { cache_bytes: 400, right: rights[0] },
      grouped: { cache_bytes: bytes, right: rights[1] },
      agreement: { first_divergence: parted },
    });
  assert.equal(of(100, null), "It kept a quarter of its memory, and gave the same answer");
  assert.equal(of(399, 0), "It kept 99% of its memory, and answered differently");
  assert.equal(of(160, 2, [true, true]), "It kept 40% of its memory, and still knows");
  assert.equal(of(200, 2, [true, false]), "It kept half of its memory, and got it wrong");
  assert.equal(of(160, 2, [true, null]), "It kept 40% of its memory, and answered differently");
  assert.equal(of(400, null, [false, false]), "It kept all its memory, and gave the same answer");
});

test("the words that differ are marked, and not those that only moved", () => {
  const marked = (...answers) => {
    const [standard, grouped] = answers.map((text) => ({
      steps: text.split("|").map((piece) => ({ text: piece })),
    }));
    const result = { standard, grouped, agreement: { first_divergence: 0 } };
    return ["standard", "grouped"].map((lane) =>
      differingSteps(result, lane)
        .map((index) => result[lane].steps[index].text)
        .join(""),
    );
  };
  assert.deepEqual(
    marked("In|grid| Hal|vorsen| built| it", "It| was| built| by| Ingrid| Hal|ter"),
    [" Halvorsen", " was by Halter"],
  );
  assert.deepEqual(marked("A| beats| B", "B| beats| A").map(Boolean), [true, true]);
  assert.deepEqual(marked("Yes|.", " Yes|."), ["Yes", " Yes"]);
});

test("drift has a word for each factor of ten", () => {
  assert.deepEqual([0, 0.01, 0.099, 0.1, 3].map(driftWord), [
    "tiny",
    "small",
    "small",
    "large",
    "huge",
  ]);
});

test("a replay of the document fold reads the question after it has folded", () => {
  const answer = (bytes) => ({ cache_bytes: bytes, prefill_positions: 10, steps: [{}, {}] });
  const moments = momentsOf({
    ...resultOf("ABCDEFGHIJ", { fold: "document" }),
    cache: { covered: 8 },
    standard: answer(1000),
    grouped: answer(400),
  });
  assert.deepEqual(
    moments.slice(7).map(({ stage, read, foldedBytes }) => [stage, read, foldedBytes]),
    [
      ["read", 8, 800],
      ["fold", 8, 200],
      ["read", 9, 300],
      ["read", 10, 400],
      ["write", 10, 400],
      ["write", 10, 500],
    ],
  );
});

test("typing spends no GPU quota", () => {
  const typed = (fold) => {
    const state = type(set(start(), { fold }), "Another prompt");
    return { ...state, baseline: { ...state.baseline, spendsQuota: true } };
  };
  assert.equal(needsGroups(typed("input")), true);
  assert.equal(needsGroups(typed("cache")), false);
});

test("a fold comes back as it was left", () => {
  const flip = (state, fold) => ({
    ...state,
    ...followingFold(state, withSettings(state.request, { fold })),
  });
  const first = set(start(), { rule: "attention", compression: 2 });
  const other = flip(first, "cache");
  const { rule, compression } = other.request.settings;
  assert.deepEqual([rule, compression], ["learned", 4]);
  assert.deepEqual(flip(other, "input").request, first.request);
});

test("pinned runs name their fold", () => {
  const pins = ["input", "cache"].map((fold) => ({
    ...resultOf("AB", { fold }),
    model: { name: "here", merge: "drop" },
  }));
  assert.deepEqual(
    pins.map((pin) => described(pin, pins, {})),
    ["input fold · tokens dropped · learned rule", "cache fold · tokens dropped · learned rule"],
  );
});

test("pinned runs say how they differ, however late in their text", () => {
  const passage = "A long passage that is the same in all of the runs. ".repeat(3);
  const pins = [
    resultOf(`${passage}Who?`),
    resultOf(`${passage}When?`),
    resultOf(`${passage}Who?`, { seed: 7 }),
    resultOf(`${passage}Who?`, { system: "Be brief." }),
  ];
  const labels = pins.map((pin) => described(pin, pins, { seed: "Seed" }));
  assert.equal(new Set(labels).size, pins.length);
  assert.match(labels[1], /….*When\?/);
  assert.match(labels[2], /Seed: 7/);
});
