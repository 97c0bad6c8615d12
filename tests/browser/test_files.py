"""A file's run: its marks, and that nothing cuts it short for good."""

import csv
import io
import json
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect

from browser import visitor
from browser.visitor import download, set_number, upload
from demo.server.operations import OPERATIONS

RIGHT, WRONG = "✓ right", "✗ wrong"
ROWS, STEPS = 40, 150  # of a large table


@pytest.fixture
def gate(monkeypatch):
    """Rows after the third wait for `gate.set()`. `gate.asked` has the lines of each call."""
    gate, batch = threading.Event(), OPERATIONS["batch"]
    gate.asked = []

    def held(service, asked):
        gate.asked.append([row["line"] for row in asked["rows"]])
        with closing(batch(service, asked)) as stream:
            for message in stream:
                while message and message["row"]["line"] > 3 and not gate.wait(0.1):
                    yield None
                yield message

    monkeypatch.setitem(OPERATIONS, "batch", held)
    yield gate
    gate.set()


def says(page):
    return page.locator("#wf-files-status")


def results(page):
    return [json.loads(line) for line in download(page, "Results as JSON Lines").splitlines()]


def summary(page):
    return list(csv.DictReader(io.StringIO(download(page, "Summary as CSV").decode("utf-8-sig"))))


def test_a_run_carries_on_after_a_stop_a_reload_and_a_cut(page, gate):
    prompts = [f"Count to {n}" for n in range(1, 11)]
    set_number(page, "max_new_tokens", 2)
    upload(page, "upload", "p.txt", "\n".join(prompts).encode())
    page.click("#wf-run-file")
    expect(says(page)).to_have_text("Running: 3 of 10 rows of p.txt.")
    set_number(page, "max_new_tokens", 5)

    page.click("#wf-stop-batch")
    expect(page.locator("#wf-totals")).to_contain_text("7 rows did not run.")
    expect(page.locator("#wf-rows tr").last).to_contain_text("Count to 10Not run")
    assert [(row["prompt"], "error" in row) for row in results(page)] == [
        (prompt, i >= 3) for i, prompt in enumerate(prompts)
    ]
    assert sum(row["error"].startswith("Not run") for row in summary(page)) == 7

    with page.expect_response("**/stream/batch"):
        page.get_by_role("button", name="Carry on").click()
    with page.expect_response("**/stream/batch"):
        page.reload()
    expect(says(page)).to_have_text("Running: 3 of 10 rows of p.txt.")
    page.context.set_offline(True)
    expect(says(page)).to_contain_text("Waiting for the server: 3 of 10")
    gate.set()
    page.context.set_offline(False)
    expect(says(page)).to_have_text("Done: 10 of 10 rows of p.txt.")
    rows = results(page)
    assert [row["prompt"] for row in rows] == prompts
    assert {len(row["standard"]["steps"]) for row in rows} == {2}
    assert {lines[0] for lines in gate.asked[1:]} == {4}


def test_each_row_and_each_pin_is_judged_by_its_own_reference(page, core):
    settings = {"max_new_tokens": 3, "compression": 1, "system": "Answer briefly."}
    said = core.compare("ABC", settings).result()["standard"]["text"].strip()
    rows = [
        {"prompt": "ABC", "answer": ["never said", said]},
        {"prompt": "DEF", "answer": "nor this"},
        {"prompt": "GHI"},
        {"prompt": " "},
    ]
    box = visitor.control(page, "expected").locator("input, textarea")
    box.fill("left on the page")
    set_number(page, "max_new_tokens", 3)
    set_number(page, "compression", 1)
    upload(page, "upload", "p.jsonl", "\n".join(map(json.dumps, rows)).encode())
    page.click("#wf-run-file")
    marks = page.locator("#wf-rows .wf-verdict")
    pins = page.locator("#wf-pins .wf-verdict")
    expect(marks).to_have_text([RIGHT, RIGHT, WRONG, WRONG, "", ""])
    expect(page.locator("#wf-totals")).to_contain_text(
        "Right: 1 of 2 original, 1 of 2 folded. 1 row had no expected answer. "
        f"1 row did not run. Model: {core.folding.describe()['name']}."
    )
    saved = results(page)

    page.get_by_role("button", name="ABC", exact=True).click()
    expect(box).to_have_value(f"never said\n{said}")
    visitor.more(page, "answers").click("#wf-pin")
    box.fill("never said\nnor that")
    expect(pins).to_have_text([WRONG])
    box.fill(f"{said}\nnor that")
    expect(pins).to_have_text([RIGHT])
    expect(page.locator("#wf-both .wf-verdict")).to_have_text([RIGHT, RIGHT])
    visitor.follow(page, visitor.link(page))
    page.get_by_role("button", name="DEF", exact=True).click()
    visitor.more(page, "answers").click("#wf-pin")
    expect(pins).to_have_text([RIGHT, WRONG])

    for row in saved[:2]:  # as a release with a faultier verdict might have saved them
        for lane in ("standard", "grouped"):
            row[lane]["right"] = not row[lane]["right"]
    upload(page, "open", "old.jsonl", "\n".join(map(json.dumps, saved)).encode())
    expect(says(page)).to_contain_text("old.jsonl")
    expect(marks).to_have_text([RIGHT, RIGHT, WRONG, WRONG, "", ""])
    visitor.reopen(page, saved[0] | {"pinned": [saved[1]]})
    expect(page.locator("#wf-both .wf-verdict")).to_have_text([RIGHT, RIGHT])
    expect(pins).to_have_text([WRONG])


