"""The static site and the live page in Firefox, where it and its driver are installed.

Playwright needs a Firefox of its own making, so Selenium drives the ordinary one.
"""

import shutil

import pytest

from browser.visits import PATIENCE_MS
from demo.teaching.site import export_site

webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
ui = pytest.importorskip("selenium.webdriver.support.ui")

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
DRIVER = shutil.which("geckodriver")
PROMPT = "The quick brown fox sleeps under the old tree."
TEXTS = ("#wf-headline", "#wf-groups", "#wf-standard", "#wf-grouped")
DRAWINGS = ("#wf-heatmap-plot .hm image", "#wf-entropy-plot .trace")
pytestmark = pytest.mark.skipif(
    not (FIREFOX and DRIVER), reason="Firefox and geckodriver must both be on the PATH"
)


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.enable_bidi = True  # which reports a script's errors
    options.add_argument("--headless")
    errors = []
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
        driver.script.add_javascript_error_handler(errors.append)
        driver.set_window_size(1366, 900)
        yield driver
    assert not errors


def find(firefox, selector):
    return firefox.find_element("css selector", selector)


def text_of(firefox, selector):
    return find(firefox, selector).get_property("textContent")


def wait_until(firefox, holds, what):
    ui.WebDriverWait(firefox, PATIENCE_MS / 1000).until(lambda _: holds(), f"No {what}")


def expect_four_views(firefox):
    for selector in TEXTS:
        wait_until(firefox, lambda each=selector: text_of(firefox, each), selector)
    for selector in DRAWINGS:
        wait_until(firefox, lambda each=selector: find(firefox, each), selector)


def test_the_static_site_draws_its_views(firefox, tmp_path):
    list(export_site(tmp_path))
    firefox.get((tmp_path / "index.html").as_uri())
    expect_four_views(firefox)


def test_the_live_page_answers_a_prompt(firefox, served):
    firefox.get(served.url)
    expect_four_views(firefox)
    recorded_answer = text_of(firefox, "#wf-standard")
    box = find(firefox, "#wf-prompt textarea")
    box.clear()
    box.send_keys(PROMPT)
    find(firefox, "#wf-run").click()
    wait_until(firefox, lambda: "Done in" in text_of(firefox, "#wf-status"), "finished run")
    assert text_of(firefox, "#wf-standard") != recorded_answer
    expect_four_views(firefox)
