"""What the page writes, it reopens, with what was on screen."""

import csv
import io
import json
import re
from itertools import cycle
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import expect

from browser import visitor
from browser.visitor import chips, download, run, saved, set_number, type_prompt, upload
from wordfold.io.results import open_link
from wordfold.library import Result

HOSTILE = "Is </script><b>1</b> < 2 & {{x}}?"
STORED = Path(__file__).parents[1] / "stored"
CAPTIONS = ":is(#wf-groups-says, #wf-heatmap-says, #wf-sweep-says, #wf-strongest, #wf-chips)"


def test_files_and_links_carry_what_is_on_screen(page, visit, tmp_path):
    type_prompt(page, HOSTILE)
    page.locator("button.wf-cut[value=Split]").first.click()
    run(page, 2)
    visitor.sweep(page)
    visitor.more(page, "groups").check("#wf-show-template")
    visitor.more(page, "heatmap").uncheck("#wf-hide-template")
    page.check("#wf-show-scores")
    visitor.more(page, "heatmap").select_option("#wf-layer", "2")
    page.select_option("#wf-head", "1")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("layer 2, head 1")
    visitor.more(page, "heatmap").locator("#wf-dots").fill("0.07")
    visitor.more(page, "heatmap").click("#wf-zoom")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("above 7% in this part")
    on_screen = page.locator(CAPTIONS).all_text_contents()
    result, link = saved(page), visitor.link(page)
    (tmp_path / "page.html").write_bytes(download(page, "Offline page"))
    assert b"im_start" in visitor.figure(page, "groups.svg")
    assert b"Dots mark" in visitor.figure(page, "heatmap.svg")
    for name in ("groups", "heatmap", "answers", "entropy", "cache", "sweep", "spread"):
        assert visitor.figure(page, f"{name}.png").startswith(b"\x89PNG")
        assert ElementTree.fromstring(visitor.figure(page, f"{name}.svg")).tag.endswith("svg")
    visitor.more(page, "groups").uncheck("#wf-show-template")
    expect(page.locator("#wf-link")).to_be_hidden()

    visitor.open_example(page, "Code")
    visitor.reopen(page, result)
    assert saved(page) == result
    expect(page.locator(CAPTIONS)).to_have_text(on_screen)
    visitor.open_anew(page, link)
    for other in (page, visit((tmp_path / "page.html").as_uri(), offline=True)):
        expect(other.locator(CAPTIONS)).to_have_text(on_screen)


def test_groups_alone_reopen_with_their_sweep(page):
    type_prompt(page, HOSTILE)
    set_number(page, "max_new_tokens", 1)
    visitor.sweep(page)
    result = saved(page)
    visitor.open_example(page, "Code")
    visitor.reopen(page, result)
    expect(page.locator("#wf-sweep-says")).to_contain_text("of 5 compressions")
    upload(page, "open", "r.json", b'{"format": 9}')
    expect(page.locator("#wf-files-status")).to_contain_text("newer format")
    assert "".join(chips(page)) == HOSTILE


def test_a_result_and_a_link_of_the_first_release_open(page):
    old = json.loads((STORED / "result-1.json").read_bytes())
    visitor.reopen(page, old)
    assert page.locator("#wf-grouped").text_content() == old["grouped"]["text"]
    expect(page.locator(".wf-marked")).to_have_count(0)
    visitor.open_example(page, "Code")
    payload = (STORED / "link-1.txt").read_text().strip()
    visitor.follow(page, f"#link={payload}")
    expect(visitor.prompt_box(page)).to_have_value(open_link(payload)["prompt"])
    expect(page.locator("#wf-system :is(input, textarea)")).to_have_value(
        open_link(payload)["settings"]["system"]
    )


def test_a_damaged_view_costs_only_itself(page):
    result = saved(page)
    view = {"zoom": {"rows": [5, 10**6], "columns": "x"}, "layer": {"layer": -1}, "dotsAbove": "a"}
    map_ = {"layer": 0, "head": None, "block": 1, "weights": [[1]], "relations": 7}
    visitor.reopen(page, result | {"view": view | {"layerAttention": map_}})
    assert saved(page) == result


def test_a_file_of_prompts_fills_a_table_that_opens_and_reopens(page):
    set_number(page, "max_new_tokens", 2)
    rows = "".join(f"{n};Count to {n}\r\n" for n in range(9))
    upload(
        page, "upload", "p.csv", f"Title\r\nid;Prompt\r\n1;=2+2\r\n2;\r\n{rows}".encode("utf-16")
    )
    page.click("#wf-run-file")
    expect(page.locator("#wf-files-status")).to_contain_text("Done: 11 of 11")
    expect(page.locator("#wf-rows tr").nth(1)).to_contain_text("prompt is empty")
    table, results = page.inner_text("#wf-rows"), download(page, "Results as JSON Lines")
    assert [json.loads(line)["line"] for line in results.splitlines()] == list(range(3, 14))
    upload(page, "open", "again.jsonl", results)
    expect(page.locator("#wf-files-status")).to_have_text("Done: 11 of 11 rows of again.jsonl.")
    assert page.inner_text("#wf-rows") == table
    assert '"\'=2+2"' in download(page, "Summary as CSV").decode()
    page.get_by_role("button", name="Count to 8").click()
    assert "".join(chips(page)) == "Count to 8"
    assert page.locator("#wf-standard > span").count() == 2


