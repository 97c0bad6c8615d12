"""Typing, running and exploring, in a real browser."""

import json

import pytest
import tiny
from playwright.sync_api import expect

from browser import visitor
from browser.visitor import chips, plot, run, type_prompt, wait_for_plot
from demo.server.backend import Backend
from demo.server.launch import launch
from wordfold.base import limits
from wordfold.schema.options import ModelOptions

PROMPT = "Which of the planets is the closest to the sun?"
ENDLESS = "Write a very long story about a dragon, in twenty chapters."


def test_a_typed_prompt_fills_all_four_views(page):
    expect(page.locator("#wf-status")).to_have_text("A recorded example.")
    type_prompt(page, PROMPT)
    expect(page.locator("#wf-standard")).to_be_empty()
    before = len(chips(page))
    visitor.set_number(page, "compression", 2)
    expect(page.locator(".wf-group")).not_to_have_count(before)
    page.evaluate("""() => {
        window.removed = 0;
        new MutationObserver((all) => all.forEach((m) => { removed += m.removedNodes.length; }))
          .observe(document.getElementById('wf-standard'), { childList: true });
    }""")
    run(page, 24)
    assert page.evaluate("removed") == 0  # streaming only appends
    result = json.loads(visitor.download(page, "Result as JSON"))
    assert "".join(chips(page)) == PROMPT and len(chips(page)) == result["compression"]["groups"]
    for lane in ("standard", "grouped"):
        assert page.locator(f"#wf-{lane}").text_content() == result[lane]["text"] != ""
    parted = result["agreement"]["first_divergence"]
    assert page.locator("#wf-standard .wf-parted").get_attribute("data-index") == str(parted)
    wait_for_plot(page, "entropy", f"plot.data[0].y.length === {len(result['standard']['steps'])}")
    assert plot(page, "entropy", "plot.data[0].y") == result["agreement"]["entropy_diff"]
    assert plot(page, "heatmap", "plot.data[0].z.length") == result["compression"]["tokens"]
    expect(page.locator("#wf-ledger")).to_contain_text("(estimate)")
    expect(page.locator("#wf-heatmap-says")).to_contain_text(result["chosen_by"])


def test_the_views_are_linked_by_pointer_and_keyboard(page):
    page.locator(".wf-merged .wf-token").first.hover()
    expect(page.locator("#wf-reason")).to_contain_text("starts here because")
    wait_for_plot(page, "heatmap", "plot.layout.shapes?.length === 2")
    page.locator("#wf-standard > span").first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#wf-top-five")).to_contain_text("Token 2,")
    expect(page.locator(".wf-chance")).to_have_count(10)
    wait_for_plot(page, "entropy", "plot.layout.shapes?.[0]?.x0 === 1.5")


def test_groups_made_by_hand_run_and_travel_in_a_link(page, visit):
    visitor.set_number(page, "compression", 1)
    type_prompt(page, "one two six ten")
    page.get_by_title("Merge “six” and “ten”").click()
    expect(page.locator(".wf-group")).to_have_count(3)
    page.locator(".wf-group").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator(".wf-group")).to_have_count(2)
    page.get_by_title("Split “six” and “ten”").click()
    expect(page.locator(".wf-group")).to_have_count(3)
    run(page, 3)
    assert chips(page) == ["one two", " six", " ten"]
    page.click("#wf-share summary")
    page.click("#wf-make-link")
    expect(page.locator("#wf-link")).to_be_visible()
    other = visit(page.input_value("#wf-link"))
    expect(other.locator("#wf-prompt textarea")).to_have_value("one two six ten")
    expect(other.locator(".wf-group")).to_have_text(["one two", " six", " ten"])
    other.click("#wf-run")  # with More settings never opened
    expect(other.locator("#wf-status")).to_contain_text("Done in")
    assert other.locator("#wf-standard > span").count() == 3 and chips(other) == chips(page)


def test_a_setting_changed_the_moment_its_panel_opens_is_kept(page):
    page.evaluate("""() => {
        document.querySelector("#wf-more summary").click();
        const box = document.querySelector("#wf-max_new_tokens input[type=number]");
        box.value = 2;
        box.dispatchEvent(new Event("input", { bubbles: true }));
    }""")
    expect(page.locator("#wf-status")).to_contain_text("settings have changed")
    page.click("#wf-run")
    expect(page.locator("#wf-status")).to_contain_text("Done in")
    assert page.locator("#wf-standard > span").count() == 2


def test_any_layer_and_head_the_threshold_and_the_template(page, small):
    type_prompt(page, PROMPT)
    page.uncheck("#wf-hide-template")
    page.select_option("#wf-layer", "7")
    page.select_option("#wf-head", "2")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("layer 7, head 2")
    expected = small.attention(PROMPT, None, 7, 2).result()["weights"]
    wait_for_plot(page, "heatmap", f"Math.abs(plot.data[0].z.at(-1)[0] - {expected[-1][0]}) < 1e-3")
    page.locator("#wf-dots").fill("0.5")
    strong = sum((w or 0) > 0.5 for i, row in enumerate(expected) for w in row[:i])
    wait_for_plot(page, "heatmap", f"plot.data.at(-1).x.length === {strong}")
    visitor.choose(page, "rule", "relations")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("unmasked")


