"""The page asks what the reader can't tell, and says what the other columns will do."""

import pytest
from playwright.sync_api import expect

from browser.visitor import upload

QUESTIONS = [
    ("a.csv", b"Pregunta\nName a river.\nWhy?", "a heading", "header", "true", "Name a river."),
    (
        "a.txt",
        b"Add 1 and 2.\nBe brief.\n---\nWhy?",
        "each block",
        "split",
        "blocks",
        "Add 1 and 2. Be brief.",
    ),
    (
        "a.csv",
        b"prompt,text\nWhy?,It snows.\nHow?,",
        "need 'text'",
        "context",
        "text",
        "Document: It snows.Why?",
    ),
]


@pytest.mark.parametrize(
    ("name", "data", "asked", "choice", "answer", "first"), QUESTIONS, ids=[q[3] for q in QUESTIONS]
)
def test_each_question_can_be_answered(page, name, data, asked, choice, answer, first):
    upload(page, "upload", name, data)
    expect(page.locator("#wf-files-status")).to_contain_text(asked)
    expect(page.locator("#wf-run-file")).to_be_disabled()
    expect(page.locator(f"#wf-file-{choice} :checked")).to_contain_text("Choose…")
    page.select_option(f"#wf-file-{choice}", answer)
    expect(page.get_by_role("button", name="Run 2 prompts")).to_be_enabled()
    expect(page.locator("#wf-preview-rows :has(> .wf-prompt-cell)").first).to_contain_text(first)
    page.click("#wf-drop-file")


def test_a_guessed_encoding_is_shown_in_a_word_and_can_be_changed(page):
    upload(page, "upload", "a.csv", "prompt\nIs the čaj hot?\nWhy?".encode("cp1250"))
    expect(page.locator("#wf-files-status")).to_contain_text("as cp1252, which gives 'èaj'")
    page.select_option("#wf-file-encoding", "cp1250")
    expect(page.locator("#wf-preview-rows .wf-prompt-cell").first).to_have_text("Is the čaj hot?")
    expect(page.get_by_role("button", name="Run 2 prompts")).to_be_enabled()
    page.click("#wf-drop-file")


def test_settings_and_references_are_announced(page):
    upload(page, "upload", "a.csv", b"system,question,Correct answer\nBe kind.,Why?,So")
    says = page.locator("#wf-files-status")
    expect(says).to_contain_text("References come from 'Correct answer'.")
    expect(says).to_contain_text("Column 'system' sets the system message")
    page.click("#wf-drop-file")
