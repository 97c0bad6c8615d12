"""Nothing typed is lost."""

import pytest
from playwright.sync_api import expect

from browser import visitor
from browser.visitor import LETTERS, expect_groups, gap, prompt_box, status, type_letters

MERGED = "AB|C|D|E|F|G|H|I|J"


def do_some_work(page):
    type_letters(page)
    gap(page, "Merge", "AB").click()
    expect_groups(page, MERGED)
    visitor.run(page, 3)


def expect_the_work(page):
    expect(prompt_box(page)).to_have_value(LETTERS)
    expect(page.locator("#wf-max_new_tokens input[type=number]")).to_have_value("3")
    expect_groups(page, MERGED)


def test_quick_merges_on_a_slow_server_all_count_and_undo(page, hold):
    type_letters(page)
    release = hold("groups")
    for pair in ("AB", "CD", "EF", "GH", "IJ"):
        gap(page, "Merge", pair).click()
    release.set()
    expect_groups(page, "AB|CD|EF|GH|IJ")
    page.click("#wf-undo-hand")
    expect_groups(page, "AB|CD|EF|GH|I|J")
    page.click("#wf-drop-hand")
    expect_groups(page, "|".join(LETTERS))
    page.click("#wf-undo")
    expect_groups(page, "AB|CD|EF|GH|I|J")


def test_a_choice_that_undo_puts_back_is_not_taken_for_an_edit(page):
    type_letters(page)
    visitor.choose(page, "rule", "random")  # listed after the example's
    expect_groups(page, "|".join(LETTERS))
    gap(page, "Merge", "AB").click()
    visitor.open_example(page, "Code")
    page.click("#wf-undo")
    visitor.set_number(page, "max_new_tokens", 5)
    expect(page.locator("#wf-changed")).to_contain_text("Answer length: 5")
    expect(page.locator("#wf-changed")).to_contain_text("Hand-made groups")
    expect_groups(page, MERGED)


def test_opening_anything_over_ones_work_can_be_undone(page):
    example, link = visitor.saved(page), visitor.link(page)
    do_some_work(page)
    for replace in (
        lambda: [visitor.open_example(page, title) for title in ("Code", "Chinese")],
        lambda: visitor.reopen(page, example),
        lambda: visitor.follow(page, link),
    ):
        replace()
        expect(prompt_box(page)).not_to_have_value(LETTERS)
        page.click("#wf-undo")
        expect_the_work(page)
        expect(status(page)).to_contain_text("Done in")
    visitor.open_example(page, "Code")
    visitor.type_prompt(page, "Typed after it")
    page.click("#wf-undo")
    expect_the_work(page)
    page.click("#wf-redo")
    expect(prompt_box(page)).to_have_value("Typed after it")


def test_a_reload_keeps_the_work_even_in_the_lesson_or_after_a_link(page):
    visitor.follow(page, visitor.link(page))
    do_some_work(page)
    page.click("#wf-start-lesson")
    page.click("#wf-lesson-next")
    page.reload()
    expect(page.locator("#wf-lesson-place")).to_contain_text("step 2")
    page.click("#wf-lesson-leave")
    expect_the_work(page)
    expect(page.locator("#wf-standard > span")).to_have_count(3)
    page.click("#wf-undo")
    expect_groups(page, "|".join(LETTERS))


@pytest.mark.parametrize("outage", ["network", "restart"])
def test_an_outage_is_told_and_loses_nothing(page, served, hold, outage):
    do_some_work(page)
    release = hold("run")
    with page.expect_response("**/stream/run"):
        page.click("#wf-run")
    page.context.set_offline(True) if outage == "network" else served.stop()
    try:
        expect(page.locator("#wf-offline")).to_be_in_viewport()
        expect(page.locator("#wf-error")).to_contain_text("the run didn't finish")
        gap(page, "Merge", "IJ").click()
        visitor.set_number(page, "repetition_penalty", 2)
        expect(status(page)).to_contain_text("Offline.")
    finally:
        release.set()
        page.context.set_offline(False) if outage == "network" else served.start()
    expect_groups(page, "AB|C|D|E|F|G|H|IJ")
    expect(page.locator("#wf-offline")).to_be_hidden()
    expect(page.locator("#wf-repetition_penalty input[type=number]")).to_have_value("2")
    expect(prompt_box(page)).to_have_value(LETTERS)
    expect(page.locator("#wf-max_new_tokens input[type=number]")).to_have_value("3")


def test_the_controls_work_offline_and_the_groups_catch_up(page):
    page.context.set_offline(True)
    page.click("#wf-run")
    expect(page.locator("#wf-offline")).to_be_visible()
    visitor.document_box(page).fill("")
    prompt_box(page).fill(LETTERS)
    expect(visitor.mark(page, "groups")).to_be_visible()
    visitor.open_example(page, "Code")
    expect(prompt_box(page)).not_to_have_value(LETTERS)
    page.click("#wf-undo")
    page.context.set_offline(False)
    expect(prompt_box(page)).to_have_value(LETTERS)
    expect(page.locator("#wf-chips")).to_have_text(LETTERS)
