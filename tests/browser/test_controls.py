"""A control does what it shows."""

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import PROMPT, control, expect_groups, gap, number_box, set_number, status
from demo.teaching.examples import PAGE_DEFAULTS
from demo.teaching.site import recorded
from wordfold.schema.registry import CACHE_RULES
from wordfold.schema.settings import Settings


def test_the_controls_follow_the_request(page):
    examples = [example for example in recorded()["examples"] if example["title"]]
    for example in reversed(examples[2:]):
        visitor.open_example(page, example["title"])
    last = examples[2]["result"]
    expect(number_box(page, "compression")).to_have_value(f"{last['settings']['compression']:g}")
    expect(visitor.prompt_box(page)).to_have_value(last["prompt"])
    expect(status(page)).to_have_text("A recorded example.")
    assert len(visitor.chips(page)) == last["compression"]["groups"]
    control(page, "thinking").locator("input").check()
    expect(number_box(page, "temperature")).to_have_value("0.6")
    expect(number_box(page, "max_new_tokens")).to_have_value("1024")
    page.get_by_role("button", name="Reset Thinking: on").click()
    expect(visitor.chosen(page, "decoder")).to_have_value("greedy")


def test_what_is_out_of_sight_and_not_at_its_default_shows_and_resets(page):
    visitor.open_example(page, "Example: the entropy decoder")
    set_number(page, "max_group", 2)
    page.get_by_role("button", name="Reset Decoder: entropy").click()
    expect(visitor.chosen(page, "decoder")).to_have_value("greedy")
    expect(page.locator("#wf-changed")).to_contain_text("Largest group: 2")
    set_number(page, "max_new_tokens", 3)
    page.get_by_role("button", name="Reset all").click()
    expect(page.locator("#wf-changed")).to_be_empty()
    expect(number_box(page, "max_group")).to_have_value("4")


def test_a_control_that_has_no_effect_is_hidden(page):
    def expect_shown(*names):
        maybe = ("compression", "cache_compression", "threshold", "seed", "top_k", "system", "stop")
        for name in maybe:
            expect(page.locator(f"#wf-{name}")).to_be_visible(visible=name in names)

    visitor.type_prompt(page, PROMPT)
    visitor.choose(page, "rule", "words")
    expect_shown("system")
    visitor.choose(page, "rule", "random")
    expect_shown("system", "compression", "seed")
    visitor.choose(page, "fold", "cache")
    control(page, "system").locator("input, textarea").fill("Be brief.")
    control(page, "raw").locator("input").check()
    expect_shown("cache_compression", "seed")
    expect(page.locator("#wf-rule label:visible")).to_have_count(len(CACHE_RULES))
    visitor.run(page, 2)


def test_an_examples_settings_leave_with_its_prompt(page):
    for title in ("Rare words", "Example: the original", "A name breaks"):
        visitor.open_example(page, title)
        visitor.type_prompt(page, PROMPT)
        assert visitor.saved(page)["settings"] == Settings.parse(PAGE_DEFAULTS).as_json()


def test_a_lower_largest_group_blocks_merges_but_no_split(page):
    visitor.type_letters(page)
    for pair in ("AB", "BC", "CD"):
        gap(page, "Merge", pair).click()
    expect_groups(page, "ABCD|E|F|G|H|I|J")
    set_number(page, "max_group", 2)
    gap(page, "Split", "AB").click()
    gap(page, "Merge", "IJ").click()
    expect_groups(page, "A|BCD|E|F|G|H|IJ")
    gap(page, "Merge", "HI").click()
    expect(page.locator("#wf-reason")).to_contain_text("A group holds 2 tokens at most")
    visitor.run(page, 2)


def test_a_refusal_uses_the_pages_label_shows_in_view_and_goes_when_mended(page):
    error = page.locator("#wf-error")
    visitor.choose(page, "decoder", "sample")
    set_number(page, "top_k", -1)
    page.click("#wf-run")
    page.locator("#wf-files").scroll_into_view_if_needed()
    expect(error).to_contain_text("“Top-k” must be a whole number")
    expect(error).to_be_in_viewport()
    set_number(page, "top_k", 5)
    expect(error).to_be_hidden()
    visitor.document_box(page).fill("")
    for text, message in (("  \n", "prompt is empty"), ("A" * 5000, "5,000 tokens")):
        visitor.prompt_box(page).fill(text)
        expect(error).to_contain_text(message)
        expect(status(page)).to_have_text("The views below are from before.")
    visitor.type_prompt(page, PROMPT)
    expect(error).to_be_hidden()