def test_a_recorded_result_is_not_mixed_with_another_models_attention(page):
    page.select_option("#wf-layer", "3")
    expect(page.locator("#wf-error")).to_contain_text("Another model")
    expect(page.locator("#wf-layer")).to_have_value("0")


def test_the_sweep_draws_at_full_width_once_opened(page):
    type_prompt(page, PROMPT)
    run(page, 3)
    page.click("#wf-sweep summary")
    page.click("#wf-run-sweep")
    expect(page.locator("#wf-sweep-says")).to_contain_text("of 5 compressions")
    wait_for_plot(page, "sweep", "plot.data?.length === 4 && plot.layout.width > 1200")


def test_the_entropy_decoders_side_by_side(page):
    type_prompt(page, PROMPT)
    visitor.choose(page, "decoder", "entropy")
    run(page, 3)
    expect(page.locator("#wf-own-branches .wf-won").first).to_contain_text("lowest eligible value")
    page.get_by_role("button", name="Compare with the original decoder").click()
    expect(page.locator("#wf-other-branches")).to_contain_text("score")


@pytest.mark.parametrize("leave", [lambda page: page.click("#wf-stop"), lambda page: page.close()])
def test_stop_or_a_closed_tab_frees_the_rows(page, server, leave):
    type_prompt(page, ENDLESS)
    visitor.set_number(page, "max_new_tokens", 1000)
    page.click("#wf-run")
    expect(page.locator("#wf-status")).to_have_text("Writing…")
    [ticket] = server[0].service.engine.running
    leave(page)
    assert ticket.wait(60) and str(ticket.outcome) == "Stopped."


def test_a_checkpoint_disables_what_would_change_its_input(visit):
    options = ModelOptions(checkpoint="never loaded")
    other, url = launch(Backend(options, print), "127.0.0.1", None)
    page = visit(url)
    page.click("#wf-more summary")
    for name in ("compression", "rule", "system", "raw", "thinking"):
        expect(page.locator(f"#wf-{name} :is(input, textarea)").first).to_be_disabled()
    expect(page.locator("#wf-decoder input").first).to_be_enabled()
    expect(page.locator("button.wf-cut")).to_have_count(0)
    page.close()
    other.close(verbose=False)


def test_a_waiting_visitor_sees_their_place(page, server, monkeypatch):
    monkeypatch.setattr(limits, "RUNNING_REQUESTS", 1)
    type_prompt(page, PROMPT)
    visitor.set_number(page, "max_new_tokens", 2)
    with server[0].service.compare(ENDLESS, {"max_new_tokens": 1000}):
        page.click("#wf-run")
        expect(page.locator("#wf-status")).to_contain_text("number 1 in the queue")
    expect(page.locator("#wf-status")).to_contain_text("Done in")
    tiny.wait_until(lambda: not server[0].service.engine.running)


def test_awkward_text_stays_itself(page):
    for text in ("ha ha ha, ha", "鱻 met 🪼 at Zoë's café", "a:\n\tb  =  2\n\n\n  c  ", "z"):
        type_prompt(page, text)
        assert "\ufffd" not in "".join(chips(page))
        tokens = page.locator(".wf-token").count()
        wait_for_plot(page, "heatmap", f"plot.data[0].z.length === {tokens}")
        assert page.locator("#wf-heatmap-plot .ytick").count() == tokens
        assert page.locator(".wf-group .wf-space").count() == sum(map(str.isspace, text))
    run(page, 2)
    markup = "<i>x</i> <br> &amp; ${1+1} {{a}} %{y} $z$ <think> </script><img src=x>"
    type_prompt(page, markup)
    wait_for_plot(page, "heatmap", f"plot.data[0].z.length === {page.locator('.wf-token').count()}")
    labels = page.locator("#wf-heatmap-plot .ytick text").all_text_contents()
    assert "".join(labels) == markup.replace(" ", "·")


def test_refusals_and_a_long_prompt(page):
    for text, message in (("  \n", "prompt is empty"), (" word" * 5000, "5,000 tokens")):
        page.locator("#wf-prompt textarea").fill(text)
        page.click("#wf-run")
        expect(page.locator("#wf-error")).to_contain_text(message)
    type_prompt(page, " The sea was calm." * 800)
    expect(page.locator("#wf-error")).to_be_hidden()
    expect(page.locator("#wf-heatmap-says")).to_contain_text("block of 16 × 16 tokens")
    wait_for_plot(page, "heatmap", "plot.data[0].dx === 16")
    page.locator("#wf-heatmap-plot").scroll_into_view_if_needed()
    box = page.locator("#wf-heatmap-plot .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 90, box["y"] + 90, steps=4)
    page.mouse.up()
    page.click("#wf-unzoom")
    expect(page.locator("#wf-unzoom")).to_be_hidden()
