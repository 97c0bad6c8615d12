// The bars under the heatmap, where there are more tokens than pixels.

import assert from "node:assert/strict";
import { test } from "node:test";

import { range } from "../../assets/web/lib/range.js";
import { thinned } from "../../assets/web/views/heatmap/strip.js";

const TOKENS = 900;
const PATTERNS = {
  scattered: (place) => (place * 7) % 5 < 2,
  "in stretches": (place) => place % 100 < 40,
};

for (const [name, isJoined] of Object.entries(PATTERNS)) {
  test(`two fifths of the bars are joined if two fifths of the pairs are, ${name}`, () => {
    const bars = range(0, TOKENS).map((place) => ({
      x: place + 0.5,
      score: place,
      fate: isJoined(place) ? "joined" : "apart",
    }));
    assert.deepEqual(thinned(bars, 1, 0.5), bars);
    for (const step of [2, 5, 6, 10]) {
      const drawn = thinned(bars, step, 0.5);
      const joined = drawn.filter(({ fate }) => fate === "joined");
      assert.equal(drawn.length, TOKENS / step);
      assert.ok(Math.abs(joined.length - 0.4 * drawn.length) <= 1);
      // Each is the bar of a pair at its place.
      assert.ok(drawn.every(({ x, score }) => Math.abs(bars[score].x - x) < step / 2));
      assert.ok(drawn.every(({ fate, score }) => bars[score].fate === fate));
    }
  });
}
