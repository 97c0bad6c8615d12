import pytest
from ensure_browser import browser_path
from playwright.sync_api import expect, sync_playwright

from wordfold.report.figures import QUIET_FLAGS

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    path = browser_path()
    assert path, "There is no Chromium; `make test` installs one."
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORDFOLD_BROWSER", path)
        yield playwright.chromium.launch(executable_path=path, args=list(QUIET_FLAGS))


@pytest.fixture
def visit(browser, server):
    """Opens pages. Any console error, or any request to another host, fails the test."""
    problems, contexts = [], []
    own = ("http://127.0.0.1:", "data:", "blob:", "file:", "about:")

    def watch(message):
        # A refusal is a 400, which the browser logs by itself.
        if message.type == "error" and "400 (Bad Request)" not in message.text:
            problems.append(message.text)

    def open_page(url=server[1], **options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1366, "height": 900}} | options)
        )
        page = contexts[-1].new_page()
        page.on("console", watch)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda r: r.url.startswith(own) or problems.append(r.url))
        page.goto(url)
        expect(page.locator("#wf-heatmap-plot .hm image")).to_be_attached()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(visit):
    return visit()
