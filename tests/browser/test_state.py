"""What happens between the views: each is drawn from the one state, so none can mislead."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pytest
from playwright.sync_api import Locator, Page, expect

from browser.visitor import (
    chips,
    control,
    download,
    plot,
    run,
    set_number,
    type_prompt,
    wait_for_plot,
)
from demo.server.operations import OPERATIONS, Message, Stream
from demo.teaching.site import recorded
from wordfold.compare.service import Service

PROMPT = "Which of the planets is the closest to the sun?"
CHANGED = "The settings have changed. Press Run to use them."
STORY = "Write a very long story about a dragon, in twenty chapters."
STORY_STEPS = 64  # enough that some are streamed before the result
Hold = Callable[[str], threading.Event]


@pytest.fixture
def hold(monkeypatch: pytest.MonkeyPatch) -> Iterator[Hold]:
    """A slow server: `hold(name)` keeps that operation's results back until its event is set."""
    releases: list[threading.Event] = []

    def start(name: str) -> threading.Event:
        operation, release = OPERATIONS[name], threading.Event()

        def held(service: Service, asked: Message) -> Stream:
            with closing(operation(service, asked)) as stream:
                for message in stream:
                    while message and "result" in message and not release.wait(0.1):
                        yield None
                    yield message

        monkeypatch.setitem(OPERATIONS, name, held)
        releases.append(release)
        return release

    yield start
    for release in releases:
        release.set()


def status(page: Page) -> Locator:
    return page.locator("#wf-status")


def start_writing(page: Page) -> None:
    type_prompt(page, STORY)
    set_number(page, "max_new_tokens", STORY_STEPS)
    page.click("#wf-run")
    expect(status(page)).to_have_text("Writing…")


def sweep(page: Page) -> None:
    page.click("#wf-sweep summary")
    page.click("#wf-run-sweep")
    expect(page.locator("#wf-sweep-says")).to_contain_text("of 5 compressions")
    expect(page.locator("#wf-run-sweep")).to_have_text("Try five compressions")


def reopen(page: Page, result: dict[str, Any]) -> None:
    page.click("#wf-files summary")
    content = json.dumps(result).encode()
    page.set_input_files("#wf-open", {"name": "r.json", "mimeType": "", "buffer": content})
    expect(page.locator("#wf-files-status")).to_have_text("Opened r.json.")


def test_a_setting_changed_during_a_run_marks_its_answers(page: Page, hold: Hold) -> None:
    release = hold("run")
    start_writing(page)
    set_number(page, "max_new_tokens", 5)
    expect(status(page)).to_have_text(f"Writing… {CHANGED}")
    release.set()
    expect(status(page)).to_have_text(CHANGED)
    set_number(page, "max_new_tokens", STORY_STEPS)
    expect(status(page)).to_contain_text("Done in")


def test_an_edit_marks_the_views_until_it_is_taken_back(page: Page, hold: Hold) -> None:
    release, box = hold("groups"), page.locator("#wf-prompt textarea")
    example, pressed = box.input_value(), page.locator('#wf-examples [aria-pressed="true"]')
    answer = page.locator("#wf-standard").inner_text()
    with page.expect_request("**/queue/join*"):
        box.fill(PROMPT)
    expect(status(page)).to_contain_text("The views below are from before.")
    expect(pressed).to_have_count(0)
    box.fill(example)
    expect(status(page)).to_have_text("A recorded example.")
    expect(pressed).to_have_count(1)
    expect(page.locator("#wf-standard")).to_have_text(answer)
    page.evaluate("""() => {
        const chips = document.getElementById("wf-chips");
        window.drawn = [];
        new MutationObserver(() => drawn.push(chips.textContent))
          .observe(chips, { childList: true });
    }""")
    release.set()
    type_prompt(page, "Something else")
    assert page.evaluate("drawn") == ["Something else"]  # never the late groups of PROMPT


def test_a_stopped_run_never_passes_for_finished(page: Page, hold: Hold) -> None:
    hold("run")
    start_writing(page)
    page.click("#wf-stop")
    expect(status(page)).to_have_text("Stopped.")
    set_number(page, "max_new_tokens", 5)
    expect(status(page)).to_have_text(f"Stopped. {CHANGED}")
    set_number(page, "max_new_tokens", STORY_STEPS)
    expect(status(page)).to_have_text("Stopped.")
    expect(page.locator("#wf-ledger")).to_be_empty()
    assert "standard" not in json.loads(download(page, "Result as JSON"))


def test_a_refusal_goes_when_the_request_is_put_right(page: Page) -> None:
    box = page.locator("#wf-prompt textarea")
    example = box.input_value()
    box.fill("")
    expect(page.locator("#wf-error")).to_contain_text("prompt is empty")
    expect(status(page)).to_have_text("The views below are from before.")
    box.fill(example)
    expect(page.locator("#wf-error")).to_be_hidden()
    expect(status(page)).to_have_text("A recorded example.")


