import assert from "node:assert/strict";
import { test } from "node:test";

import { SHAPES, cacheBytes, cacheSum } from "../../assets/web/views/cache/large-models.js";
import { pastWindow, roomNeeded } from "../../assets/web/views/cache/large-models.js";
import { savedAndLost } from "../../assets/web/views/cache/ledger.js";
import { resultOf } from "./page.js";

const shape = (name) => SHAPES.find((each) => each.name.includes(name));

test("a token's cache is as many kibibytes as on paper", () => {
  // A layer of 8 heads holds 8 × 2 × 128 × 2 bytes, which is 4 KiB.
  const kibibytes = SHAPES.map((each) => cacheBytes(each, 1) / 1024);
  assert.deepEqual(kibibytes, [192, 128, 320, 504]);
  assert.equal(cacheBytes(shape("8B"), 131_072), 16 * 2 ** 30);
});

test("the sum names every factor of its result", () => {
  assert.equal(
    cacheSum(shape("70B"), 128_000),
    "128,000 tokens × 80 layers × 8 key-value heads × 2 (key and value) × 128 numbers × 2 bytes" +
      " = 41.9 GB.",
  );
  assert.match(cacheSum(shape("8B"), 1000), /= 0\.13 GB/);
});

test("the GPUs are counted with the weights", () => {
  // 29.4 + 196.6 GB is 2.8 GPUs, and 29.4 + 49.2 GB is just under one.
  assert.match(roomNeeded(shape("14B"), 1e6, 4), /about 29 GB.*3 GPUs, or 1 once/);
  assert.match(roomNeeded(shape("70B"), 1000, 4), /about 140 GB.*2 GPUs, folded or not/);
});

test("only a length past the model's window is warned of", () => {
  assert.equal(pastWindow(shape("8B"), 128_000), "");
  assert.equal(pastWindow(shape("14B"), 1e6), "");
  assert.match(pastWindow(shape("8B"), 250_000), /past the 131,072 tokens/);
});

/** Returns the column that lists an entry, for a run whose original took 1 s and 100 bytes. */
function columnOf(name, { fold = "input", seconds = 0.5, grouping = 0, bytes = 50 }) {
  const { saved, lost } = savedAndLost({
    ...resultOf("Why?", { fold }),
    standard: { cache_bytes: 100, prefill_positions: 4 },
    grouped: { cache_bytes: bytes, prefill_positions: 2 },
    agreement: { kl: 0.1, first_divergence: null },
    timings: { standard_prefill_s: 1, grouped_prefill_s: seconds, grouping_s: grouping },
  });
  const has = (entries) => entries.some(([each]) => each.startsWith(name));
  assert.notEqual(has(saved), has(lost));
  return has(saved) ? "Saved" : "Lost";
}

test("a cost that folding raised is listed as lost", () => {
  assert.equal(columnOf("Reading time", {}), "Saved");
  assert.equal(columnOf("Reading time", { seconds: 1.2 }), "Lost");
  assert.equal(columnOf("Reading time", { grouping: 0.7 }), "Lost");
  assert.equal(columnOf("Reading the question", { fold: "document" }), "Saved");
  assert.equal(columnOf("Reading the question", { fold: "document", seconds: 1.2 }), "Lost");
  assert.equal(columnOf("KV cache", {}), "Saved");
  assert.equal(columnOf("KV cache", { fold: "cache", bytes: 101 }), "Lost");
});
