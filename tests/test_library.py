"""What `import wordfold` gives, and a user's own methods."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import tiny
import torch

import wordfold

REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAVY = {"torch", "transformers", "numpy", "gradio", "plotly"}
COLD_START = """
import json, sys, time
start = time.process_time()
from wordfold import Result, Wordfold, WordfoldError
seconds = time.process_time() - start
from demo.cli import build_parser
from wordfold.schema.settings import Settings
build_parser()
Settings.parse({"rule": "words", "decoder": "entropy"})
Result.load(sys.argv[1])
print(json.dumps([seconds, list(sys.modules)]))
"""


def test_importing_is_quick_and_checking_loads_no_heavy_library():
    command = [sys.executable, "-c", COLD_START, tiny.STORED / "result-1.json"]
    seconds, modules = json.loads(subprocess.check_output(command, cwd=REFERENCE.parents[1]))
    assert seconds < 0.3 and not HEAVY.intersection(modules)
    assert not [name for name in modules if ".lab" in name]


@pytest.fixture
def script(own_methods, tmp_path, monkeypatch, capsys):
    """Runs the reference's example as a command, and gives its exit status and output."""
    section = REFERENCE.read_text("utf-8").split("## Your own rule or decoder")[1]
    code = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    assert len(code.splitlines()) <= 20
    (tmp_path / "mine.py").write_text(code, "utf-8")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mine.py", *arguments])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(tmp_path / "mine.py"), run_name="__main__")
        return ending.value.code, capsys.readouterr().out

    return run


@pytest.mark.slow
def test_the_example_of_a_gradio_app_answers_its_client(tiny_folder, service, monkeypatch):
    from gradio_client import Client

    monkeypatch.setattr(sys, "argv", ["own_app.py", tiny_folder])
    app = runpy.run_path(str(REFERENCE.with_name("own_app.py")))["app"]
    url = app.launch(prevent_thread_lock=True, quiet=True)[1]
    try:
        standard, _, page = Client(url, verbose=False).predict(tiny.STORY, 4, api_name="/compare")
    finally:
        app.close(verbose=False)
    expected = service.compare(tiny.STORY, {"max_new_tokens": 48}).result()["standard"]["text"]
    assert standard[:5] == expected[:5] and page.startswith("<iframe")


@torch.no_grad()
def test_the_references_example_groups_and_answers_as_it_says(script, tiny_folder, reference):
    flags = "--rule short --decoder runner-up --max-new-tokens 2 --precision float32 --json"
    status, out = script(
        "run", tiny.STORY, "--model", tiny_folder, "--device", "cpu", *flags.split()
    )
    result = json.loads(out)
    assert status == 0 and result["compression"]["ratio"] >= 1.25
    joined = [result["tokens"][i]["text"] for g in result["groups"] for i in g["tokens"][1:]]
    assert set(map(len, joined)) == {1}
    ids, (first, second) = tiny.ids_of(result), result["standard"]["token_ids"]
    logits = reference(torch.tensor([[*ids, first]])).logits[0]
    assert (first, second) == (logits[-2].topk(2).indices[1], logits[-1].argmax())


@pytest.mark.slow
def test_added_methods_get_help_a_control_and_the_api(script, tiny_server):
    status, out = script("run", "--help")
    assert status == 0
    assert re.search(r"short +joins the shortest tokens first", out)
    assert re.search(r"runner-up +opens with the second likeliest token", out)
    with httpx.Client(base_url=tiny_server(), trust_env=False, timeout=60) as client:
        controls = [part["props"] for part in client.get("config").json()["components"]]
        choices = {control.get("elem_id"): control.get("choices") for control in controls}
        assert "short" in dict(choices["wf-rule"]).values()
        assert "runner-up" in dict(choices["wf-decoder"]).values()
        settings = {"rule": "short", "decoder": "runner-up", "max_new_tokens": 1}
        result = client.post("compare", json={"prompt": "the fox", "settings": settings}).json()
        [step] = result["standard"]["steps"]
        assert step["id"] == step["top"][1]["id"]
        refused = client.post("groups", json={"prompt": "a", "settings": {"rule": "long"}})
        assert "short, words" in refused.json()["error"]


@pytest.mark.parametrize(
    ("name", "cause"), [("greedy", "pick another name"), ("My Own", "small letters")]
)
def test_a_taken_or_odd_name_is_refused(name, cause, own_methods):
    with pytest.raises(wordfold.WordfoldError, match=cause):
        wordfold.register_decoder(name, "takes token 0")(lambda turn: 0)


@pytest.mark.parametrize("name", ["learned", "snapkv", "ada-snapkv"])
def test_no_rule_can_take_the_name_of_one_of_ours(name, own_methods):
    with pytest.raises(wordfold.WordfoldError, match="pick another name"):
        wordfold.register_rule(name, "joins nothing")(lambda evidence: [])


def test_editing_a_result_changes_no_other(tiny_folder):
    def wipe(value):
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, dict | list):
                wipe(inner)
        value.clear()

    model, asked = wordfold.Wordfold(tiny_folder), {"max_new_tokens": 4, "compression": 2}
    first = model.compare(tiny.STORY, **asked)
    kept = json.loads(json.dumps(first))
    wipe(first.pin(first))
    assert first == kept
    wipe(first)
    wipe(model.explain(tiny.STORY, **asked))
    again = model.compare(tiny.STORY, **asked)
    assert again["timings"]["reused"] and again["groups"] == kept["groups"]
    tiny.assert_same(again, kept)