def test_a_table_tells_each_rows_fold_and_saving_and_outlasts_the_next_file(page):
    set_number(page, "max_new_tokens", 2)
    rows = [
        {"prompt": visitor.PROMPT, "fold": fold, "compression": 3} for fold in ("input", "cache")
    ]
    upload(page, "upload", "first.jsonl", "\n".join(map(json.dumps, rows)).encode())
    page.click("#wf-run-file")
    expect(says(page)).to_have_text("Done: 2 of 2 rows of first.jsonl.")
    first = results(page)
    for row, result in zip(page.locator("#wf-rows tr").all(), first, strict=True):
        fold, saving = row.locator("td").all_text_contents()[5:7]
        ratio = result["standard"]["cache_bytes"] / result["grouped"]["cache_bytes"]
        assert fold == result["settings"]["fold"]
        assert float(saving.split()[1].rstrip("×")) == pytest.approx(ratio, abs=0.051)
        row.get_by_role("button").click()
        expect(page.locator("#wf-headline")).to_contain_text(f"{1 / ratio:.0%} of its memory")

    upload(page, "upload", "second.txt", b"Hello")
    page.click("#wf-run-file")
    expect(says(page)).to_have_text("Done: 1 of 1 row of second.txt.")
    page.reload()
    page.get_by_role("button", name="first.jsonl").click()
    expect(says(page)).to_have_text("Done: 2 of 2 rows of first.jsonl.")
    assert results(page) == first
    page.get_by_role("button", name="second.txt").click()
    expect(page.locator("#wf-rows button")).to_have_text("Hello")


def test_a_large_table_outlasts_a_reload_but_not_its_tab(visit, served, core):
    page, result = visit(), core.compare(visitor.PROMPT, {"max_new_tokens": STEPS}).result()
    lines = "\n".join(json.dumps(result | {"line": n + 1}) for n in range(ROWS))
    assert len(lines) > 6_000_000  # more than sessionStorage holds
    upload(page, "open", "all.jsonl", lines.encode())
    expect(says(page)).to_contain_text("Done")
    page.locator("#wf-rows button").last.click()
    visitor.more(page, "answers").click("#wf-pin")
    page.reload()
    expect(page.locator("#wf-rows tr")).to_have_count(ROWS)
    expect(page.locator("#wf-pins tbody tr")).to_have_count(1)
    expect(page.locator("#wf-standard > span")).to_have_count(STEPS)

    count_stored = """() => new Promise((done) => {
        indexedDB.open("wordfold").onsuccess = ({ target }) => {
            const counting = target.result.transaction("things").objectStore("things").count();
            counting.onsuccess = () => done(counting.result);
        };
    })"""
    other = page.context.new_page()
    other.clock.install()
    other.goto(served.url)
    visitor.wait_for_page(other)
    expect(other.locator("#wf-rows tr, #wf-pins tbody tr")).to_have_count(0)
    assert other.evaluate(count_stored) > ROWS
    page.goto("about:blank")
    other.clock.fast_forward("01:00")
    assert other.evaluate(count_stored) < 10


def test_storage_that_fails_is_told_before_a_reload_loses_anything(page, served):
    page.evaluate("""() => {
        IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError"); };
    }""")
    visitor.more(page, "answers").click("#wf-pin")
    expect(page.locator("#wf-unkept")).to_be_in_viewport()
    page.click("#wf-close-unkept")
    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    asked.value.dismiss()
    expect(page.locator("#wf-pins tbody tr")).to_have_count(1)
    page.once("dialog", lambda dialog: dialog.accept())
    visitor.open_anew(page, served.url)
