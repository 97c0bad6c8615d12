"""Typing, running and exploring, in a real browser."""

import pytest
import tiny
from playwright.sync_api import expect

from browser import visitor
from browser.served import Served
from browser.visitor import PROMPT, chips, plot, run, status, type_prompt, wait_for_plot
from demo.teaching.examples import PAGE_DEFAULTS
from wordfold.schema import limits
from wordfold.schema.options import ModelOptions
from wordfold.schema.registry import DECODERS, RULES


def test_a_first_prompt_gets_an_answer_from_a_real_model_in_all_four_views(visit, server):
    page, prompt = visit(server[1]), "My locker code is QXZ-4821-KV. What is my locker code?"
    expect(page.locator("#wf-system :is(input, textarea)")).to_have_value(PAGE_DEFAULTS["system"])
    type_prompt(page, prompt)
    expect(page.locator("#wf-standard")).to_be_empty()
    visitor.set_number(page, "max_new_tokens", 16)
    page.evaluate("""() => {
        window.removed = 0;
        new MutationObserver((all) => all.forEach((m) => { removed += m.removedNodes.length; }))
          .observe(document.getElementById('wf-standard'), { childList: true });
    }""")
    page.click("#wf-run")
    expect(status(page)).to_contain_text("Done in")
    assert page.evaluate("removed") == 0  # streaming only appends
    result = visitor.saved(page)
    assert "QXZ" in result["standard"]["text"]
    assert "".join(chips(page)) == prompt and len(chips(page)) == result["compression"]["groups"]
    for lane in ("standard", "grouped"):
        assert page.locator(f"#wf-{lane}").text_content() == result[lane]["text"] != ""
    wait_for_plot(page, "entropy", f"plot.data[0].y.length === {len(result['standard']['steps'])}")
    assert plot(page, "entropy", "plot.data[0].y") == result["agreement"]["entropy_diff"]
    assert plot(page, "heatmap", "plot.data[0].z.length") == result["compression"]["tokens"]
    expect(page.locator("#wf-ledger")).to_contain_text("(estimate)")


def test_the_controls_offer_the_registries_methods(page):
    for methods in (RULES, DECODERS):
        control = visitor.control(page, methods.kind)
        expect(control.locator("label")).to_contain_text(list(methods))
        expect(control).to_contain_text(methods[next(iter(methods))].help)


def test_the_heatmap_says_who_chose_the_groups(page):
    type_prompt(page, PROMPT)
    for rule, credit in (("attention", "Attention alone"), ("learned", "Attention played no part")):
        visitor.choose(page, "rule", rule)
        expect(page.locator("#wf-chosen-by")).to_contain_text(credit)
        marks = "plot.data.some((trace) => trace.name === 'chose the groups')"
        wait_for_plot(page, "heatmap", f"{marks} === {str(rule == 'attention').lower()}")
        result = visitor.saved(page)
        joined = [at for group in result["groups"] for at in group["tokens"][:-1]]
        bars = plot(page, "heatmap", "plot.data.find((trace) => trace.name === 'joined')")
        assert bars["x"] == [at + 0.5 for at in joined]
        assert min(bars["y"]) == result["choice"]["cutoff"]


def test_the_views_are_linked_by_the_pointer(page):
    visitor.open_example(page, "Code")
    page.locator(".wf-merged .wf-token").first.hover()
    expect(page.locator("#wf-reason")).to_contain_text("starts here because")
    wait_for_plot(page, "heatmap", "plot.layout.shapes?.length === 2")
    page.locator("#wf-heatmap-plot .xy > .nsewdrag").hover(position={"x": 10, "y": 100})
    expect(page.locator("#wf-cell")).to_contain_text("% of its attention to")
    page.locator("#wf-entropy-plot .nsewdrag").first.hover(position={"x": 10, "y": 20})
    expect(page.locator("#wf-step")).to_contain_text("Token 1,")
    expect(page.locator("#wf-standard .wf-lit")).to_have_attribute("data-index", "0")


def test_a_setting_changed_the_moment_its_panel_opens_is_kept(page):
    page.evaluate("""() => {
        document.querySelector("#wf-more summary").click();
        const box = document.querySelector("#wf-max_new_tokens input[type=number]");
        box.value = 2;
        box.dispatchEvent(new Event("input", { bubbles: true }));
    }""")
    expect(status(page)).to_contain_text("settings have changed")
    page.click("#wf-run")
    expect(status(page)).to_contain_text("Done in")
    assert page.locator("#wf-standard > span").count() == 2