def test_quick_merges_on_a_slow_server_all_count(page: Page, hold: Hold) -> None:
    set_number(page, "compression", 1)
    type_prompt(page, "a b c d e f g h i j")
    release = hold("groups")
    for left, right in ("ab", "cd", "ef", "gh", "ij"):
        page.get_by_title(f"Merge “{left}” and “{right}”").click()
    release.set()
    expect(page.locator(".wf-group")).to_have_text(["a b", " c d", " e f", " g h", " i j"])
    set_number(page, "max_group", 2)
    expect(status(page)).to_contain_text("These groups are live")
    page.get_by_title("Merge “b” and “c”").click()
    expect(page.locator("#wf-reason")).to_contain_text("A group holds 2 tokens at most")
    page.click("#wf-undo-hand")
    expect(page.locator(".wf-group")).to_have_count(10)


def test_a_sweep_draws_during_a_run_and_outlasts_it(page: Page, hold: Hold) -> None:
    release = hold("run")
    type_prompt(page, PROMPT)
    set_number(page, "max_new_tokens", 2)
    page.click("#wf-run")
    sweep(page)
    release.set()
    expect(status(page)).to_contain_text("Done in")
    points = json.loads(download(page, "Result as JSON"))["sweep"]
    set_number(page, "compression", 2)
    expect(status(page)).to_contain_text("These groups are live")
    groups_alone = json.loads(download(page, "Result as JSON"))
    run(page, 2)
    assert json.loads(download(page, "Result as JSON"))["sweep"] == points != []
    run(page, 3)
    expect(page.locator("#wf-sweep-says")).not_to_contain_text("On this prompt")
    reopen(page, groups_alone)


def test_a_sweep_is_of_the_request_as_edited(page: Page) -> None:
    type_prompt(page, PROMPT)
    run(page, 3)
    set_number(page, "max_new_tokens", 1)
    expect(status(page)).to_have_text(CHANGED)
    with page.expect_request("**/queue/join*") as asked:
        sweep(page)
    assert asked.value.post_data_json["event_data"]["settings"]["max_new_tokens"] == 1
    assert "sweep" not in json.loads(download(page, "Result as JSON"))


def test_the_sweep_has_a_line_for_each_of_its_rules(page: Page) -> None:
    rules = ("attention", "<b>mine</b>", "random")
    points = [
        {"rule": rule, "ratio": ratio, "kl": ratio * place}
        for ratio in (1.25, 1.5)
        for place, rule in enumerate(rules, 1)
    ]
    reopen(page, recorded()["examples"][0]["result"] | {"sweep": points})
    page.click("#wf-sweep summary")
    wait_for_plot(page, "sweep", "plot.data?.length")
    lines = plot(page, "sweep", "plot.data.filter((trace) => trace.mode === 'lines+markers')")
    assert sorted(line["y"] for line in lines) == [[1.25, 1.5], [2.5, 3], [3.75, 4.5]]
    assert len({line["marker"]["color"] for line in lines}) == len(rules)
    expect(page.locator("#wf-sweep-plot .legend")).to_contain_text("by the <b>mine</b> rule")
    expect(page.locator("#wf-sweep-says")).to_contain_text("<b>mine</b> rule drifts less")


def test_the_controls_follow_the_request(page: Page) -> None:
    examples = recorded()["examples"]
    for example in reversed(examples[1:]):
        page.get_by_role("button", name=example["title"], exact=True).dispatch_event("click")
    last = examples[1]["result"]
    compression = control(page, "compression").locator("input[type=number]")
    expect(compression).to_have_value(str(last["settings"]["compression"]))
    expect(page.locator("#wf-prompt textarea")).to_have_value(last["prompt"])
    expect(status(page)).to_have_text("A recorded example.")
    assert len(chips(page)) == last["compression"]["groups"]
    control(page, "thinking").locator("input").check()
    expect(control(page, "temperature").locator("input[type=number]")).to_have_value("0.6")


def test_pointing_at_a_plot_reads_it(page: Page) -> None:
    page.locator("#wf-heatmap-plot .nsewdrag").hover(position={"x": 30, "y": 200})
    expect(page.locator("#wf-cell")).to_contain_text("% of its attention to")
    page.locator("#wf-entropy-plot .nsewdrag").first.hover(position={"x": 20, "y": 20})
    expect(page.locator("#wf-top-five")).to_contain_text("Token 1,")
    expect(page.locator("#wf-standard .wf-lit")).to_have_attribute("data-index", "0")


def test_stop_ends_a_file_of_prompts(page: Page) -> None:
    set_number(page, "max_new_tokens", 1000)
    page.click("#wf-files summary")
    content = "\n".join(json.dumps({"prompt": STORY}) for _ in range(20)).encode()
    page.set_input_files("#wf-upload", {"name": "p.jsonl", "mimeType": "", "buffer": content})
    expect(page.locator("#wf-files-status")).to_have_text("Running: 0 of 20 rows of p.jsonl.")
    page.click("#wf-stop-batch")
    expect(page.locator("#wf-files-status")).to_have_text("Stopped: 0 of 20 rows of p.jsonl.")
    expect(page.locator("#wf-stop-batch")).to_be_hidden()


def test_only_the_live_pages_modules_are_served(page: Page) -> None:
    def status_of(name: str) -> int:
        return page.request.get(f"{page.url}page/web/{name}").status

    assert status_of("lib/store.js") == 200
    assert {status_of("icon.svg"), status_of("..%2Fadapters%2FREADME.md")} == {404}
