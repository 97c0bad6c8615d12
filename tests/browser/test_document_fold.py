"""A document, and the document fold, on the page."""

import math
import re

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import document_box, prompt_box, status, wait_for_plot

DOCUMENT = "The <b>quick</b> brown fox jumps over the lazy dog. </script> Then it sleeps."
QUESTION = "WHO"  # a token for each letter


def ask_a_document(page):
    document_box(page).fill(DOCUMENT)
    prompt_box(page).fill(QUESTION)
    visitor.choose(page, "fold", "document")
    visitor.run(page, 3)


def expect_question(page, letters):
    """Waits until these are the tokens that are framed as not folded."""
    page.wait_for_function(
        "letters => [...document.querySelectorAll('.wf-uncovered:not(.wf-template)')]"
        ".map(token => token.textContent).join('').trim() === letters",
        arg=letters,
    )


def test_the_views_tell_the_folded_document_from_the_question(page):
    ask_a_document(page)
    result = visitor.saved(page)
    layers = result["cache"]["groups"]
    covered = sum(layers[0][0])
    assert "".join(token["text"] for token in result["tokens"][:covered]).endswith(DOCUMENT)

    expect_question(page, QUESTION)
    visitor.unfold(page, "heads")
    expect(page.locator("#wf-heads-says")).to_contain_text(f"{covered} tokens in")
    wait_for_plot(page, "heads", f"plot.data[0].z[1][0] === {len(layers[0][1]) / covered}")
    line = "plot.data.find(({name}) => name === 'question starts')"
    wait_for_plot(page, "heatmap", f"{line}?.y[0] === {covered - 0.5}")

    after = page.locator("#wf-cache-sum p").nth(1).text_content()
    product, _, bias = after.split("=")[0].replace(",", "").partition("+")
    slots, *factors = map(int, re.findall(r"\d+", product))
    slot_bytes = math.prod(factors) + int(bias.split()[0])
    assert slots * slot_bytes == result["grouped"]["cache_bytes"]

    visitor.sweep(page)
    assert "by KVzip" in visitor.plot(page, "sweep", "plot.data.map((line) => line.name)")


def test_the_next_question_and_a_follow_up_use_the_same_document(page, core):
    ask_a_document(page)
    first = visitor.saved(page)
    prompt_box(page).fill("WHEN")
    expect_question(page, "WHEN")
    prompt_box(page).press("Enter")
    expect(page.locator("#wf-ledger")).to_contain_text("done once, in an earlier run")
    second = visitor.saved(page)
    assert second["cache"]["groups"] == first["cache"]["groups"]
    expected = core.compare("WHEN", first["settings"]).result()
    assert second["grouped"]["text"] == expected["grouped"]["text"]

    page.fill("#wf-follow-up", "WHY")
    page.press("#wf-follow-up", "Enter")
    expect_question(page, "WHY")
    assert page.text_content("#wf-chips").count(DOCUMENT) == 1
    visitor.set_number(page, "document_compression", 2)
    expect(page.locator("#wf-reach")).to_have_text("Leaving out the question, it is 2× smaller.")
    expect(status(page)).to_contain_text("Done in")


def test_a_document_travels_as_text(page, visit, tmp_path):
    ask_a_document(page)
    result = visitor.saved(page)
    link = visitor.link(page)
    (tmp_path / "page.html").write_bytes(visitor.download(page, "Offline page"))
    offline = visit((tmp_path / "page.html").as_uri(), offline=True)
    expect(offline.locator("#wf-saved-document")).to_have_text(DOCUMENT)

    page.reload()
    visitor.wait_for_page(page)
    expect(document_box(page)).to_have_value(DOCUMENT)
    ways_back = (
        lambda: page.click("#wf-undo"),
        lambda: visitor.follow(page, link),
        lambda: visitor.reopen(page, result),
    )
    for bring_back in ways_back:
        visitor.open_example(page, "Code")
        expect(document_box(page)).to_be_empty()
        bring_back()
        expect(document_box(page)).to_have_value(DOCUMENT)


def test_without_a_document_the_page_says_what_the_fold_needs(page):
    visitor.type_prompt(page, QUESTION)
    visitor.choose(page, "fold", "document")
    expect(page.locator("#wf-reach")).to_contain_text("There is no document")
    visitor.control(page, "system").locator("input, textarea").fill("")
    expect(page.locator("#wf-error")).to_contain_text("Give a document")
    document_box(page).fill(DOCUMENT)
    expect(page.locator("#wf-failure")).to_be_hidden()


def test_a_files_rows_bring_their_own_documents(page):
    expect(document_box(page)).not_to_be_empty()
    visitor.set_number(page, "max_new_tokens", 2)
    rows = f"context,question\n{DOCUMENT},WHO\n,WHY\n"
    visitor.upload(page, "upload", "rows.csv", rows.encode())
    expect(page.locator("#wf-preview-rows")).to_contain_text(f"Document: {DOCUMENT}")
    page.click("#wf-run-file")
    for question, document in (("WHO", DOCUMENT), ("WHY", "")):
        page.locator("#wf-rows").get_by_role("button", name=question).click()
        expect(prompt_box(page)).to_have_value(question)
        expect(document_box(page)).to_have_value(document)
