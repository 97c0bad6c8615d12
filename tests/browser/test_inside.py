"""The look inside a group fits its box."""

import pytest

from demo.teaching.site import recorded
from wordfold.report.export import result_page


@pytest.mark.parametrize("width", [1366, 390])
def test_every_value_is_in_sight_and_each_bar_is_as_long_as_its_value(browser, tmp_path, width):
    looks = [
        (example["result"], inside)
        for example in recorded()["examples"]
        for inside in example["result"].get("insides", ())
    ]
    result, inside = max(looks, key=lambda look: len(look[1]["lens"][0]["tokens"]))
    path = tmp_path / "inside.html"
    path.write_text(result_page(result | {"view": {"openGroup": inside["group"]}}), "utf-8")
    with browser.new_page(viewport={"width": width, "height": 768}) as page:
        page.goto(path.as_uri())
        bars = page.locator("#wf-inside-found .wf-chance")
        bars.first.wait_for()
        found = page.locator("#wf-inside-found")
        assert found.evaluate("box => box.scrollWidth <= box.clientWidth")
        for bar, neighbour in zip(bars.all(), inside["nearest"], strict=True):
            assert bar.bounding_box()["width"] == found.bounding_box()["width"]
            share = bar.evaluate("bar => parseFloat(bar.style.getPropertyValue('--share'))")
            assert share == pytest.approx(100 * neighbour["similarity"])

        last_layer = inside["lens"][-1]
        guesses = [last_layer["group"], *last_layer["tokens"]]
        chances = found.locator("td:last-child small").all_text_contents()
        expected = [100 * likeliest["probability"] for likeliest, *_ in guesses]
        assert [float(each.rstrip("%")) for each in chances] == pytest.approx(expected, abs=0.51)
