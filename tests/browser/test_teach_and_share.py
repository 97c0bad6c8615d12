"""The lesson, files, exports and accessibility, in a real browser."""

import json
import threading
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from browser.visitor import chips, download, run, set_number, type_prompt
from demo import Result
from demo.teaching.site import recorded

HOSTILE = "Is </script><b>1</b> < 2 & {{x}}?"


def take_the_lesson(page):
    page.click("#wf-start-lesson")
    for step in recorded()["lesson"]:
        expect(page.locator("#wf-lesson h2")).to_contain_text(step["title"])
        expect(page.locator(f"#wf-{step['view']}")).to_be_hidden()
        page.locator(".wf-option").nth(step["right"]).press("Enter")
        expect(page.locator("#wf-lesson .wf-says")).to_contain_text("Right.")
        expect(page.locator(f"#wf-{step['view']}")).to_be_visible()
        page.locator("#wf-lesson button.wf-strong").press("Enter")
    expect(page.locator("#wf-lesson")).to_be_hidden()


def test_the_examples_and_the_lesson_work_while_the_model_loads(visit, server, monkeypatch):
    monkeypatch.setattr(server[0], "service", None)
    monkeypatch.setattr(server[0], "settled", threading.Event())
    page = visit()
    expect(page.locator("#wf-loading")).to_contain_text("Loading the model")
    for example in recorded()["examples"]:
        page.get_by_role("button", name=example["title"], exact=True).click()
        expect(page.locator("#wf-prompt textarea")).to_have_value(example["result"]["prompt"])
        assert page.locator("#wf-grouped").text_content() == example["result"]["grouped"]["text"]
    take_the_lesson(page)
    expect(page.locator("#wf-status")).to_have_text("A recorded example.")


def test_downloads_reopen_and_work_offline(page, visit, tmp_path):
    type_prompt(page, HOSTILE)
    run(page, 3)
    groups, saved = chips(page), download(page, "Result as JSON")
    (tmp_path / "page.html").write_bytes(download(page, "Offline page"))
    assert chips(visit((tmp_path / "page.html").as_uri(), offline=True)) == groups
    for name in ("groups", "heatmap", "entropy"):
        assert download(page, f"{name}.png").startswith(b"\x89PNG")
        assert ElementTree.fromstring(download(page, f"{name}.svg")).tag.endswith("svg")
    page.get_by_role("button", name="Code", exact=True).click()
    page.click("#wf-files summary")
    for content, told in ((saved, "Opened"), (b'{"format": 9}', "newer format")):
        page.set_input_files("#wf-open", {"name": "r.json", "mimeType": "", "buffer": content})
        expect(page.locator("#wf-files-status")).to_contain_text(told)
        assert chips(page) == groups


def test_a_file_of_prompts_fills_a_table_whose_rows_open(page):
    set_number(page, "max_new_tokens", 2)
    rows = "".join(f"{n};Count to {n}\r\n" for n in range(9))
    content = f"Title\r\nid;Prompt\r\n1;=2+2\r\n2;\r\n{rows}".encode("utf-16")
    page.click("#wf-files summary")
    page.set_input_files("#wf-upload", {"name": "p.csv", "mimeType": "", "buffer": content})
    expect(page.locator("#wf-files-status")).to_contain_text("Done: 11 of 11")
    expect(page.locator("#wf-rows tr").nth(1)).to_contain_text("prompt is empty")
    page.get_by_role("button", name="Count to 8").click()
    assert "".join(chips(page)) == "Count to 8"
    assert page.locator("#wf-standard > span").count() == 2
    assert '"\'=2+2"' in download(page, "Summary as CSV").decode()
    lines = download(page, "Results as JSON Lines").splitlines()
    assert [json.loads(line)["line"] for line in lines] == list(range(3, 14))


def test_export_and_a_notebook(visit, small, cli, tmp_path):
    result = Result(small.compare(HOSTILE, {"max_new_tokens": 3}).result())
    result.save(tmp_path / "r.json")
    assert cli("export", tmp_path / "r.json", "--out", tmp_path / "out")[0] == 0
    for name in ("groups", "heatmap", "entropy"):
        assert (tmp_path / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    drawn = ElementTree.parse(tmp_path / "out" / "groups.svg").getroot().itertext()
    assert "".join(drawn).replace("┊", "").replace("·", " ") == HOSTILE
    page = visit((tmp_path / "out" / "result.html").as_uri())
    (tmp_path / "notebook.html").write_text(result._repr_html_())
    page.goto((tmp_path / "notebook.html").as_uri())
    expect(page.frame_locator("iframe").locator("#wf-saved-prompt")).to_have_text(HOSTILE)
    expect(page.frame_locator("iframe").locator("#wf-heatmap-plot .hm image")).to_be_attached()


def test_the_static_site(visit, cli, tmp_path):
    assert cli("export", "--site", tmp_path)[0] == 0
    assert "sdk: static" in (tmp_path / "README.md").read_text()
    page = visit((tmp_path / "index.html").as_uri(), offline=True)
    take_the_lesson(page)
    page.get_by_role("button", name="Compare with the original decoder").click()
    expect(page.locator("#wf-other-branches")).to_contain_text("score")


@pytest.mark.parametrize(("scheme", "width"), [("light", 375), ("dark", 1920)])
def test_for_everyone(visit, scheme, width):
    page = visit(color_scheme=scheme, viewport={"width": width, "height": 900})
    assert page.evaluate("document.body.classList.contains('dark')") == (scheme == "dark")
    page.get_by_role("button", name="Entropy decoder").click()
    for summary in page.locator(".wf summary").all():
        summary.click()
    for _ in ("exploring", "in the lesson"):
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        found = Axe().run(page, context=".wf").response["violations"]
        serious = [v for v in found if v["impact"] in ("serious", "critical")]
        assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []
        page.click("#wf-start-lesson")
        page.locator(".wf-option").first.click()
