// What the page says of a result, and what the switch does to the request.

import assert from "node:assert/strict";
import { test } from "node:test";

import { withSettings } from "../../assets/web/lib/request.js";
import { followingFold } from "../../assets/web/lib/switching.js";
import { described } from "../../assets/web/views/pins/labels.js";
import { headline } from "../../assets/web/views/status/headline.js";
import { resultOf, set, start } from "./page.js";

test("the headline tells the saving of bytes, and what became of the answer", () => {
  const of = (bytes, parted, rights = []) =>
    headline({
      ...resultOf("AB"),
      standard: { cache_bytes: 400, right: rights[0] },
      grouped: { cache_bytes: bytes, right: rights[1] },
      agreement: { first_divergence: parted },
    });
  assert.equal(of(100, null), "Cache 4× smaller, same answer");
  assert.equal(of(390, 0), "Cache 1.03× smaller, but a different answer");
  assert.equal(of(160, 2, [true, true]), "Cache 2.5× smaller, still right, in other words");
  assert.equal(of(160, 2, [true, false]), "Cache 2.5× smaller, but the right answer is lost");
  assert.equal(of(160, 2, [true, null]), "Cache 2.5× smaller, but a different answer");
  assert.equal(of(400, null), "Nothing folded, same answer");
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
