"""A message speaks of what the visitor sees, and says what to do next."""

import json

from playwright.sync_api import expect

from browser import visitor

PROMPT_FILES = {
    "class.csv": b"name,question\nAda,Why?",
    "class.json": b'[{"prompt": "Why?"}]',
    "class.jsonl": b'{"prompt": "Why?"}\n{"prompt": "How?"}',
    "class.xlsx": b"PK\x03\x04\x00\xff\xfe",
}


def test_a_file_in_the_wrong_box_is_sent_to_the_other(page):
    says = page.locator("#wf-files-status")
    reopening, running = (
        page.locator(f"label:has(#wf-{box})").text_content().split(" (")[0]
        for box in ("open", "upload")
    )
    for name, content in PROMPT_FILES.items():
        visitor.upload(page, "open", name, content)
        expect(says).to_contain_text(f"{name} is not a saved result")
        expect(says).to_contain_text(f"“{running}”")

    result = visitor.START["result"]
    saved = {
        "one.json": json.dumps(result, indent=1),
        "rows.jsonl": json.dumps({"line": 1, "error": "No."}) + "\n" + json.dumps(result),
    }
    for name, text in saved.items():
        visitor.upload(page, "upload", name, text.encode())
        expect(says).to_have_text(f"{name} holds saved results. Choose it under “{reopening}”.")

    visitor.upload(page, "open", "cut.json", saved["one.json"][:5000].encode())
    expect(says).to_contain_text("cut.json is not valid JSON")
    about_a_result = json.dumps([{"prompt": '{"format": 1, "tokens": [{"id": 1}]}'}])
    visitor.upload(page, "upload", "about.json", about_a_result.encode())
    expect(says).to_contain_text("about.json has 1 prompt")
    page.click("#wf-drop-file")


def test_a_refused_compression_is_named_as_its_slider_is(page):
    visitor.type_prompt(page, visitor.PROMPT)
    for fold, slider in (("input", "compression"), ("cache", "cache_compression")):
        visitor.choose(page, "fold", fold)
        visitor.set_number(page, slider, 99)
        label = page.locator(f"#wf-{slider} [data-testid=block-info]").inner_text()
        expect(page.locator("#wf-error")).to_contain_text(f"“{label}” must be")
        visitor.set_number(page, slider, 2)


def test_a_prompt_that_cannot_follow_earlier_turns_points_to_a_new_conversation(page):
    visitor.type_prompt(page, visitor.PROMPT)
    visitor.run(page, 2)
    page.fill("#wf-follow-up", "WHY")
    page.press("#wf-follow-up", "Enter")
    expect(page.locator("#wf-forget")).to_be_visible()
    visitor.control(page, "raw").locator("input").check()  # as a model without a template is
    expect(page.locator("#wf-error")).to_contain_text(f"Press “{page.inner_text('#wf-forget')}”")
    page.click("#wf-forget")
    expect(page.locator("#wf-failure")).to_be_hidden()


def test_a_phone_shows_each_name_with_both_answers_and_an_empty_row_says_so(page):
    visitor.set_number(page, "max_new_tokens", 8)
    table = "Name,question,answer\nAmara Okafor,What is the capital of France?,Paris\nChen,,Lima"
    visitor.upload(page, "upload", "class.csv", table.encode())
    page.click("#wf-run-file")
    expect(page.locator("#wf-files-status")).to_contain_text("Done")
    expect(page.locator("#wf-rows .wf-failed")).to_have_text("The prompt is empty.")
    row = page.locator("#wf-rows tr").first
    usual = page.viewport_size
    try:
        for width in (390, 768, 1024, 1366):
            page.set_viewport_size({"width": width, "height": 800})
            row.evaluate("row => row.scrollIntoView({ block: 'center', inline: 'start' })")
            for label in ("Name", "Original", "Folded"):
                expect(row.locator(f"[data-label={label}] > div")).to_be_in_viewport(ratio=0.99)
    finally:
        page.set_viewport_size(usual)
