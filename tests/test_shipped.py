"""What ships: recorded examples that are still true, and a package that works when installed."""

import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from importlib import metadata
from pathlib import Path

import httpx
import pytest
import tiny

from demo.teaching.examples import BASE_EXAMPLES, BASE_MODEL, EXAMPLES, PAGE_DEFAULTS
from demo.teaching.site import recorded
from wordfold.fold.input import store as adapter_store
from wordfold.io.results import shipped_evaluations
from wordfold.schema import limits
from wordfold.schema.options import DEFAULT_MODEL
from wordfold.schema.settings import Settings

ROOT = Path(__file__).parent.parent
SHIPPED_CARDS = list(adapter_store.SHIPPED.rglob(adapter_store.CARD))
# Rows of docs/limits.md, and the limits that each states, in order.
STATED = {
    "Queries kept": ["KEPT_QUERY_BYTES"],
    "Prompts kept": ["KEPT_CACHE_BYTES"],
    "Documents kept": ["KEPT_DOCUMENT_BYTES", "PUBLIC_DOCUMENT_BYTES"],
    "Prompt, with": ["PROMPT_TOKENS", "PROMPT_CHARACTERS"],
    "Answer": ["NEW_TOKENS"],
    "Messages": ["MESSAGES"],
    "HTTP request": ["REQUEST_BYTES", "REQUEST_VALUES"],
    "Prompt file on the page": ["UPLOAD_BYTES", "UPLOAD_ROWS"],
    "Prompt file on the command line": ["FILE_BYTES", "FILE_ROWS"],
    "Texts kept": ["LISTED_TEXTS"],
    "Stretches": ["STRETCHES"],
    "Calibration": ["CALIBRATION_TOKENS", "FIRST_CALIBRATION_TOKENS", "FEWEST_CALIBRATION_PROMPTS"],
    "Pinned runs": ["PINNED_RUNS"],
    "Groups that": ["GROUPS_LOOKED_INTO"],
    "Saved result": ["RESULT_BYTES"],
    "Link": ["LINK_CHARACTERS"],
    "JSON nesting": ["JSON_DEPTH"],
    "Requests running": [
        "RUNNING_REQUESTS",
        "CACHE_BYTES",
        "RUNNING_REQUESTS",
        "RESERVE_CACHE_BYTES",
    ],
    "Requests waiting": ["QUEUED_REQUESTS", "SPARE_PLACES"],
    "Requests held": ["QUEUED_BYTES"],
    "Loaded models": ["MODEL_BYTES"],
}


@pytest.mark.download
@pytest.mark.parametrize(
    ("model", "shelf", "wanted"),
    [(DEFAULT_MODEL, "examples", EXAMPLES), (BASE_MODEL, "baseExamples", BASE_EXAMPLES)],
    ids=["chat", "base"],
)
def test_the_recorded_examples_are_not_stale(model, shelf, wanted):
    """If this fails, run `make examples`."""
    service, examples = tiny.serve(model), recorded()[shelf]
    assert [example["name"] for example in examples] == list(wanted)
    for example in examples:
        (title, prompt, settings, fact), old = wanted[example["name"]], example["result"]
        settings = PAGE_DEFAULTS | settings
        assert (example["title"], example["fact"], old["prompt"]) == (title, fact, prompt)
        assert old["settings"] == Settings.parse(settings).as_json()
        new = service.compare(prompt, settings | {"max_new_tokens": 2}).result()
        added = {"sweep", "explanation", "insides", "answer_attention", "overview", "view"}
        assert new.keys() == old.keys() - added
        assert new["model"]["adapter"] == old["model"]["adapter"]
        if "cache" in new:  # on another processor, rounding may move a group's end
            assert new["cache"]["forecaster"] == old["cache"]["forecaster"]
            assert new["cache"]["shown"] == old["cache"]["shown"]
        else:
            assert [g["tokens"] for g in new["groups"]] == [g["tokens"] for g in old["groups"]]
        for lane in ("standard", "grouped", "following"):
            assert new[lane]["steps"][0].keys() == old[lane]["steps"][0].keys()
            expected = tiny.column(old[lane]["steps"][:2])
            assert tiny.column(new[lane]["steps"]) == pytest.approx(expected, abs=0.05)


def test_the_shipped_evaluations_are_of_the_shipped_adapters():
    cards = [adapter_store.read_card(path.parent) for path in SHIPPED_CARDS]
    evaluated = {(r["model"]["name"], r["model"]["adapter"]) for r in shipped_evaluations()}
    assert evaluated == {(card["base_model"], card["sha256"][:16]) for card in cards}


def test_the_docs_state_every_limit():
    lines = (ROOT / "docs" / "limits.md").read_text().splitlines()
    assert {name for names in STATED.values() for name in names} == set(
        filter(str.isupper, vars(limits))
    )
    for what, names in STATED.items():
        [row] = [line.split("|")[2] for line in lines if line.startswith(f"| {what}")]
        stated = [
            int(number.replace(",", "")) * (10**6 if unit else 1)
            for number, unit in re.findall(r"(\d+(?:,\d{3})*)( MB)?", row)
        ]
        assert stated[: len(names)] == [getattr(limits, name) for name in names], what


def test_nothing_imports_demo_by_the_name_that_only_a_checkout_has():
    sources = [*(ROOT / "demo").rglob("*.py"), *(ROOT / "wordfold").rglob("*.py")]
    absolute = re.compile(r"^\s*(from|import) demo\b", re.MULTILINE)
    assert [path for path in sources if absolute.search(path.read_text("utf-8"))] == []


@pytest.mark.download
def test_it_serves_when_installed_elsewhere_and_as_a_space(tiny_folder, tmp_path):
    def call(*command, **options):
        options = {"cwd": tmp_path} | options
        return subprocess.run(command, check=True, capture_output=True, **options)

    copy = tmp_path / "copy"
    unshipped = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "node_modules")
    shutil.copytree(ROOT, copy, ignore=unshipped)
    for step in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit -m t"):
        call("git", *step.split(), cwd=copy)
    package = f"git+{copy.as_uri()}"  # of which pip builds a wheel
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", package)
    shutil.rmtree(copy)
    packages = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"wordfold", "bin"}
    (tmp_path / "demo.py").write_text("import wordfold\nwordfold.main(['--version'])")
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    installed = offline | {"PYTHONPATH": str(tmp_path / "site"), "GRADIO_SERVER_PORT": "7900"}
    wordfold = tmp_path / "site" / "bin" / "wordfold"
    version = call(sys.executable, "demo.py", env=installed).stdout.decode()
    assert version.split() == ["wordfold", metadata.version("wordfold")]
    call(wordfold, "export", "--space", "space", env=installed)
    for assets in ("site/wordfold/assets", "space/assets"):
        weights = list(tmp_path.glob(f"{assets}/adapters/**/adapter.safetensors"))
        assert len(weights) == len(SHIPPED_CARDS)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    start = partial(subprocess.Popen, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    with (
        start([wordfold, "serve", "--model", tiny_folder], env=installed) as served,
        start([sys.executable, "space/app.py", "--model", tiny_folder], env=offline) as space,
    ):
        try:
            for child in (served, space):
                answers_and_stops(child)
        finally:
            served.kill()
            space.kill()


def answers_and_stops(server):
    url = next(line.split()[-1] for line in server.stderr if line.startswith("Wordfold is at"))
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        asked = {"prompt": "the fox", "settings": {"max_new_tokens": 2}}
        assert client.post("compare", json=asked).json()["agreement"]
        assert "mountViews" in client.get("").text
    server.send_signal(signal.SIGINT)
    assert server.wait(60) == 130
