// What is on show says which request made it, however the server's answers and the edits cross.

import assert from "node:assert/strict";
import { test } from "node:test";

import { halted, withoutTasks } from "../../assets/web/lib/changes.js";
import { sweepOnShow } from "../../assets/web/lib/derived.js";
import { followedUp } from "../../assets/web/lib/history.js";
import { savable } from "../../assets/web/lib/saving.js";
import { sweep } from "../../assets/web/live/additions.js";
import { setBoundary } from "../../assets/web/live/edits.js";
import { runRequest } from "../../assets/web/live/run.js";
import { statusLine } from "../../assets/web/views/status/line.js";
import { MARKS } from "../../assets/web/views/status/marks.js";
import { openFile, resultOf, set, type } from "./page.js";
import { LIMITS, connect, groupsOf } from "./server.js";

const CHANGED = "The settings have changed. Press Run to use them.";
const DONE = "Done in 1.0 s.";
const POINT = { rule: "learned", ratio: 2, kl: 1 };
const ANSWERS = ["answers", "entropy", "saved", "branches"];

const marked = ({ state }, mark = "Out of date") =>
  Object.keys(MARKS).filter((card) => MARKS[card](state) === mark);

/** A page with the groups of a typed prompt, and ways to have the server work on it. */
async function typed(context) {
  const { store, next, change } = connect(context);
  const begin = (task) => {
    task(store, LIMITS);
    return next();
  };
  const regroup = async () => (await next()).finish();
  const run = async () => (await begin(runRequest)).finish();
  async function startWriting() {
    const call = await begin(runRequest);
    const steps = { standard: [{ id: 1 }], grouped: [], following: [] };
    await call.send({ folded: groupsOf(resultOf("ABCD", call.body.settings)), steps });
    return call;
  }
  change(type, "ABCD");
  await regroup();
  const status = () => statusLine(store.state);
  return { store, next, change, begin, regroup, run, startWriting, status };
}

test("a setting changed during a run marks its answers", async (context) => {
  const { store, change, run, startWriting, status } = await typed(context);
  const call = await startWriting();
  change(set, { max_new_tokens: 5 });
  assert.equal(status(), `Writing… ${CHANGED}`);
  await call.finish();
  assert.deepEqual([status(), marked(store)], [CHANGED, ANSWERS]);
  await run();
  assert.deepEqual([status(), marked(store)], [DONE, []]);
});

test("groups that are no longer wanted hold nothing up", async (context) => {
  const { store, next, change, regroup } = await typed(context);
  change(type, "Late");
  const late = await next();
  change(type, "Something else");
  assert.equal(late.signal.aborted, true);
  await regroup();
  assert.equal(store.state.shown.result.prompt, "Something else");
});

test("once a prompt has run, its answers follow the slider", async (context) => {
  const { next, change, run, status } = await typed(context);
  change(set, { compression: 2 });
  assert.equal((await next()).name, "groups");
  await run();
  change(set, { compression: 3 });
  const stale = await next();
  change(set, { compression: 4 });
  const call = await next();
  assert.deepEqual([stale.signal.aborted, call.name], [true, "run"]);
  await call.finish();
  assert.equal(status(), DONE);
});

for (const turn of ["a first run", "a follow-up"]) {
  for (const positions of [[2], [2, 1.25]]) {
    test(`the slider at ${positions} during ${turn} gives answers for it`, async (context) => {
      const { store, next, change, run, startWriting, status } = await typed(context);
      if (turn === "a follow-up") {
        await run();
        change(followedUp, "ABCD");
      }
      const first = await startWriting();
      for (const compression of positions) change(set, { compression });
      const call = await next();
      assert.deepEqual([first.signal.aborted, call.name], [true, "run"]);
      assert.equal(call.body.settings.compression, positions.at(-1));
      await call.send({ result: resultOf("ABCD", call.body.settings) }, { done: true });
      assert.deepEqual([status(), marked(store), await next()], [DONE, [], undefined]);
    });
  }
}

test("a run that the slider ended is not started anew after Stop or typing", async (context) => {
  const { next, change, startWriting } = await typed(context);
  for (const [i, interrupt] of [halted, (state) => type(state, "Other")].entries()) {
    await startWriting();
    change(set, { compression: 2 + i });
    change(interrupt);
    const call = await next();
    assert.equal(call.name, "groups");
    await call.finish();
  }
});

test("a setting that changes nothing erases no answer", async (context) => {
  const { store, next, change, run, status } = await typed(context);
  await run();
  for (const changes of [{ threshold: 0.05 }, { seed: 7 }, { top_k: 5 }, { max_group: 16 }]) {
    change(set, changes);
    await (await next())?.finish();
    assert.equal(status(), DONE);
  }
  change(set, { decoder: "sample" });
  assert.deepEqual(marked(store), ANSWERS);
});

test("a space typed and deleted costs neither hand-made groups nor answers", async (context) => {
  const { store, change, regroup, run, status } = await typed(context);
  setBoundary(store, 1, false);
  await run();
  change(type, "ABCD ");
  await regroup();
  change(type, "ABCD");
  assert.deepEqual([status(), store.state.request.settings.groups], [DONE, [2, 1, 1]]);
});

test("a stopped run never passes for finished", async (context) => {
  const { store, change, startWriting, status } = await typed(context);
  const call = await startWriting();
  change(halted);
  assert.deepEqual([status(), call.signal.aborted], ["Stopped.", true]);
  change(set, { max_new_tokens: 5 });
  assert.equal(status(), `Stopped. ${CHANGED}`);
  change(set, { max_new_tokens: 48 });
  assert.deepEqual(marked(store, "Unfinished"), ANSWERS);
  assert.equal(savable(store.state).standard, undefined);
});

test("a sweep goes on beside a run, and lasts as long as it holds", async (context) => {
  const { store, next, change, begin, regroup, run, startWriting } = await typed(context);
  const writing = await startWriting();
  await (await begin(sweep)).send({ point: POINT }, { done: true });
  await writing.finish();
  change(set, { compression: 2 });
  await regroup();
  assert.deepEqual(savable(store.state).sweep, [POINT]);
  change(set, { seed: 1 }); // the random control draws from it
  assert.deepEqual([marked(store), await next()], [["sweep"], undefined]);
  await run();
  assert.equal(sweepOnShow(store.state), null);
});

test("a sweep is of the request as edited, and is not saved with another", async (context) => {
  const { store, change, begin, run } = await typed(context);
  await run();
  change(set, { max_new_tokens: 1 });
  const call = await begin(sweep);
  await call.send({ point: POINT }, { done: true });
  assert.equal(call.body.settings.max_new_tokens, 1);
  assert.equal(savable(store.state).sweep, undefined);
});

test("a stopped sweep says so, even when reopened", async (context) => {
  const { store, change, begin } = await typed(context);
  await (await begin(sweep)).send({ point: POINT });
  change(withoutTasks, "sweep");
  assert.deepEqual(marked(store, "Unfinished"), ["sweep"]);
  change(openFile, JSON.parse(JSON.stringify(savable(store.state))));
  assert.deepEqual(marked(store, "Unfinished"), ["sweep"]);
});
