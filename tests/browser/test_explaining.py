"""Why, Mend, a group's insides, pins, dropping, kept words and long answers."""

import json

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import wait_for_plot
from demo.teaching.examples import PAGE_DEFAULTS

ASKED = PAGE_DEFAULTS | {"compression": 2, "max_new_tokens": 6}


def break_the_answer(page):
    visitor.set_number(page, "compression", 2)
    visitor.type_prompt(page, visitor.PROMPT)
    visitor.run(page)


def test_why_colours_the_culprit_and_mend_brings_the_answer_back(page, core):
    expect(page.locator("#wf-why, #wf-inside, #wf-pins").filter(visible=True)).to_have_count(0)
    break_the_answer(page)
    truth = core.explain(visitor.PROMPT, ASKED).result()
    expect(page.locator("#wf-parting")).to_contain_text("Of the two alone")
    page.get_by_role("button", name="Why did it change?").click()
    expect(page.locator("#wf-why-says")).to_contain_text("really split")
    worst = truth["explanation"]["groups"][0]
    chip = page.locator(f".wf-group[data-index='{worst['group']}']")
    assert "--wf-harm" in chip.get_attribute("style")
    chip.hover()
    expect(page.locator("#wf-reason")).to_contain_text(f"({worst['removes']:.3f} bits)")
    expect(page.locator(".wf-to-split")).to_have_count(len(truth["explanation"]["splits"]))
    figure = visitor.figure(page, "groups.svg")
    assert b"fill-opacity" in figure
    assert figure.count(b"stroke-dasharray") == len(truth["explanation"]["splits"])
    explained, offer = visitor.saved(page), page.inner_text("#wf-mend-says")

    page.click("#wf-mend")
    expect(page.locator("#wf-answers-says")).to_have_text("The two answers are identical.")
    expect(page.locator("#wf-why")).to_be_hidden()
    assert visitor.saved(page)["settings"]["groups"] == truth["explanation"]["mend"]
    page.get_by_role("button", name="Undo the mend").first.click()
    expect(page.locator("#wf-mend")).to_be_visible()
    visitor.start_over(page)
    visitor.reopen(page, explained)
    expect(page.locator("#wf-mend-says")).to_have_text(offer)


def test_stop_ends_an_explanation_and_it_is_not_shown_as_whole(page, hold, served):
    break_the_answer(page)
    release = hold("explain")
    page.click("#wf-ask-why")
    expect(page.locator("#wf-why-says")).to_contain_text("so far")
    page.click("#wf-stop")
    expect(visitor.status(page)).to_contain_text("Done in")
    assert "really split" not in page.text_content("#wf-answers")
    release.set()
    page.click("#wf-ask-why")
    expect(page.locator("#wf-why-says")).to_contain_text("really split")


def test_a_group_is_looked_into_by_keyboard_and_in_the_offline_page(page, core, visit, tmp_path):
    break_the_answer(page)
    inside = core.explain(visitor.PROMPT, ASKED).result()["insides"][1]
    page.locator(f".wf-group[data-index='{inside['group']}']").press("Enter")
    wait_for_plot(page, "inside", f"Math.abs(plot.data[1].y[2] - {inside['attention'][2]}) < 1e-3")
    expect(page.locator("#wf-joins")).to_contain_text("were joined because it was the rule's")
    nearest = f"{inside['nearest'][0]['similarity']:.2f}"
    expect(page.locator("#wf-inside .wf-chance").first).to_contain_text(nearest)
    expect(page.locator("#wf-inside tbody tr:first-child td")).to_have_count(len(inside["lens"]))
    (tmp_path / "page.html").write_bytes(visitor.download(page, "Offline page"))
    offline = visit((tmp_path / "page.html").as_uri(), offline=True)
    expect(offline.locator("#wf-inside table")).to_have_text(page.text_content("#wf-inside table"))


def test_pinned_runs_are_compared_reopened_and_saved_together(page):
    break_the_answer(page)
    for merge in ("trained", "untrained", "drop"):
        visitor.choose(page, "merge", merge)
        expect(visitor.status(page)).not_to_contain_text("…")
        visitor.run(page)
        visitor.more(page, "answers").get_by_role("button", name="Pin this run").click()
    expect(page.locator("#wf-groups-says")).to_contain_text("struck out are dropped")
    visitor.open_example(page, "Code")
    visitor.more(page, "answers").click("#wf-pin")
    visitor.open_example(page, "Arithmetic")
    expect(page.locator("#wf-pin")).to_contain_text("unpin one first")
    page.get_by_label("Unpin run 4").click()
    page.reload()
    visitor.wait_for_page(page)
    saved = json.loads(visitor.download(page, "Save them together"))
    assert [run["model"]["merge"] for run in saved["pinned"]] == ["trained", "untrained", "drop"]

    page.get_by_label("Unpin run 1").click()
    visitor.reopen(page, saved)
    drifts = [run["agreement"]["kl"] for run in saved["pinned"]]
    expect(page.locator("#wf-pins td:nth-child(4)")).to_have_text([f"{kl:.3f}" for kl in drifts])
    wait_for_plot(page, "pins", f"plot.data.length === 3 && plot.data[2].y[0] === {drifts[2]}")
    page.get_by_label("Open run 2").click()
    expect(visitor.chosen(page, "merge")).to_have_value("untrained")
    assert page.text_content("#wf-grouped") == saved["pinned"][1]["grouped"]["text"]
    for _ in range(2):
        page.click("#wf-undo")
    expect(page.locator("#wf-pins tbody tr")).to_have_count(2)


def test_selected_text_is_kept_unmerged_as_whole_words(page):
    visitor.set_number(page, "compression", 4)
    visitor.type_prompt(page, "AB+CDEF+GHI+J")
    visitor.prompt_box(page).evaluate("box => box.setSelectionRange(4, 6)")
    visitor.prompt_box(page).focus()
    page.get_by_role("button", name="Keep “CDEF” unmerged").click()
    expect(page.locator("#wf-notes")).to_contain_text("The words that you keep")
    assert "|C|D|E|F|" in "|".join(visitor.chips(page))
    visitor.prompt_box(page).blur()
    page.locator(".wf-token", has_text="H").select_text()
    expect(page.locator("#wf-keep")).to_have_text("Keep “GHI” unmerged")
    box = visitor.control(page, "protect").locator("textarea")
    box.press("Control+End")
    box.press_sequentially("\nj")
    expect(page.locator(".wf-group").last).to_have_text("J")
    expect(box).to_have_value("CDEF\nj")


def test_a_long_answer_is_drawn_whole_and_its_tokens_can_be_coloured(page, core):
    result = core.compare(visitor.PROMPT, {"max_new_tokens": 500, "rule": "none"}).result()
    visitor.reopen(page, result)
    page.press("#wf-entropy-plot", "End")
    expect(page.locator("#wf-step")).to_contain_text("Token 500,")
    wait_for_plot(page, "entropy", "plot.data[0].y.length === 500")
    assert visitor.plot(page, "entropy", "plot.layout.yaxis.range[1]") >= 0.5  # though all are 0
    token = page.locator("#wf-standard > span").nth(7)
    visitor.more(page, "answers").select_option("#wf-token-colours", "drift")
    assert "--strength: 0%" in token.get_attribute("style")
    visitor.more(page, "answers").select_option("#wf-token-colours", "entropy")
    share = float(token.evaluate("node => node.style.getPropertyValue('--strength')")[:-1])
    assert abs(share - min(100, 25 * result["standard"]["steps"][7]["entropy"])) < 1e-6
