"""What the page makes of lanes that go at different speeds."""

import threading

from playwright.sync_api import expect

from browser import visitor
from wordfold.compare.comparison import Comparison
from wordfold.engine.job import Future
from wordfold.schema.result import LANES, SoFar

STEPS = 8


def test_the_steps_show_as_they_come_however_the_lanes_keep_pace(page, monkeypatch):
    shown, finish, runs = dict.fromkeys(LANES, 0), threading.Event(), []
    snapshot, wait = Comparison.snapshot, Future.wait

    def paced_snapshot(self):
        whole = snapshot(self)
        return whole and SoFar(whole.folded, {n: whole.steps[n][: shown[n]] for n in LANES})

    def held_wait(self, *timeout):
        if isinstance(self.job, Comparison):
            runs.append(self)
            if not finish.wait(*timeout):
                return False
        return wait(self, *timeout)

    def reach(**lengths):
        shown.update(lengths)
        for lane in ("standard", "grouped"):
            expect(page.locator(f"#wf-{lane} > span")).to_have_count(shown[lane])

    visitor.type_prompt(page, visitor.PROMPT)
    visitor.set_number(page, "max_new_tokens", STEPS)
    monkeypatch.setattr(Comparison, "snapshot", paced_snapshot)
    monkeypatch.setattr(Future, "wait", held_wait)
    try:
        page.click("#wf-run")
        reach(grouped=3)
        page.locator("#wf-grouped > span").last.focus()
        expect(page.locator("#wf-step")).to_contain_text("Token 3,")
        reach(standard=6, following=1)
        visitor.wait_for_plot(page, "entropy", "plot.data[0].x.length === 1")
        reach(following=7)
        visitor.wait_for_plot(page, "entropy", "plot.data[0].x.length === 6")
    finally:
        finish.set()
    expect(visitor.status(page)).to_contain_text("Done in")
    saved = visitor.saved(page)
    assert {key: saved[key] for key in runs[0].outcome} == runs[0].outcome
