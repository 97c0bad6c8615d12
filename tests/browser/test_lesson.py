"""The examples and the lesson, on the live page and on the static site."""

import threading

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import wait_for_plot
from demo.teaching.site import recorded

STEPS = recorded()["lesson"]
CARDS = {"tokens": "groups", "heads": "groups"}
IN_THE_MENU = [example for example in recorded()["examples"] if example["title"]]


def take_the_lesson(page):
    page.click("#wf-start-lesson")
    for step in STEPS:
        expect(page.locator("#wf-lesson h2")).to_contain_text(step["title"])
        view = page.locator(f"#wf-{CARDS.get(step['view'], step['view'])}")
        expect(view).to_be_hidden()
        page.locator(".wf-option").nth(step["right"]).press("Enter")
        expect(page.locator("#wf-lesson .wf-says")).to_contain_text("Right.")
        expect(view).to_be_visible()
        page.press("#wf-lesson-next", "Enter")
    expect(page.locator("#wf-lesson")).to_be_hidden()


def test_the_examples_and_the_lesson_work_while_the_model_loads(page, served, monkeypatch):
    monkeypatch.setattr(served.pool.first, "finished_loading", threading.Event())
    page.emulate_media(color_scheme="dark")
    visitor.open_anew(page, served.url)
    assert page.evaluate("document.body.classList.contains('dark')")
    expect(page.locator("#wf-loading")).to_contain_text("Loading the model")
    first = recorded()["examples"][0]["result"]  # before anything is pressed
    expect(visitor.prompt_box(page)).to_have_value(first["prompt"])
    expect(page.locator("#wf-grouped")).to_have_text(first["grouped"]["text"])
    assert "".join(visitor.chips(page)) == first["prompt_as_read"]
    wait_for_plot(page, "heatmap", "plot.data.length")
    for example in IN_THE_MENU:
        visitor.open_example(page, example["title"])
        expect(visitor.prompt_box(page)).to_have_value(example["result"]["prompt"])
        document = example["result"]["settings"].get("document", "")
        expect(visitor.document_box(page)).to_have_value(document)
        expect(page.locator("#wf-example-says")).to_have_text(example["caption"])
        assert page.locator("#wf-grouped").text_content() == example["result"]["grouped"]["text"]
    take_the_lesson(page)
    expect(visitor.status(page)).to_have_text("A recorded example.")
    monkeypatch.undo()
    expect(page.locator("#wf-loading")).to_be_hidden()


def test_leaving_the_lesson_restores_what_was_there(page):
    visitor.type_prompt(page, visitor.PROMPT)
    visitor.run(page, 2)
    expect(page.locator("#wf-cell")).to_contain_text("not proof of why")
    visitor.more(page, "heatmap").select_option("#wf-layer", "1")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("layer 1")
    before = visitor.saved(page)
    take_the_lesson(page)
    expect(visitor.prompt_box(page)).to_have_value(visitor.PROMPT)
    expect(visitor.prompt_box(page)).to_be_focused()
    expect(visitor.chosen(page, "decoder")).to_have_value("greedy")
    expect(page.locator("#wf-saved[open], #wf-sweep[open]")).to_have_count(0)
    assert visitor.saved(page) == before


def test_each_step_shows_what_its_text_says_whatever_was_touched(page):
    visitor.open_example(page, "Who is “it”?")
    visitor.more(page, "heatmap").locator("#wf-dots").fill("0.9")
    visitor.more(page, "heatmap").click("#wf-zoom")
    page.click("#wf-start-lesson")
    wrong = (STEPS[0]["right"] + 1) % len(STEPS[0]["options"])
    page.locator(".wf-option").nth(wrong).click()
    expect(page.locator(".wf-option.wf-strong")).to_contain_text("✓")
    expect(page.locator(".wf-option").nth(wrong)).to_contain_text("✗")
    expect(page.locator("button.wf-cut, #wf-run:visible")).to_have_count(0)

    page.click("#wf-lesson-next")
    page.locator(".wf-option").first.click()
    page.press("#wf-heatmap-plot", "-")
    wait_for_plot(page, "heatmap", f"plot.data[0].z.length === {STEPS[1]['cell']['row'] + 1}")
    assert abs(sum(visitor.plot(page, "heatmap", "plot.data[0].z.at(-1)")) - 1) < 1e-3
    expect(page.locator("#wf-heatmap-says")).to_contain_text("above 10%")
    expect(page.locator("#wf-cell")).to_contain_text("“it” gives")

    page.click("#wf-lesson-back")
    expect(page.locator(".wf-option").nth(wrong)).to_contain_text("✗")
    expect(page.locator(".wf-token")).to_have_count(11)
    expect(page.locator(".wf-merged").first).to_have_css("box-shadow", "none")

    for _ in range([step["title"] for step in STEPS].index("Entropy")):
        page.click("#wf-lesson-next")
    page.locator(".wf-option").first.click()
    wait_for_plot(page, "entropy", "plot.data[0].name === 'original'")
    tallest = max(visitor.plot(page, "entropy", "plot.data[0].y"))
    assert f"Its entropy was {tallest:.2f} bits" in page.inner_text("#wf-lesson-outcome")


def test_the_static_site_offers_only_what_it_can_do(visit, cli, tmp_path):
    assert cli("export", "--site", tmp_path)[0] == 0
    assert "sdk: static" in (tmp_path / "README.md").read_text()
    page = visit((tmp_path / "index.html").as_uri(), offline=True)
    take_the_lesson(page)
    expect(page.locator("#wf-lesson-next")).to_have_text("Finish")
    for name in ("sweep", "share"):
        visitor.unfold(page, name)
    visitor.unfold(page, "heads")
    page.press("#wf-heads-plot", "ArrowLeft")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("a small picture of it")
    wait_for_plot(page, "heatmap", "plot.data[1].name === 'the future'")
    for example in IN_THE_MENU:
        visitor.open_example(page, example["title"])
        text = page.inner_text("main")
        assert ("On this prompt" in text) == bool(example["result"].get("sweep"))
        assert not [word for word in ("Run", "Try five", "Copy a link", "merge or") if word in text]
    page.get_by_role("button", name="Compare with the entropy decoder").click()
    expect(page.locator("#wf-other-branches")).to_contain_text("lowest eligible value")

    page.click("#wf-start-lesson")
    page.click("#wf-lesson-next")
    page.reload()
    expect(page.locator("#wf-lesson-place")).to_have_text(f"step 2 of {len(STEPS)}")
