"""A mark is by its own question's reference, and stands beside that and the answer."""

import json

from playwright.sync_api import expect

from browser import visitor


def expected_box(page):
    return visitor.control(page, "expected").locator("input, textarea")


def marks(page):
    return page.locator("#wf-both .wf-verdict")


def test_an_expected_answer_marks_the_lanes_without_another_run(page):
    visitor.open_example(page, "A name breaks")
    expected_box(page).fill("ottilie  lindqvist")
    expect(marks(page)).to_have_text(["✓ right", "✗ wrong"])
    expect(page.locator("#wf-reference")).to_have_text("Expected: “ottilie lindqvist”.")
    expect(visitor.mark(page, "answers")).to_be_hidden()
    assert visitor.saved(page)["grouped"]["right"] is False
    expected_box(page).fill("")
    expect(marks(page)).to_have_text(["", ""])
    expect(page.locator("#wf-reference")).not_to_contain_text("Expected")


def test_an_expected_answer_gives_the_next_question_no_mark_unless_asked_to(page):
    visitor.type_prompt(page, "What is the capital of Peru?")
    expected_box(page).fill("Lima")
    visitor.run(page)
    expect(page.locator("#wf-reference")).to_have_text("Expected: “Lima”.")
    visitor.type_prompt(page, "What is the capital of Chile?")
    visitor.run(page)
    expect(expected_box(page)).to_have_value("")
    expect(marks(page)).to_have_text(["", ""])
    assert "right" not in visitor.saved(page)["standard"]
    page.get_by_role("button", name="Expect “Lima” here too").click()
    expect(page.locator("#wf-reference")).to_have_text("Expected: “Lima”.")


def test_the_judge_is_told_the_question(page, core):
    question = "What is the capital of France?\nA. Rome\nB. Paris"
    result = core.compare(question, {"max_new_tokens": 1}).result()
    result["standard"]["text"] = "Paris."
    result["grouped"]["text"] = "Rome."
    visitor.reopen(page, result)
    expected_box(page).fill("B")
    expect(marks(page)).to_have_text(["✓ right", "✗ wrong"])


def test_an_answer_that_is_not_judged_says_so_wherever_it_shows(page, visit, tmp_path):
    result = visitor.START["result"]
    answer, reference = "It was Ottilie.", "Ottilie Lindqvist"
    result = result | {"line": 1, "grouped": result["grouped"] | {"text": answer}}
    visitor.upload(page, "open", "rows.jsonl", json.dumps(result).encode())
    cells = page.locator("#wf-rows td")
    expect(cells.nth(2)).to_have_text(f"“{reference}”")
    expect(cells.nth(4)).to_have_text(f"not judged{answer}")
    expect(page.locator("#wf-totals")).to_contain_text("Not judged: 0 original, 1 folded")
    assert b"0 of 0, and 1 not judged" in visitor.download(page, "Summary as CSV")
    page.click("#wf-rows button")
    expect(marks(page)).to_have_text(["✓ right", "not judged"])
    visitor.more(page, "answers").click("#wf-pin")
    (tmp_path / "page.html").write_bytes(visitor.download(page, "Offline page"))
    offline = visit((tmp_path / "page.html").as_uri(), offline=True)
    line = f"Expected: “{reference}”."
    expect(marks(offline)).to_have_text(["✓ right", "not judged"])
    expect(offline.locator("#wf-reference")).to_have_text(line)
    expect(offline.locator("#wf-pins td").last).to_have_text(f"not judged{answer}{line}")
