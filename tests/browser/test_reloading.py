"""Choices that outlast a reload, and an address that lacks its last slash."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from browser import visitor
from browser.proxy import PREFIX, proxying
from demo.server.launch import launch
from demo.teaching.site import export_site

DARK = re.compile(r"\bdark\b")
REFUSE_STORAGE = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("Refused", "SecurityError"); },
})"""


def reload(page):
    page.reload()
    visitor.wait_for_page(page)


def test_the_live_page_keeps_its_theme_and_every_folds_slider(visit, served):
    page = visit(color_scheme="dark")
    visitor.type_prompt(page, visitor.PROMPT)
    sliders = {"input": ("compression", "2.5"), "cache": ("cache_compression", "6")}
    for fold, (slider, value) in sliders.items():
        visitor.choose(page, "fold", fold)
        visitor.set_number(page, slider, value)
    page.click("#wf-theme")
    reload(page)
    expect(page.locator("body")).not_to_have_class(DARK)
    for fold, (slider, value) in sliders.items():
        visitor.choose(page, "fold", fold)
        expect(visitor.number_box(page, slider)).to_have_value(value)

    page.goto(f"{served.url}?__theme=dark")  # as Gradio's own settings do
    visitor.wait_for_page(page)
    expect(page.locator("body")).to_have_class(DARK)


def test_the_site_keeps_its_theme_and_does_without_storage(visit, tmp_path):
    list(export_site(tmp_path))
    page = visit((tmp_path / "index.html").as_uri(), offline=True)
    page.click("#wf-theme")
    reload(page)
    expect(page.locator("body")).to_have_class(DARK)

    page.add_init_script(REFUSE_STORAGE)
    reload(page)
    expect(page.locator("body")).not_to_have_class(DARK)
    page.click("#wf-theme")
    expect(page.locator("body")).to_have_class(DARK)


@pytest.mark.parametrize("strips", [True, False], ids=["prefix stripped", "prefix left"])
def test_behind_a_proxy_the_last_slash_may_be_left_out(browser, served, strips):
    blocks, upstream = launch(served.pool, "127.0.0.1", None, root_path=PREFIX)
    with closing(blocks), proxying(upstream) as (proxy, strays), browser.new_page() as page:
        address = (proxy if strips else upstream.rstrip("/")) + PREFIX
        page.goto(f"{address}?from=course")
        visitor.wait_for_page(page)
        assert page.url == f"{address}/?from=course"
        visitor.type_prompt(page, visitor.PROMPT)
        assert not strays
