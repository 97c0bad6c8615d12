"""Makes the README's animation and the link's preview, from the page itself.

Usage: python -m wordfold.demo.lab.pictures URL. It needs the `test` extra, and Chrome or Chromium.
"""

import sys
from collections.abc import Iterator
from io import BytesIO

from PIL import Image, ImageOps
from playwright.sync_api import Page, ViewportSize, sync_playwright

from wordfold.io.storage import ASSETS
from wordfold.report.figures import find_browser

Frame = tuple[Image.Image, int]  # and how many milliseconds it lasts
_SCREEN: ViewportSize = {"width": 1366, "height": 768}
_PREVIEW_SIZE = (1200, 630)
_DRAWING_MS = 600
_LOOK_MS, _STEP_MS = 2400, 300


def _frame(page: Page, lasts_ms: int) -> Frame:
    page.wait_for_timeout(_DRAWING_MS)
    return Image.open(BytesIO(page.screenshot())).convert("RGB"), lasts_ms


def _tour(page: Page) -> Iterator[Frame]:
    """Asks another question, replays its run, and breaks an answer."""
    yield _frame(page, _LOOK_MS)
    page.locator("#wf-questions button").last.click()
    yield _frame(page, _LOOK_MS)

    page.click("#wf-start-replay")
    said = page.inner_text("#wf-replay-says")
    while page.inner_text("#wf-replay-play") != "Again":
        page.click("#wf-replay-on")
        says = page.inner_text("#wf-replay-says")
        yield _frame(page, _STEP_MS if says == said else _LOOK_MS // 2)
        said = says
    page.click("#wf-replay-close")

    page.locator("#wf-questions button").first.click()
    page.click("#wf-break")
    yield _frame(page, 2 * _LOOK_MS)


def _preview(page: Page) -> Image.Image:
    """Returns the opening example's card, in the shape that link previews take."""
    page.click("#wf-see-share")
    page.click("[data-figure=card] summary")
    with page.expect_download() as started:
        page.get_by_role("button", name="PNG").click()
    card = Image.open(started.value.path()).convert("RGB")
    return ImageOps.pad(card, _PREVIEW_SIZE, Image.Resampling.LANCZOS, "white")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=find_browser())
        pages = [chromium.new_page(viewport=_SCREEN, reduced_motion="reduce") for _ in range(2)]
        for each in pages:
            each.goto(sys.argv[1], wait_until="networkidle")
            each.wait_for_selector("#wf-break")
        _preview(pages[0]).save(ASSETS / "preview.png", optimize=True)
        (first, *others), durations = zip(*_tour(pages[1]), strict=True)
    first.save(ASSETS / "tour.gif", save_all=True, append_images=others, duration=durations, loop=0)
