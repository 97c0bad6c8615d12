"""What a run sends to the page, and what the page makes of lanes that go at different speeds."""

import threading

from playwright.sync_api import expect

from browser import visitor
from wordfold.compare.comparison import Comparison
from wordfold.engine.ticket import Ticket
from wordfold.schema.result import LANES, SoFar

STEPS = 8
# Keeps a copy of all that comes over Gradio's stream, as it is before Gradio applies its diffs.
LISTEN = """() => {
    const fetch = window.fetch;
    window.heard = "";
    window.fetch = async (...request) => {
        const response = await fetch(...request);
        if (response.url.includes("/queue/data")) {
            const copy = response.clone().body.pipeThrough(new TextDecoderStream());
            copy.pipeTo(new WritableStream({ write: (text) => void (window.heard += text) }))
                .catch(() => {});
        }
        return response;
    };
    window.stopListening = () => void (window.fetch = fetch);
}"""


def test_each_step_is_sent_once_however_the_lanes_keep_pace(page, monkeypatch):
    shown, finish, runs = dict.fromkeys(LANES, 0), threading.Event(), []
    snapshot, wait = Comparison.snapshot, Ticket.wait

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
    monkeypatch.setattr(Ticket, "wait", held_wait)
    page.evaluate(LISTEN)
    try:
        page.click("#wf-run")
        reach(grouped=3)
        page.locator("#wf-grouped > span").last.focus()
        expect(page.locator("#wf-choices")).to_contain_text("From groups")
        expect(page.locator("#wf-choices")).not_to_contain_text("parted")
        reach(standard=6, following=1)
        visitor.wait_for_plot(page, "entropy", "plot.data[0].x.length === 1")
        reach(following=7)
        visitor.wait_for_plot(page, "entropy", "plot.data[0].x.length === 6")
    finally:
        finish.set()
    expect(visitor.status(page)).to_contain_text("Done in")
    page.wait_for_function("/total_s.*process_completed/s.test(heard)")
    heard = page.evaluate("stopListening(), heard").replace("\\", "")

    assert heard.count('"logits":') == len(LANES) * STEPS
    assert heard.count('"relations":') == heard.count('"attention":') == 1
    saved = visitor.saved(page)
    assert {key: saved[key] for key in runs[0].outcome} == runs[0].outcome
