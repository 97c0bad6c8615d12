// How a sweep's points become lines.

import assert from "node:assert/strict";
import { test } from "node:test";

import { foldNamed } from "../../assets/web/lib/folds.js";
import { linesOf } from "../../assets/web/views/sweep/lines.js";

function pointsOf(...methods) {
  return [2, 4].flatMap((x) => methods.map(([rule, merge]) => ({ rule, merge, x, value: 1 })));
}

test("each rule that evicts has a line of its own, under its own name", () => {
  const points = pointsOf(
    ["learned", "cache"],
    ["learned", "drop"],
    ["snapkv", "drop"],
    ["streaming", "drop"],
    ["key-norm", "drop"],
  );
  const lines = linesOf(points, foldNamed("cache"), "trained");
  assert.deepEqual(
    lines.map(({ words }) => words),
    [
      "by the learned rule",
      "dropping tokens",
      "by SnapKV",
      "by StreamingLLM",
      "by the key-norm rule",
    ],
  );
  assert.ok(lines.every((line) => line.points.length === 2));
});

test("two rules with the same merge never share a line or a name", () => {
  const points = pointsOf(["attention", "untrained"], ["random", "untrained"]);
  assert.deepEqual(
    linesOf(points, foldNamed("input"), "trained").map(({ words }) => words),
    ["merging untrained by the attention rule", "merging untrained at random"],
  );
});
