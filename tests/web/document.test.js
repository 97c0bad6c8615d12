// The document goes wherever its prompt goes, and a fold that ends before the question says so.

import assert from "node:assert/strict";
import { test } from "node:test";

import { groupsAreStale } from "../../assets/web/lib/derived.js";
import { groupsOnShow, keepersOf } from "../../assets/web/lib/heads.js";
import { followedUp } from "../../assets/web/lib/history.js";
import { sameQuestion } from "../../assets/web/lib/likeness.js";
import { bodyOf, withSettings } from "../../assets/web/lib/request.js";
import { travelled } from "../../assets/web/lib/undo.js";
import { outOfExample } from "../../assets/web/teach/recorded.js";
import { groupsTitle } from "../../assets/web/views/groups/captions.js";
import { described } from "../../assets/web/views/pins/labels.js";
import { saving } from "../../assets/web/views/status/headline.js";
import { openExample, openFile, resultOf, set, start, type } from "./page.js";

const MILL = "Ada built the mill.";

/** Of ten tokens, the first eight are folded: into two groups in one head, and three in the other. */
function foldedBeforeTheQuestion() {
  const heads = [
    [1, 7],
    [1, 6, 1],
  ];
  return {
    ...resultOf("ABCDEFGH??", { fold: "document" }),
    cache: { groups: [heads], shown: [0, 1], covered: 8 },
    compression: { tokens: 8, groups: 3, ratio: 4 },
  };
}

test("another document makes the views out of date", () => {
  assert.equal(groupsAreStale(set(start(), { document: MILL })), true);
});

test("a request from before there were documents is one without a document", () => {
  const { request } = start();
  assert.equal(sameQuestion(request, withSettings(request, { document: undefined })), true);
});

test("a follow-up sends the document once, beside the turns", () => {
  const asked = openFile(start(), resultOf("Who?", { document: MILL }));
  const { prompt, settings } = bodyOf(followedUp(asked, "When?").request);
  assert.deepEqual(
    prompt.map(({ content }) => content),
    ["Who?", "Paris", "When?"],
  );
  assert.equal(settings.document, MILL);
});

test("Undo brings a prompt back with its own document, and Redo the newer one", () => {
  const own = set(type(start(), "Who?"), { document: MILL });
  const newer = set(openExample(own, "Another example"), { document: "Bo sold the mill." });
  const undone = travelled(newer, "undo");
  assert.deepEqual(undone.request, own.request);
  assert.deepEqual(travelled(undone, "redo").request, newer.request);
});

test("a new question keeps an example's document, and not its expected answer", () => {
  const result = resultOf("Who?", { document: MILL, expected: "Ada" });
  const state = openFile(start(), result);
  const edit = { ...state.request, prompt: "What?" };
  const { settings } = outOfExample(state, edit, { examples: [{ result }] });
  assert.deepEqual([settings.document, settings.expected], [MILL, ""]);
});

test("pinned runs of one question name their documents", () => {
  const pins = [resultOf("Who?", { document: MILL }), resultOf("Who?")];
  assert.match(described(pins[0], pins, {}), /Document: Ada built the mill\.$/);
  assert.match(described(pins[1], pins, {}), /Document: none$/);
});

test("the question's tokens stand alone, and are not counted as folded", () => {
  const result = foldedBeforeTheQuestion();
  const state = openFile(start(), result);
  const texts = groupsOnShow(state).map(({ text }) => text);
  assert.deepEqual(texts, ["A", "BCDEFG", "H", "?", "?"]);
  assert.equal(groupsTitle(state), "In layer 0, head 1: 8 tokens in 3 groups");
  assert.deepEqual(
    keepersOf(result.cache, result).map(({ count }) => count),
    [2, 0, 0, 0, 0, 0, 0, 1],
  );
});

test("before there are answers, the saving counts the question too", () => {
  // Eight tokens in the room of two, and two more, take the room of four.
  assert.equal(saving(foldedBeforeTheQuestion()), "Cache 2.5× smaller");
});