def test_a_file_is_previewed_and_its_column_is_asked_for(page):
    set_number(page, "max_new_tokens", 1)
    says, preview = page.locator("#wf-files-status"), page.locator("#wf-preview-rows")
    upload(page, "upload", "p.csv", "=Wer;Frage\r\n<b>Jörg;Wie groß?\r\nAda;\r\n".encode("cp850"))
    expect(says).to_contain_text("Which column of p.csv")
    expect(page.locator("#wf-run-file")).to_be_disabled()
    expect(page.locator("#wf-file-encoding :checked")).to_contain_text("Detected: ")
    page.select_option("#wf-file-encoding", "utf-8")
    expect(says).to_contain_text("not text in utf-8")
    page.select_option("#wf-file-encoding", "cp850")
    expect(preview).to_contain_text("Wie groß?")
    page.select_option("#wf-file-column", "Frage")
    expect(says).to_contain_text("1 prompt, from the column “Frage”. 1 row can't run.")
    expect(says).to_contain_text("read as cp850, which gives 'Jörg'")
    page.get_by_role("button", name="Run 1 prompt").click()
    expect(says).to_have_text("Done: 2 of 2 rows of p.csv.")
    upload(page, "open", "again.jsonl", download(page, "Results as JSON Lines"))
    expect(says).to_contain_text("again.jsonl")
    expect(page.locator("#wf-batch tr > :last-child")).to_have_text(["=Wer", "<b>Jörg", "Ada"])
    summary = csv.DictReader(io.StringIO(download(page, "Summary as CSV").decode("utf-8-sig")))
    assert [(row["line"], row["'=Wer"]) for row in summary] == [("2", "<b>Jörg"), ("3", "Ada")]


def test_the_pages_system_message_gives_way_to_a_rows_own(page):
    set_number(page, "max_new_tokens", 1)
    visitor.control(page, "system").locator("input, textarea").fill("Be brief.")
    turns = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hello"}]
    upload(page, "upload", "p.jsonl", json.dumps({"messages": turns}).encode())
    page.click("#wf-run-file")
    expect(page.locator("#wf-files-status")).to_have_text("Done: 1 of 1 row of p.jsonl.")
    expect(page.locator("#wf-rows button")).to_have_text("Hello")


def test_export_and_a_notebook(visit, core, cli, tmp_path):
    result = Result(core.compare(HOSTILE, {"max_new_tokens": 3}).result())
    result.save(tmp_path / "r.json")
    assert cli("export", tmp_path / "r.json", "--out", tmp_path / "out")[0] == 0
    for name in ("groups", "heatmap", "entropy"):
        assert (tmp_path / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    drawn = (
        ElementTree.parse(tmp_path / "out" / "groups.svg").find(".//*[@class='boxes']").itertext()
    )
    assert "".join(drawn).replace("┊", "").replace("·", " ") == HOSTILE
    page = visit((tmp_path / "out" / "result.html").as_uri())
    (tmp_path / "notebook.html").write_text(result._repr_html_())
    page.goto((tmp_path / "notebook.html").as_uri())
    expect(page.frame_locator("iframe").locator("#wf-saved-prompt")).to_have_text(HOSTILE)
    expect(page.frame_locator("iframe").locator("#wf-heatmap-plot .hm image")).to_be_attached()


def test_characters_that_xml_forbids_are_named_in_every_figure(core, cli, browser, tmp_path):
    result = core.explain(visitor.PROMPT, {"max_new_tokens": 3, "decoder": "entropy"}).result()
    steps = [
        step for lane in ("standard", "grouped", "following") for step in result[lane]["steps"]
    ]
    for each, text in zip([*result["tokens"], *steps], cycle("\uffff\ufffe\x00\x1b")):
        each["text"] = text
    result["prompt"] = "".join(each["text"] for each in result["tokens"] if each["role"] == "user")
    result["sweep"] = [{"rule": "a\uffff\x0b", "ratio": 2, "kl": 1}]
    result["view"] = {"openGroup": result["insides"][0]["group"]}
    (tmp_path / "r.json").write_text(json.dumps(result))
    assert cli("export", tmp_path / "r.json", "--out", tmp_path / "out")[0] == 0
    for name in ("groups", "inside", "heatmap", "entropy", "sweep"):
        assert (tmp_path / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        drawn = "".join(ElementTree.parse(tmp_path / "out" / f"{name}.svg").getroot().itertext())
        assert re.search("‹(ffff|fffe|0|1b)›", drawn), name
