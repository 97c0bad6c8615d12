// What a file's table counts, and that no table is lost to the next.

import assert from "node:assert/strict";
import { test } from "node:test";

import { withNewTable, withTable } from "../../assets/web/lib/tables.js";
import { totalsOf } from "../../assets/web/live/files/outcomes.js";
import { resultOf, start } from "./page.js";

const rowWith = ([standard, grouped]) => ({
  row: { ...resultOf("AB"), standard: { right: standard }, grouped: { right: grouped } },
});
const totals = (...marks) => totalsOf(marks.map(rowWith));

test("answers that are not judged are counted apart, in each lane", () => {
  assert.equal(
    totals([true, true], [true, null], [false, null], [null, false], []),
    "Right: 2 of 3 original, 1 of 2 folded. Not judged: 1 original, 2 folded. " +
      "1 row had no expected answer. Model: here.",
  );
  assert.equal(totals([null, null]), "Not judged: 1 original, 1 folded. Model: here.");
});

test("every earlier table can be had back, and one that was running is stopped", () => {
  const tables = ["a", "b", "c"].map((name) => ({ name, outcomes: [name], goesOn: true }));
  const third = tables.reduce(withNewTable, start());
  const first = withTable(third, third.otherBatches[0]);
  assert.deepEqual([first.batch.outcomes, first.batch.goesOn], [["a"], false]);
  const listed = first.otherBatches.map(({ number, name }) => `${number}${name}`);
  assert.deepEqual(listed, ["2b", "3c"]);
  assert.equal(withNewTable(first, tables[0]).batch.number, 4);
});
