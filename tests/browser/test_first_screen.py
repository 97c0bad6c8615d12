"""The first screen opens on a success, its views answer each other, and it replays the run."""

from itertools import groupby
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from browser import visitor
from browser.visitor import EXAMPLES, PROMPT, status, wait_for_plot

LAPTOP = {"width": 1366, "height": 768}
KNOWS = "It kept a quarter of its memory, and still knows"
GREENEST = """tokens => tokens
    .filter((token) => parseFloat(token.style.getPropertyValue("--glow")) > 90)
    .map((token) => token.textContent).join("")"""
BRIGHTEST = """(tokens, name) => tokens
    .filter((token) => parseFloat(token.style.getPropertyValue(name)) > 99)
    .map((token) => token.textContent).join("").trim()"""


def brightest(page, side):
    return page.locator(".wf-looked-at").evaluate_all(BRIGHTEST, f"--{side}")


@pytest.fixture(params=["live", "site"])
def opening(request, visit, served, cli, tmp_path, hold):
    """The first screen, where no model may answer."""
    if request.param == "live":
        hold("run", "groups", "answer_attention")
        return visit(viewport=LAPTOP)
    assert cli("export", "--site", tmp_path)[0] == 0
    return visit((tmp_path / "index.html").as_uri(), viewport=LAPTOP, offline=True)


def test_every_press_on_it_is_recorded(opening):
    page = opening
    for name, part in (("cache-cat", "Barn"), ("cache-granite", "man"), ("cache", "Ott")):
        result = EXAMPLES[name]["result"]
        page.get_by_role("button", name=result["prompt"]).click()
        expect(page.locator("#wf-grouped")).to_have_text(result["grouped"]["text"])
        expect(page.locator("#wf-headline")).to_have_text(KNOWS)
        greenest = page.locator(".wf-token").evaluate_all(GREENEST)
        assert part in greenest and ("Barn" in greenest) == (part == "Barn")
    for view in ("chips", "heatmap-plot .main-svg", "entropy-plot .main-svg", "grouped"):
        expect(page.locator(f"#wf-{view}").first).to_be_in_viewport(ratio=1)

    page.click("#wf-break")
    expect(page.locator("#wf-headline")).to_contain_text("got it wrong")
    expect(page.locator("#wf-looking")).to_contain_text("finds the merged group “Lindqv”")
    assert (brightest(page, "before"), brightest(page, "after")) == ("q", "Lindqv")
    assert "".join(page.locator("#wf-grouped .wf-differs").all_text_contents()) == " Lindvist"

    visitor.chosen(page, "fold").press("ArrowRight")
    expect(page.locator("#wf-model")).to_contain_text("document fold")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#wf-headline")).to_have_text(KNOWS)
    expect(status(page)).to_have_text("A recorded example.")

    page.click("#wf-heatmap > .wf-more > summary")
    expect(page.locator("#wf-zoom")).to_be_in_viewport(ratio=1)
    expect(page.locator("#wf-heatmap-says")).to_contain_text("query heads that copy")


def test_a_phone_shows_the_question_and_both_answers(visit):
    page = visit(viewport={"width": 390, "height": 664}, has_touch=True, is_mobile=True)
    for part in ("prompt", "headline", "standard", "grouped"):
        expect(page.locator(f"#wf-{part}")).to_be_in_viewport(ratio=1)

    page.tap("#wf-heads > summary")
    wait_for_plot(page, "heads", "plot.data[0].z.length === 32")
    cells = page.locator("#wf-heads-plot .nsewdrag").bounding_box()
    assert min(cells["width"] / 5, cells["height"] / 32) >= 24
    assert page.locator("#wf-heads-frame").evaluate("frame => frame.scrollTop") > 0


def test_a_suggested_question_under_other_settings_goes_to_the_model(page):
    visitor.set_number(page, "max_new_tokens", 2)
    page.get_by_role("button", name="What was the cat called?").click()
    expect(status(page)).to_contain_text("Done in")
    result = visitor.saved(page)
    assert (result["prompt"], result["settings"]["expected"]) == (
        "What was the cat called?",
        "Barnaby",
    )


