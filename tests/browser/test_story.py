"""The first screen tells one story, and each next step is one press away."""

import math
import re

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import PROMPT, wait_for_plot


def test_the_saving_is_the_whole_prompts_and_the_other_fold_is_offered(page):
    visitor.type_prompt(page, "ABCD")
    visitor.set_number(page, "compression", 2)
    visitor.control(page, "system").locator("input, textarea").fill("Q" * 150)
    visitor.run(page, 2)
    tokens = len(visitor.saved(page)["tokens"])
    expect(page.locator("#wf-headline")).to_contain_text(f"It kept {(tokens - 2) / tokens:.0%} of")
    expect(page.locator("#wf-reach")).to_contain_text(f"{tokens - 4} of the {tokens} tokens")
    page.click("#wf-fold-instead")
    expect(page.locator("#wf-headline")).to_have_text(
        re.compile("It kept a quarter of its memory, and ")
    )


def test_the_caches_sums_give_its_bytes(page):
    visitor.unfold(page, "saved")
    for example in (visitor.EXAMPLES["too-far"], visitor.EXAMPLES["cache"]):
        visitor.open_example(page, example["title"])
        expect(page.locator("#wf-cache-plot .main-svg").first).to_be_visible()
        lines = page.locator("#wf-cache-sum p").all_text_contents()
        for lane, line in zip(("standard", "grouped"), lines, strict=True):
            product, _, bias = line.split("=")[0].replace(",", "").partition("+")
            count, *factors = map(int, re.findall(r"\d+", product))
            total = count * (math.prod(factors) + (4 if bias else 0))
            assert total == example["result"][lane]["cache_bytes"]


def test_the_overview_shows_every_head_and_opens_one(page, core):
    visitor.type_prompt(page, PROMPT)
    page.click("#wf-heads > summary")
    expect(page.locator("#wf-heads-says")).to_contain_text("Press one")
    wait_for_plot(page, "heads", "plot.data[0].z.length")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.press("#wf-heads-plot", key)
    weight = core.attention(PROMPT, visitor.saved(page)["settings"], 1, 1).result()["relations"]
    expect(page.locator("#wf-cell")).to_contain_text("In layer 1, head 1.")
    assert visitor.saved(page)["view"]["layerAttention"]["relations"] == weight


def test_a_follow_up_goes_on_from_the_standard_answer_and_travels(page):
    visitor.type_prompt(page, PROMPT)
    visitor.run(page, 3)
    answer = visitor.saved(page)["standard"]["text"]
    page.fill("#wf-follow-up", "WHY")
    page.press("#wf-follow-up", "Enter")
    expect(page.locator("#wf-reach")).to_contain_text("earlier turns")
    visitor.type_prompt(page, "WHO")
    result, link = visitor.saved(page), visitor.link(page)
    assert [turn["content"] for turn in result["messages"]] == [PROMPT, answer, "WHO"]
    for bring_back in (lambda: visitor.follow(page, link), lambda: visitor.reopen(page, result)):
        page.click("#wf-forget")
        expect(page.locator("#wf-earlier")).to_be_hidden()
        bring_back()
        expect(page.locator("#wf-turns")).to_contain_text(PROMPT)


def test_a_late_first_difference_is_in_view(page, core):
    result = core.compare(PROMPT, {"max_new_tokens": 400, "rule": "none"}).result()
    result["agreement"]["first_divergence"] = 250
    visitor.reopen(page, result)
    page.locator("#wf-headline").scroll_into_view_if_needed()
    expect(page.locator("#wf-standard .wf-differs")).to_be_in_viewport()


def test_a_strong_relation_leads_to_its_cell(page):
    visitor.open_example(page, "Who is “it”?")
    row = visitor.more(page, "heatmap").locator("#wf-strongest button").nth(1)
    looking, looked_at = map(int, re.findall(r"token (\d+)", row.inner_text()))
    row.click()
    marker = f"y0 === {looking - 1.5} && plot.layout.shapes[1].x0 === {looked_at - 1.5}"
    wait_for_plot(page, "heatmap", f"plot.layout.shapes?.[0]?.{marker}")


def test_the_sweep_shows_right_answers_kept_for_every_fold(page):
    visitor.unfold(page, "sweep")
    page.select_option("#wf-sweep-view", "kept")
    wait_for_plot(page, "sweep", "plot.data[0].name === 'cache, by the learned rule'")
    assert [name[:5] for name in visitor.plot(page, "sweep", "plot.data.map((d) => d.name)")] == [
        "cache",
        "docum",
        *["input"] * 2,
    ]
    expect(page.locator("#wf-sweep-says")).to_contain_text("answered rightly of 184 questions")
