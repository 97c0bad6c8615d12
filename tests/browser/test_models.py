"""The picker, and what the page shows of a base model and of a memory."""

import threading

import pytest
import tiny
from playwright.sync_api import expect

from browser import visitor
from browser.served import Served
from browser.visitor import LETTERS, expect_groups, prompt_box, status
from browser.visits import Visits
from demo.server import pool
from demo.teaching.site import recorded
from wordfold.io.results import make_link
from wordfold.schema.options import ModelOptions

MEMORY = "[persistent 1]|[persistent 2]|[persistent 3]|[retrieved]"
NO_THINKING = tiny.TEMPLATE.replace("enable_thinking", "no_such_switch")
ALWAYS_THINKING = NO_THINKING + "<think>\n"


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder, endless = tmp_path_factory.mktemp("models"), {"tie_word_embeddings": False}
    gpt2, llama = tiny.make_model("gpt2", **endless), tiny.make_model("llama", **endless)
    for model in (gpt2, llama):
        model.lm_head.weight.data[:3] = 0  # no control token wins, so no answer ends early
    return {
        "base": tiny.save(gpt2, folder / "base", template=None),
        "chat": tiny.save(llama, folder / "chat", template=NO_THINKING),
        "thinker": tiny.save(llama, folder / "thinker", template=ALWAYS_THINKING),
        "memory": tiny.save_with_memory(llama, tiny.make_memory(), folder / "memory"),
    }


@pytest.fixture(scope="module")
def tab(browser, names):
    served = Served(*(ModelOptions(name, device="cpu") for name in names.values()))
    visits = Visits(browser)
    served.pool.load()
    yield visits.new_page(), served.url
    visits.close()
    served.stop()
    assert not visits.problems


@pytest.fixture
def page(tab):
    page, url = tab
    visitor.open_anew(page, url)
    expect(prompt_box(page)).to_have_value(recorded()["baseExamples"][0]["result"]["prompt"])
    return page


def examples(page):
    return page.locator("#wf-examples option:enabled")


def test_each_model_is_shown_as_what_it_is(page, names):
    expect(examples(page)).to_have_text([each["title"] for each in recorded()["baseExamples"]])
    expect(page.locator("#wf-system")).to_have_attribute("data-idle", "")
    visitor.type_letters(page)
    visitor.run(page, steps=3)
    expect(page.locator("#wf-model")).to_contain_text(names["base"])
    expect(visitor.more(page, "groups").locator("#wf-show-template")).to_be_hidden()
    expect(page.locator("#wf-follow")).to_be_hidden()
    for view in ("heatmap", "entropy"):
        visitor.wait_for_plot(page, view, "plot.data.length")

    visitor.choose(page, "picker", names["chat"])
    expect(examples(page)).to_contain_text([recorded()["examples"][0]["title"]])
    visitor.control(page, "system").locator("input, textarea").fill("Be brief.")
    visitor.run(page, steps=4)
    expect(page.locator("#wf-show-template")).to_be_visible()
    from_chat = visitor.saved(page)
    assert from_chat["model"]["name"] == names["chat"]
    assert from_chat["settings"]["system"] == "Be brief."

    expect(page.locator("#wf-thinking")).to_be_hidden()

    visitor.choose(page, "picker", names["memory"])
    expect_groups(page, "|".join([MEMORY, *LETTERS]))
    visitor.wait_for_plot(page, "heatmap", "plot.layout.yaxis.ticktext.includes('[retrieved]')")
    expect(page.locator("button.wf-cut")).to_have_count(len(LETTERS) - 1)
    visitor.gap(page, "Merge", "IJ").click()
    expect_groups(page, f"{MEMORY}|A|B|C|D|E|F|G|H|IJ")
    visitor.run(page, steps=5)
    expect(page.locator("#wf-model")).to_contain_text("memory on")
    expect(page.locator("#wf-system :is(input, textarea)")).to_have_value("Be brief.")
    assert visitor.saved(page)["settings"]["system"] == ""

    visitor.reopen(page, from_chat)
    expect(page.get_by_label(names["chat"], exact=True)).to_be_checked()
    page.click("#wf-undo")
    page.reload()
    expect_groups(page, f"{MEMORY}|A|B|C|D|E|F|G|H|IJ")
    expect(page.get_by_label(names["memory"], exact=True)).to_be_checked()


def test_a_conversation_outlasts_a_change_of_model(page, names):
    turns = [("user", "A"), ("assistant", "B"), ("user", "CD")]
    messages = [{"role": role, "content": content} for role, content in turns]
    visitor.follow(page, "#link=" + make_link(messages, {"groups": [2]}, names["base"]))
    expect(page.locator("#wf-error")).to_contain_text("without a chat template can't take")
    visitor.choose(page, "picker", names["chat"])
    expect(page.locator("#wf-model")).to_contain_text(names["chat"])
    result = visitor.saved(page)
    assert result["messages"] == messages and result["settings"]["groups"] is None


def test_a_link_to_an_example_opens_its_recording_with_a_note(page, tab):
    example = recorded()["baseExamples"][1]
    model = example["result"]["model"]["name"]
    visitor.open_example(page, example["title"])
    groups = visitor.chips(page)
    visitor.open_anew(page, tab[1] + "#" + visitor.link(page).partition("#")[2])
    expect(page.locator("#wf-absent")).to_contain_text(f"made with {model}, which this server")
    expect(status(page)).to_contain_text("A recorded example.")
    assert visitor.chips(page) == groups


def test_a_link_names_its_model_and_loading_holds_nobody_up(page, names, monkeypatch):
    """No other test asks for the thinker, so it has yet to load."""
    release, load = threading.Event(), pool.load_folding
    monkeypatch.setattr(pool, "load_folding", lambda *given: release.wait() and load(*given))
    try:
        visitor.choose(page, "picker", names["thinker"])
        expect(status(page)).to_contain_text(f"Loading {names['thinker']}…")
        link = visitor.link(page)
        visitor.choose(page, "picker", names["base"])
        visitor.type_letters(page)
    finally:
        release.set()
    visitor.follow(page, link)
    expect(page.locator("#wf-model")).to_contain_text(names["thinker"])
    expect(page.locator("#wf-absent")).to_be_hidden()
    visitor.open_example(page, "Code")
    visitor.type_prompt(page, "AB")
    expect(page.locator("#wf-changed")).to_contain_text("Temperature: 0.6")

    visitor.follow(page, "#link=" + make_link("ABC", {"compression": 1}, "<b>some/other"))
    expect_groups(page, "A|B|C")
    said = page.locator("#wf-absent")
    expect(said).to_contain_text("made with <b>some/other, which this server doesn't offer")
    expect(page.locator("#wf-model")).to_contain_text(names["base"])
    visitor.type_prompt(page, "ABCD")
    expect(said).to_be_hidden()

    for model in ("some/other", None):
        visitor.follow(page, "#link=" + make_link("AB", {"compression": 1, "groups": [3]}, model))
        expect(said).to_contain_text("so they are set aside")
        expect_groups(page, "A|B")
        said.get_by_role("button", name="Close").click()
        expect(said).to_be_hidden()
        visitor.run(page, steps=2)

    visitor.gap(page, "Merge", "AB").click()
    expect_groups(page, "AB")
    page.add_init_script("""{  // as if the server had come back without the draft's model
        const key = "wordfold-1:/:draft", draft = JSON.parse(sessionStorage[key]);
        draft.request.model = "some/other";
        sessionStorage[key] = JSON.stringify(draft);
    }""")
    page.reload()
    expect(said).to_contain_text("so they are set aside")
    expect_groups(page, "A|B")