def test_a_word_of_either_answer_lights_the_prompt_and_its_bar(page, core):
    visitor.type_prompt(page, PROMPT)
    visitor.set_number(page, "compression", 3)
    visitor.run(page, 4)
    expect(page.locator("#wf-cell")).to_contain_text("not proof of why")
    result = visitor.saved(page)
    answers = [result[lane]["token_ids"] for lane in ("standard", "grouped")]
    found = core.answer_attention(PROMPT, result["settings"], *answers).result()
    assert answers[0][:3] != answers[1][:3]

    for lane in ("standard", "grouped"):
        page.locator(f"#wf-{lane} > span").nth(3).focus()
        spans = found[lane]["whole"][3] + found[lane]["folded"][3]
        places = {place for span in spans for place in range(span["start"], span["stop"])}
        typed = sorted(place for place in places if result["tokens"][place]["role"] == "user")
        lit = "all => all.map((token) => Number(token.dataset.place))"
        assert page.locator(".wf-looked-at").evaluate_all(lit) == typed
        wait_for_plot(page, "entropy", "plot.layout.shapes?.[0]?.x0 === 3.5")
    change = result["grouped"]["steps"][3]["entropy"] - found["unfolded_entropies"][3]
    wait_for_plot(page, "entropy", f"Math.abs(plot.data[0].y[3] - {change}) < 1e-3")
    page.keyboard.press("Escape")
    expect(page.locator(".wf-looked-at")).to_have_count(0)


@pytest.mark.parametrize("name", ["cache", "too-far"])
def test_the_replay_steps_through_reading_folding_and_writing(page, name):
    page.emulate_media(reduced_motion="reduce")
    visitor.open_example(page, EXAMPLES[name]["title"])
    page.click("#wf-start-replay")
    page.emulate_media(reduced_motion="no-preference")
    expect(page.locator("#wf-replay-play")).to_have_text("Play")
    expect(page.locator("#wf-grouped > span:visible")).to_have_count(0)
    while "writes" not in page.inner_text("#wf-replay-says"):
        page.keyboard.press("ArrowRight")
    megabytes = EXAMPLES[name]["result"]["grouped"]["cache_bytes"] / 1e6
    expect(page.locator("#wf-replay-bytes")).to_contain_text(f"Cache: {megabytes:.1f} MB")
    expect(page.locator("#wf-grouped > span:visible")).to_have_text(["The"])

    page.click("#wf-replay-play")
    expect(page.locator("#wf-grouped > span").nth(2)).to_be_visible()
    page.click("#wf-replay-close")
    expect(page.locator(".wf-unwritten, .wf-unread")).to_have_count(0)
    expect(page.locator("#wf-start-replay")).to_be_focused()


def test_the_card_holds_the_whole_story(page):
    page.click("#wf-see-share")
    expect(page.locator("#wf-card")).to_be_in_viewport()
    result = visitor.START["result"]
    for name in ("card", "answers"):
        drawn = "".join(ElementTree.fromstring(visitor.figure(page, f"{name}.svg")).itertext())
        answers = result["standard"]["text"], result["grouped"]["text"]
        for part in (result["prompt"], *answers, "43%", result["model"]["name"], "input fold"):
            assert part in drawn
        assert (result["settings"]["document"] in drawn) == (name == "card")


def test_no_line_of_the_card_ends_inside_a_word(page):
    page.click("#wf-see-share")
    card = ElementTree.fromstring(visitor.figure(page, "card.svg"))
    starts = []
    for text in card.iterfind(".//*[@class='boxes']"):
        lines = groupby(text.iterfind("{*}text"), lambda token: token.get("y"))
        starts += [next(tokens).text for _, tokens in lines][1:]
    assert len(starts) > 3
    assert [start for start in starts if not start.startswith(" ")] == []


def test_it_can_be_read_and_pressed_before_gradio_has_loaded(browser, served):
    with browser.new_page(viewport=LAPTOP) as page:
        held = []
        page.route("**/assets/index-*.js", lambda route: held.append(route), times=1)
        page.goto(served.url, wait_until="commit")
        expect(page.locator("#wf-headline")).to_have_text(KNOWS)
        asked = EXAMPLES["cache-cat"]["result"]
        page.get_by_role("button", name=asked["prompt"]).click()
        expect(page.locator("#wf-grouped")).to_have_text(asked["grouped"]["text"])
        wait_for_plot(page, "heatmap", "plot.data.length")

        for route in held:
            route.continue_()
        visitor.wait_for_page(page)
        expect(visitor.prompt_box(page)).to_have_value(asked["prompt"])
        expect(page.get_by_role("button", name=asked["prompt"])).to_be_focused()
