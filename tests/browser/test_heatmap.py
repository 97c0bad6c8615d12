"""The views tell the truth at any length and in any script."""

from xml.etree import ElementTree

import pytest
import torch
from playwright.sync_api import expect

from browser import visitor
from browser.visitor import PROMPT, plot, type_prompt, wait_for_plot
from wordfold.fold.input.relations import mean_attention


def true_attention(core, result):
    model, ids = core.folding.model, [token["id"] for token in result["tokens"]]
    with torch.inference_mode(), pytest.raises(StopIteration) as ended:
        routine = mean_attention(model.first_layer, model.network.embed(ids), causal=True)
        while True:
            next(routine)
    return ended.value.value


@pytest.mark.parametrize("length", [20, 4000])
def test_dots_count_and_caption_agree_at_any_threshold(page, core, length):
    type_prompt(page, "".join(chr(ord("A") + i * i % 23) for i in range(length)))
    result = visitor.saved(page)
    first = [token["role"] for token in result["tokens"]].index("user")
    typed = true_attention(core, result)[first : first + length, first : first + length].tril(-1)
    for percent in (10, 9, 4):
        visitor.more(page, "heatmap").locator("#wf-dots").fill(str(percent / 100))
        above = (typed > percent / 100).nonzero() + first
        caption = rf"Dots mark {len(above):,} relation{'s' * (len(above) != 1)} above {percent}%."
        expect(page.locator("#wf-heatmap-says")).to_contain_text(caption)
        expect(page.locator("#wf-heatmap-says")).not_to_contain_text("There may be more")
        wait_for_plot(page, "heatmap", f"plot.data.at(-1).x.length === {len(above)}")
        dots = plot(page, "heatmap", "plot.data.at(-1)")
        assert sorted(map(list, zip(dots["y"], dots["x"], strict=True))) == above.tolist()
    assert len(above) > 0
    expect(page.locator("#wf-strongest button").first).to_contain_text(f"{typed.max():.1%}")


def test_zooming_into_blocks_shows_real_cells(page, core):
    type_prompt(page, "ABCDEFG" * 90)
    expect(page.locator("#wf-heatmap-says")).to_contain_text("block of 3 × 3 tokens")
    wait_for_plot(page, "heatmap", "plot.data[0].dx === 3")
    attention = true_attention(core, visitor.saved(page))
    page.locator("#wf-heatmap-plot").scroll_into_view_if_needed()
    box = page.locator("#wf-heatmap-plot .xy > .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 60, box["y"] + 110)
    page.mouse.down()
    page.mouse.move(box["x"] + 100, box["y"] + 150, steps=4)
    page.mouse.up()
    wait_for_plot(page, "heatmap", "plot.data[0].dx === 1")
    cells = plot(page, "heatmap", "plot.data[0]")
    for row, weights in enumerate(cells["z"], cells["y0"]):
        for column, weight in enumerate(weights, cells["x0"]):
            true = pytest.approx(float(attention[row, column]), abs=1e-4)
            assert weight == (None if column > row else true)
    expect(page.locator("#wf-heatmap-says")).not_to_contain_text("block of")
    page.click("#wf-unzoom")
    wait_for_plot(page, "heatmap", "plot.data[0].dx === 3")


def test_any_layer_and_head_and_the_template(page, core):
    type_prompt(page, PROMPT)
    visitor.more(page, "heatmap").uncheck("#wf-hide-template")
    visitor.more(page, "heatmap").select_option("#wf-layer", "2")
    page.select_option("#wf-head", "1")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("layer 2, head 1")
    expected = core.attention(PROMPT, visitor.saved(page)["settings"], 2, 1).result()["weights"]
    wait_for_plot(page, "heatmap", f"Math.abs(plot.data[0].z.at(-1)[0] - {expected[-1][0]}) < 1e-4")
    visitor.choose(page, "rule", "relations")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("unmasked")


def test_byte_tokens_are_explained_and_named_for_their_own_character(page):
    visitor.set_number(page, "compression", 1)
    type_prompt(page, "北京")
    expect(page.locator("#wf-groups-says")).to_contain_text("byte token")
    page.locator(".wf-group").nth(3).hover()
    expect(page.locator("#wf-reason")).to_contain_text("part 1 of 3 of “京”")
    labels = [f"{character}({part}/3)" for character in "北京" for part in (1, 2, 3)]
    wait_for_plot(page, "heatmap", f"plot.layout.yaxis.ticktext.join() === '{','.join(labels)}'")


def test_arabic_runs_right_to_left_and_what_is_in_it_does_not(page):
    visitor.set_number(page, "compression", 1)
    type_prompt(page, "سل 12 XY م")
    boxes = {text: page.locator(".wf-group", has_text=text).bounding_box() for text in "سلXY12م"}
    on_the_page = sorted(boxes, key=lambda text: boxes[text]["x"])
    figure = ElementTree.fromstring(visitor.figure(page, "groups.svg"))
    places = {node.text: float(node.get("x")) for node in figure.iter() if node.text in boxes}
    assert on_the_page == sorted(places, key=places.get) == list("مXY12لس")
