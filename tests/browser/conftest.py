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
from browser.visits import PATIENCE_MS, Visits
from demo.server.operations import OPERATIONS
from wordfold.compare.service import Service
from wordfold.engine import runner
from wordfold.report.figures import QUIET_FLAGS
from wordfold.schema.options import ModelOptions

SLOW_STEP_S = 0.03
expect.set_options(timeout=PATIENCE_MS)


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
    served.pool.load()
    yield served
    served.stop()


@pytest.fixture
def core(served):
    """The same model without the page, for what the page should show."""
    return Service(served.pool.first.service.folding, threaded=False)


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
    """Loading takes seconds, so tests share one page, and each finds it on the same example."""
    if not shared.contexts:
        visitor.start_over(shared.open(served.url))
    page = shared.contexts[0].pages[0]
    yield page
    problems, shared.problems[:] = list(shared.problems), []
    with suppress(Error, AssertionError):
        page.context.set_offline(False)
        page.emulate_media(color_scheme="light")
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
    decode_steps = runner.decode_steps
    monkeypatch.setattr(
        runner, "decode_steps", lambda *a: time.sleep(SLOW_STEP_S) or decode_steps(*a)
    )
