"""What is on show says which request made it. tests/web/state.test.js has the logic."""

import json
import re

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import PROMPT, mark, run, saved, set_number, status, type_prompt
from wordfold.schema import limits

STEPS = 24  # enough that some are streamed before the result


def start_writing(page):
    type_prompt(page, PROMPT)
    set_number(page, "max_new_tokens", STEPS)
    page.click("#wf-run")
    expect(status(page)).to_have_text("Writing…")


def test_a_stopped_run_is_marked_and_can_be_run_again_from_its_card(page, hold, slow_steps):
    release = hold("run")
    start_writing(page)
    page.click("#wf-stop")
    expect(mark(page, "answers")).to_have_text("Unfinished")
    expect(page.locator("#wf-ledger")).to_be_empty()
    groups_alone = saved(page)
    release.set()
    set_number(page, "max_new_tokens", 5)
    expect(page.locator(".wf-marked:visible h2")).to_contain_text(["Answers", "Entropy"])
    page.locator("#wf-answers").get_by_role("button", name="Run again").click()
    expect(page.locator("#wf-standard > span")).to_have_count(5)
    expect(page.locator(".wf-marked")).to_have_count(0)
    visitor.reopen(page, groups_alone)


def test_the_slider_moved_during_a_first_run_gives_its_answers(page, hold, slow_steps):
    release = hold("run")
    start_writing(page)
    with page.expect_request("**/stream/run"):
        set_number(page, "compression", 2)
    release.set()
    expect(status(page)).to_contain_text("Done in")
    result = saved(page)
    assert (result["settings"]["compression"], len(result["grouped"]["steps"])) == (2, STEPS)


def test_an_edit_marks_the_views_until_it_is_taken_back(page, hold):
    hold("groups")
    box = visitor.prompt_box(page)
    example, menu = box.input_value(), page.locator("#wf-examples")
    answer = page.locator("#wf-standard").inner_text()
    with page.expect_request("**/stream/groups"):
        box.fill(PROMPT)
    for card in ("groups", "heatmap", "answers", "entropy", "sweep"):
        expect(mark(page, card)).to_have_text("Out of date")
    expect(menu).to_have_value("")
    box.fill(example)
    expect(status(page)).to_have_text("A recorded example.")
    expect(menu).to_have_value("too-far")
    expect(page.locator("#wf-standard")).to_have_text(answer)


def test_both_reading_times_show_and_say_how_they_were_taken(page, served, slow_steps):
    time = page.locator("#wf-ledger dl > div").filter(has_text="Reading time")
    type_prompt(page, "A prompt that only this test asks.")
    run(page, 2)
    expect(time).to_contain_text(re.compile(r"\d → \d"))
    set_number(page, "compression", 2)
    expect(time).to_contain_text(re.compile(r"\d → .*the first from an earlier run"))
    with served.pool.first.service.compare(PROMPT, {"max_new_tokens": 1000}):
        run(page, 3)
    expect(time).to_contain_text("other work ran too")


def test_a_stopped_sweep_is_marked(page, slow_steps, monkeypatch):
    monkeypatch.setattr(limits, "RUNNING_REQUESTS", 1)
    monkeypatch.setattr(limits, "RESERVE_CACHE_BYTES", 0)
    type_prompt(page, PROMPT)
    set_number(page, "max_new_tokens", STEPS)
    visitor.unfold(page, "sweep")
    page.click("#wf-run-sweep")
    visitor.wait_for_plot(page, "sweep", "plot.data[0].x.length === 1")
    page.get_by_role("button", name="Stop the sweep").click()
    expect(mark(page, "sweep")).to_have_text("Unfinished")


def test_the_sweep_has_a_line_for_each_of_its_rules(page):
    rules = ("learned", "<b>mine</b>", "random")
    points = [
        {"rule": rule, "ratio": ratio, "kl": ratio * place}
        for ratio in (1.25, 1.5)
        for place, rule in enumerate(rules, 1)
    ]
    visitor.reopen(page, visitor.START["result"] | {"sweep": points})
    page.click("#wf-sweep summary")
    expect(page.locator("#wf-sweep-plot .legend")).to_contain_text("by the <b>mine</b> rule")
    lines = visitor.plot(page, "sweep", "plot.data.filter((one) => one.mode === 'lines+markers')")
    assert sorted(line["y"] for line in lines) == [[1.25, 1.5], [2.5, 3], [3.75, 4.5]]
    assert len({line["marker"]["color"] for line in lines}) == len(rules)
    expect(page.locator("#wf-sweep-says")).to_contain_text("<b>mine</b> rule drifts less")
    expect(page.locator("#wf-sweep-says")).to_contain_text(
        "96 test questions, it clearly beats chance at 2 of 2"
    )


def test_stop_ends_a_file_of_prompts(page, slow_steps):
    set_number(page, "max_new_tokens", 1000)
    content = "\n".join(json.dumps({"prompt": PROMPT}) for _ in range(20)).encode()
    visitor.upload(page, "upload", "p.jsonl", content)
    page.click("#wf-run-file")
    expect(page.locator("#wf-files-status")).to_have_text("Running: 0 of 20 rows of p.jsonl.")
    page.click("#wf-stop-batch")
    expect(page.locator("#wf-files-status")).to_have_text("Stopped: 0 of 20 rows of p.jsonl.")
    expect(page.locator("#wf-stop-batch")).to_be_hidden()