def test_a_recorded_result_is_not_mixed_with_another_models_attention(page):
    visitor.more(page, "heatmap").select_option("#wf-layer", "2")
    expect(page.locator("#wf-error")).to_contain_text("Another model")
    expect(page.locator("#wf-layer")).to_have_value("0")


def test_the_sweep_draws_each_rule_and_merge_at_full_width(page):
    type_prompt(page, PROMPT)
    visitor.set_number(page, "max_new_tokens", 2)
    visitor.sweep(page)
    wait_for_plot(page, "sweep", "plot.data.length === 4 && plot.layout.width > 1100")
    page.check("#wf-every-line")
    expect(page.locator("#wf-sweep-plot .legendtext")).to_contain_text(
        ["learned", "attention", "random", "untrained", "dropping"]
    )


def test_the_entropy_decoders_side_by_side(page):
    type_prompt(page, PROMPT)
    run(page, 3)
    visitor.unfold(page, "branches")
    page.click("#wf-try-decoder")
    expect(page.locator("#wf-own-branches .wf-won").first).to_contain_text("lowest eligible value")
    page.get_by_role("button", name="Compare with the original decoder").click()
    expect(page.locator("#wf-other-branches")).to_contain_text("score")


@pytest.mark.parametrize("reloads", [False, True])
def test_stop_or_a_reload_frees_the_rows(page, served, slow_steps, reloads):
    visitor.set_number(page, "max_new_tokens", 1000)
    page.click("#wf-run")
    expect(status(page)).to_have_text("Writing…")
    [future] = served.pool.first.service.engine.running
    page.reload() if reloads else page.click("#wf-stop")
    assert future.wait(60) and str(future.outcome) == "Stopped."
    told = page.locator("#wf-error") if reloads else status(page)
    expect(told).to_contain_text("the run didn't finish" if reloads else "Stopped.")


def test_a_checkpoint_disables_what_would_change_its_input(visit):
    other = Served(ModelOptions(checkpoint="never loaded"))
    page = visit(other.url)
    page.click("#wf-more summary")
    for name in ("compression", "rule", "system", "raw", "thinking"):
        expect(page.locator(f"#wf-{name}")).to_be_hidden()
    expect(page.locator("#wf-decoder input").first).to_be_enabled()
    expect(page.locator("button.wf-cut")).to_have_count(0)
    page.close()
    other.stop()


def test_a_waiting_visitor_sees_their_place(page, served, slow_steps, monkeypatch):
    monkeypatch.setattr(limits, "RUNNING_REQUESTS", 1)
    monkeypatch.setattr(limits, "RESERVE_CACHE_BYTES", 0)
    service = served.pool.first.service
    visitor.set_number(page, "max_new_tokens", 2)
    with service.compare(PROMPT, {"max_new_tokens": 1000}):
        page.click("#wf-run")
        expect(status(page)).to_contain_text("number 1 in the queue")
    expect(status(page)).to_contain_text("Done in")
    tiny.wait_until(lambda: not service.engine.running)


def test_awkward_text_stays_itself(visit):
    page = visit(viewport={"width": 2400, "height": 1200})  # with room for every label
    for text in ("ha ha ha, ha", "鱻 met 🪼 at Zoë's", "a:\n\tb  =  2\n\n\n  c  ", "z"):
        type_prompt(page, text)
        tokens = page.locator(".wf-token").count()
        wait_for_plot(page, "heatmap", f"plot.data[0].z.length === {tokens}")
        assert page.locator("#wf-heatmap-plot .ytick").count() == tokens
        assert page.locator(".wf-group .wf-space").count() == sum(map(str.isspace, text))
    for markup in ("<i>x</i> <br> &amp; ${1+1} {{a}}", "%{y} $z$ <think></script><img src=x>"):
        type_prompt(page, markup)
        tokens = page.locator(".wf-token").count()
        wait_for_plot(page, "heatmap", f"plot.data[0].z.length === {tokens}")
        labels = page.locator("#wf-heatmap-plot .ytick text").all_text_contents()
        assert "".join(labels) == markup.replace(" ", "·")
