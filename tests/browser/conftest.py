import threading
import time
from contextlib import closing, suppress

import adapters
import pytest
import tiny
import torch
from ensure_browser import browser_path
from playwright.sync_api import Error, expect, sync_playwright

from browser import visitor
from browser.served import Served
from demo.server.operations import OPERATIONS
from wordfold.compare.service import Service
from wordfold.engine import runner
from wordfold.report.figures import QUIET_FLAGS
from wordfold.schema.options import ModelOptions

PATIENCE_MS = 30_000
SLOW_STEP_S = 0.03
expect.set_options(timeout=PATIENCE_MS)


class Visits:
    """Opens pages, and notes any console error and any request to another host."""

    OWN = ("http://127.0.0.1:", "data:", "blob:", "file:", "about:")
    # What the browser and Gradio log by themselves at a refusal, an outage or a reload in mid-run.
    HARMLESS = (
        "400 (Bad Request)",
        "net::ERR_",
        "Unexpected error ",
        "AbortError: signal is",
        "TypeError: network error",
        "TypeError: Failed to fetch",
    )

    def __init__(self, browser):
        self.browser, self.problems, self.contexts = browser, [], []

    def open(self, url, **options):
        options = {"viewport": {"width": 1280, "height": 720}} | options
        self.contexts.append(self.browser.new_context(**options))
        page = self.contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", self._note)
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("request", lambda r: r.url.startswith(self.OWN) or self.problems.append(r.url))
        page.goto(url)
        visitor.wait_for_page(page)
        return page

    def close(self):
        while self.contexts:
            self.contexts.pop().close()

    def _note(self, message):
        if message.type == "error" and not any(text in message.text for text in self.HARMLESS):
            self.problems.append(message.text)


@pytest.fixture(scope="package")
def browser():
    path = browser_path()
    assert path, "There is no Chromium; `make test` installs one."
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORDFOLD_BROWSER", path)
        yield playwright.chromium.launch(executable_path=path, args=list(QUIET_FLAGS))


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """The real server on a tiny model with a format 2 adapter. A capital letter is one token."""
    model = tiny.make_model("llama", head_dim=16, tie_word_embeddings=False)
    with torch.no_grad():
        model.lm_head.weight[:3] = 0  # no control token wins, so no answer ends early
    folder = tiny.save(model, tmp_path_factory.mktemp("served"))
    adapter = adapters.save_random(tiny.serve(folder).folding.model, tmp_path_factory.mktemp("a"))
    served = Served(ModelOptions(folder, adapter, device="cpu", precision="float32"))
    served.backend.load()
    yield served
    served.stop()


@pytest.fixture
def core(served):
    """The same model without the page, for what the page should show."""
    return Service(served.backend.service.folding, threaded=False)


@pytest.fixture
def visit(browser, served):
    """Opens pages of their own, for a test that can't share one."""
    visits = Visits(browser)
    yield lambda url=served.url, **options: visits.open(url, **options)
    visits.close()
    assert not visits.problems


@pytest.fixture(scope="package")
def shared(browser):
    visits = Visits(browser)
    yield visits
    visits.close()


@pytest.fixture
def page(shared, served):
    """Loading takes seconds, so tests share one page, and each finds it on the first example."""
    page = shared.contexts[0].pages[0] if shared.contexts else shared.open(served.url)
    yield page
    problems, shared.problems[:] = list(shared.problems), []
    with suppress(Error, AssertionError):
        page.context.set_offline(False)
        visitor.start_over(page)
        page = None
    if page:
        shared.close()
    assert not problems


@pytest.fixture
def hold(monkeypatch):
    """A slow server: `hold(name)` keeps what those operations give back until its event is set."""
    releases = []

    def start(*names):
        release = threading.Event()
        releases.append(release)
        for name in names:
            monkeypatch.setitem(OPERATIONS, name, _held(OPERATIONS[name], release))
        return release

    yield start
    for release in releases:
        release.set()


def _held(operation, release):
    def held(service, asked):
        with closing(operation(service, asked)) as stream:
            for message in stream:
                while message and message.keys() & {"result", "point"} and not release.wait(0.1):
                    yield None
                yield message

    return held


@pytest.fixture
def slow_steps(monkeypatch):
    """Answers take long enough to be streamed."""
    take_steps = runner.take_steps
    monkeypatch.setattr(runner, "take_steps", lambda *a: time.sleep(SLOW_STEP_S) or take_steps(*a))
