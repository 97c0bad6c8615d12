"""A large model's cache beside one GPU, on pages that have no model."""

import pytest
from playwright.sync_api import expect

from browser import visitor
from browser.visits import Visits
from demo.teaching.site import export_site, recorded
from wordfold.report.export import result_page

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


@pytest.mark.parametrize("kind", ["site", "offline page"])
def test_the_bars_follow_the_model_and_the_length(browser, tmp_path, kind):
    result = recorded()["examples"][0]["result"]
    if kind == "site":
        list(export_site(tmp_path))
    else:
        (tmp_path / "index.html").write_text(result_page(result), "utf-8")
    ratio = result["standard"]["cache_bytes"] / result["grouped"]["cache_bytes"]
    visits = Visits(browser)
    page = visits.open((tmp_path / "index.html").as_uri(), offline=True, **PHONE)
    visitor.unfold(page, "saved")

    page.select_option("#wf-scale-model", "Llama 3.1 70B")
    expect(page.locator("#wf-scale-sum")).to_contain_text("= 327.7 GB")  # 320 KiB a token
    expect(page.locator("#wf-scale-window")).to_contain_text("131,072")
    bars = page.locator("#wf-scale-bars [data-kind]").all()
    original, folded, gpu = (bar.bounding_box()["width"] for bar in bars)
    assert original / gpu == pytest.approx(327.68 / 80, rel=0.01)
    assert original / folded == pytest.approx(ratio, rel=0.04)  # the page rounds the ratio

    slider = page.locator("#wf-scale-length")
    for _ in range(3):
        slider.press("ArrowLeft")
    expect(slider).to_have_attribute("aria-valuetext", "128,000 tokens")
    expect(page.locator("#wf-scale-sum")).to_contain_text("= 41.9 GB")
    expect(page.locator("#wf-scale-window")).to_be_empty()
    slider.tap(position={"x": 3, "y": 14})
    expect(page.locator("#wf-scale-tokens")).to_have_text("1,000 tokens")
    assert page.locator("#wf-scale").evaluate("box => box.scrollWidth <= box.clientWidth")
    visits.close()
    assert not visits.problems
