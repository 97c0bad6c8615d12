"""Wherever Python shows a mark, today's judge made it, and its reference shows too."""

import json
import threading

import pytest
import tiny
from starlette.applications import Starlette
from starlette.testclient import TestClient

from demo import terminal
from demo.server.routes import page_routes
from wordfold.compare import comparison
from wordfold.io.summary import summarise, totals
from wordfold.library import Result
from wordfold.report.export import export_result

SETTINGS = {"max_new_tokens": 3, "compression": 2}


@pytest.fixture
def stored(service, tmp_path):
    """A result whose marks say only whether each answer contains "A", with itself pinned."""
    result = service.compare(tiny.STORY, SETTINGS | {"expected": "A"}).result()
    result["standard"] |= {"text": "B. A magnet attracts iron.", "right": True}
    result["grouped"] |= {"text": "A magnet attracts iron.", "right": True}
    (tmp_path / "old.json").write_text(json.dumps(result | {"pinned": [result]}))
    return tmp_path / "old.json"


def test_a_stored_result_is_judged_afresh(stored):
    [exported] = export_result(stored, stored.with_name("new.json"))
    for result in (Result.load(stored), json.loads(exported.read_text())):
        for run in (result, *result["pinned"]):
            assert (run["standard"]["right"], run["grouped"]["right"]) == (False, None)


def test_the_terminal_shows_each_mark_with_its_answer_and_reference(stored):
    result = Result.load(stored)
    text = terminal.describe_comparison(result, verbose=False)
    assert "(wrong):\nB. A magnet" in text and "(not judged):\nA magnet" in text
    assert "\nExpected: A\n" in text
    assert totals([summarise(result | {"line": 1})]) == {
        "standard_total": "0 of 1",
        "grouped_total": "0 of 0, and 1 not judged",
    }


@pytest.mark.parametrize("fold", ["input", "cache"])
def test_a_summary_gives_the_fold_and_what_the_whole_cache_saved(service, fold):
    result = service.compare(tiny.STORY, SETTINGS | {"fold": fold, "rule": "random"}).result()
    summary = summarise(result | {"line": 1})
    saving = result["standard"]["cache_bytes"] / result["grouped"]["cache_bytes"]
    assert (summary["fold"], summary["cache_ratio"]) == (fold, saving)
    assert fold == "cache" or saving < summary["ratio"]  # the template is not folded


def test_a_slow_mark_holds_up_nobody_else(service, monkeypatch):
    begun, may_end, marked = threading.Event(), threading.Event(), comparison.marked

    def slowly(result, expected):
        if expected:
            begun.set()
            may_end.wait(60)
        return marked(result, expected)

    monkeypatch.setattr(comparison, "marked", slowly)
    slow = service.for_visitor("another").compare(tiny.STORY, SETTINGS | {"expected": "fox"})
    while not begun.is_set():
        slow.wait(0.01)
    try:
        assert service.compare(tiny.STORY, SETTINGS).wait(30) and not slow.wait(0)
    finally:
        may_end.set()
    assert "right" in slow.result()["standard"]


def test_the_pages_routes_judge_with_the_question_and_judge_what_they_open(stored):
    client = TestClient(Starlette(routes=page_routes(None)))
    asked = {"expected": "5", "answers": ["10 - 5 is 5.", "Take 5 from 10."]}
    assert client.post("/page/judge", json=asked | {"prompt": "What is 10 - 5?"}).json() == [
        True,
        None,
    ]
    row = client.post("/page/open-row", content=stored.read_bytes()).json()["summary"]
    assert (row["standard_right"], row["grouped_right"]) == (False, "not judged")
