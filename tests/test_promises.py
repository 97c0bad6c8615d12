"""What the latest release's manual offers. CHANGELOG.md has a step for each thing that left."""

import json
import runpy
import sys
from pathlib import Path

import httpx
import pytest
import tiny

import wordfold
from wordfold.schema.settings import Settings

THEN = json.loads((tiny.STORED / "result-1.json").read_bytes())
MODEL = "--model {model} --device cpu --precision float32"
MERGING = f"{MODEL} --adapter {{adapter}} --max-new-tokens 2"
SETTINGS = (
    "--rule words --compression 2 --threshold 0.2 --max-group 3 --decoder sample --candidates 2 "
    "--temperature 1 --top-k 5 --top-p 0.5 --repetition-penalty 1.1 --seed 1 --system s --thinking"
)
READING = "--column question --context none --header --encoding utf-8"
# Each command, and a text that it prints or a file that it writes.
COMMANDS = {
    f"run the-fox --verbose {MERGING} {SETTINGS}": "following lane",
    f"run fox --json --raw --fold cache --rule snapkv --unfold 1,1,0,1 {MERGING}": '"cache"',
    f"groups xyz --json --groups 1,2 {MERGING}": '"it was set by hand"',
    f"explain the-fox --verbose --protect fox --merge drop --expected b {MERGING}": "Expected: b",
    f"batch in.csv --out out.jsonl --summary out.csv {READING} {MERGING} {SETTINGS}": "out.csv",
    f"batch in.txt --split lines --no-header --out lines.jsonl {MERGING}": "lines.jsonl",
    "export result.json --out page.html --pin result.json": "page.html",
    "export --site site": "site/index.html",
    "export --space space --hardware cpu": "space/app.py",
    "train in.csv --passages in.txt --references in.csv --lessons 4 --batch-tokens 256 --steps 16 "
    f"--minutes 1 --learning-rate 0.01 --seed 1 --start {{adapter}} --out run {MODEL}": "run",
    f"calibrate in.txt --out mine.safetensors {MODEL}": "mine.safetensors",
    "eval in.csv --compression 1.25 1.5 --half report --limit 2 --only attention/trained drop "
    f"--out log --json {MERGING}": '"kl"',
    f"eval in.csv --fold cache --limit 1 --only learned {MERGING}": "folding the cache",
    f"bench --only groups --repeats 1 --visitors 2 --json {MODEL}": "Groups for 200 tokens",
}
# The default rule has since become learned, which is attention under that release's adapters.
DEFAULTS = {
    **{"compression": 1.25, "threshold": 0.1, "max_group": 4, "groups": None, "decoder": "greedy"},
    **{"candidates": 3, "temperature": 0.7, "top_k": 20, "top_p": 0.8, "repetition_penalty": 1},
    **{"max_new_tokens": 128, "seed": 0, "system": "", "raw": False, "thinking": False},
}
ALLOWED = {
    "rule": ("attention", "relations", "words", "random", "none"),
    "decoder": ("greedy", "sample", "entropy", "entropy-original"),
    "compression": (1, 4),
    "threshold": (0, 1),
    "max_group": (1, 16),
    "candidates": (1, 10),
    "temperature": (0, 5),
    "top_k": (0, 1000),
    "top_p": (0.01, 1),
    "repetition_penalty": (0.5, 3),
    "max_new_tokens": (1, 1024),
    "seed": (0, 2**32 - 1),
}


def fields_of(value, place=""):
    """The path of every field, such as .tokens.id."""
    if isinstance(value, list):
        return set().union(*(fields_of(item, place) for item in value))
    if isinstance(value, dict):
        return set().union(*(fields_of(item, f"{place}.{key}") for key, item in value.items()))
    return {place}


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[:13])
def test_every_command_runs_with_its_flags(
    command, tiny_folder, tiny_adapter, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    prompts = [f"On day {day} a fox saw it. {tiny.STORY}" for day in range(24)]
    Path("in.txt").write_text("\n".join(prompts))
    Path("in.csv").write_text("question,answer\n" + "".join(f'"{each}",fox\n' for each in prompts))
    Path("result.json").write_text(json.dumps(THEN))
    words = [word.format(model=tiny_folder, adapter=tiny_adapter) for word in command.split()]
    status, out, error = cli(*words)
    assert status == 0, error
    assert COMMANDS[command] in out or Path(COMMANDS[command]).exists()


def test_serve_hands_on_its_flags(cli, monkeypatch):
    served = []
    monkeypatch.setattr("demo.server.launch.serve", lambda *given: served.extend(given))
    models = "--model a --revision r --memory off --model b --forecaster f --budget-gb 2"
    assert cli("serve", *f"--host h --port 7861 --open --root-path /w {models}".split())[0] == 0
    pool, *address = served
    assert address == ["h", 7861, True, "/w", False]
    assert (pool.offered["a"].revision, pool.offered["a"].memory) == ("r", "off")
    assert (pool.offered["b"].revision, pool.offered["b"].forecaster) == (None, "f")


def test_the_settings_keep_their_defaults_and_ranges():
    assert Settings().as_json().items() >= DEFAULTS.items()
    thinking = Settings.parse({"thinking": True})
    assert (thinking.temperature, thinking.top_p) == (0.6, 0.95)
    for name, values in ALLOWED.items():
        assert tuple(getattr(Settings.parse({name: value}), name) for value in values) == values


def test_the_library_keeps_its_names(tiny_folder, tmp_path):
    model = wordfold.Wordfold(tiny_folder, adapter="none", device="cpu", precision="float32")
    result = model.compare(THEN["prompt"], **THEN["settings"])
    assert isinstance(result, dict) and result["format"] == 1
    assert fields_of(result) >= fields_of(THEN)
    result.save(tmp_path / "sky.json")
    assert wordfold.Result.load(tmp_path / "sky.json") == result
    assert result._repr_html_().startswith("<iframe")
    turns = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]
    assert model.groups(turns)["messages"] == turns
    with pytest.raises(wordfold.WordfoldError, match="prompt is empty"):
        model.groups("")


@pytest.mark.slow
def test_the_routes_answer_and_refuse(tiny_server):
    asked = {"prompt": THEN["prompt"], "settings": THEN["settings"]}
    with httpx.Client(base_url=tiny_server(), trust_env=False, timeout=60) as client:
        # As curl -d sends it.
        form = {"content-type": "application/x-www-form-urlencoded"}
        compared = client.post("compare", content=json.dumps(asked), headers=form).json()
        assert fields_of(compared) >= fields_of(THEN)
        grouped = client.post("groups", json=asked).json()
        assert grouped["groups"] == compared["groups"] and "standard" not in grouped
        refused = client.post("groups", json={"prompt": ""})
        assert refused.status_code == 400 and list(refused.json()) == ["error"]
        endpoints = client.get("gradio_api/info").json()["named_endpoints"]
        for name in ("/compare", "/explain", "/groups"):
            parameters = [each["parameter_name"] for each in endpoints[name]["parameters"]]
            assert parameters == ["prompt", "settings"]


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_the_scripts_still_start(monkeypatch, capsys):
    def output_of(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module, *arguments])
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as ending:
            assert not ending.code
        return capsys.readouterr().out

    assert "url" in output_of("demo.lab.load", "--help")
    assert "--port" in output_of("app", "--help")
