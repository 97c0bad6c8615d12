"""Records the examples that the page opens on: `make examples`."""

import json
from base64 import b64decode
from pathlib import Path
from typing import Any

from wordfold.compare.batch import sweep_point, sweep_settings
from wordfold.compare.service import Service, load_folding
from wordfold.io.console import ProgressLine
from wordfold.io.storage import ASSETS, write_json
from wordfold.schema.folds import FOLDS
from wordfold.schema.options import DEFAULT_MODEL, ModelOptions
from wordfold.schema.result import ComparisonResult, LayerAttention, SweepPoint
from wordfold.schema.settings import Settings

from .dot_products import dot_products
from .site import write_answer_key

# name: (title, prompt, settings besides the page's defaults, the fact that a right answer holds)
# One without a title is not in the menu. The switch and the suggested questions lead to it.
Examples = dict[str, tuple[str | None, str, dict[str, Any], str | None]]
FOLDER = ASSETS / "examples"
# Under its template's own system message, SmolLM2 often refuses a plain question.
PAGE_DEFAULTS = {"system": "Answer briefly."}
_LIGHTHOUSE = (
    "The lighthouse on Skerry Point was built by Ottilie Lindqvist, whose brother had died in a "
    "storm. Its granite came by boat from the island of Vestmanna, and its lamp can be seen from "
    "the mainland on a clear night. For forty years it was kept by a retired sailor, who lived "
    "there alone with a grey cat called Barnaby. Today the lamp lights itself, and the keeper's "
    "house is a small hotel."
)
# By the ending of their examples' names, each with its right answer.
_QUESTIONS = {
    "": ("Who built the lighthouse?", "Ottilie Lindqvist"),
    "-granite": ("Where is the granite from?", "Vestmanna"),
    "-cat": ("What was the cat called?", "Barnaby"),
}
_WHO_MADE = "Who made the clock in the harbour tower?"
_HARBOUR = {
    "document": (ASSETS / "data" / "harbour.txt").read_text("utf-8").strip(),
    "expected": "Peter Lund",
}
_FRUITS = "List three fruits, one on each line."
_HEADS_TRIED = 24


def _asked(name: str, title: str | None, settings: dict[str, Any]) -> Examples:
    """Lists the lighthouse's questions under one fold. Only the first takes the title."""
    examples: Examples = {}
    for ending, (question, fact) in _QUESTIONS.items():
        own = settings | {"document": _LIGHTHOUSE, "expected": fact}
        examples[name + ending] = (None if ending else title, question, own, fact)
    return examples


EXAMPLES: Examples = {
    **_asked("cache", "It still knows", {"fold": "cache"}),
    **_asked("document", None, {"fold": "document"}),
    **_asked("too-far", "A name breaks", {"compression": 3}),
    "attention": (
        "Attention chooses",
        "The old keeper climbed the winding stairs and lit the lamp. What did he light?",
        {"rule": "attention", "compression": 1.4},
        "lamp",
    ),
    "long": ("A long text: input", _WHO_MADE, _HARBOUR | {"compression": 1.8}, "Peter Lund"),
    "long-document": (
        "A long text: document",
        _WHO_MADE,
        _HARBOUR | {"fold": "document"},
        "Peter Lund",
    ),
    "long-cache": (
        "A long text: cache",
        _WHO_MADE,
        _HARBOUR | {"fold": "cache", "compression": 8},
        "Peter Lund",
    ),
    "rare-words": (
        "Rare words",
        "Why does a hummingbird hover near honeysuckle?",
        {"rule": "words"},
        None,
    ),
    "pronoun": (
        "Who is “it”?",
        "The cat chased the mouse because it was hungry. Who was hungry?",
        {},
        "cat",
    ),
    "code": (
        "Code",
        "What does this function return?\n\n"
        "def total(prices):\n    return sum(p for p in prices if p > 0)",
        {},
        "sum",
    ),
    "arithmetic": (
        "Arithmetic",
        "There are 12 eggs in a box. If I use 5 of the eggs for a cake, how many eggs are left?",
        {},
        "7",
    ),
    "russian": (
        "Russian",
        "Анна живёт в Москве и работает врачом.\n\nQuestion: In which city does Anna live?",
        {},
        "Moscow",
    ),
    "chinese": ("Chinese", "小明住在北京，他的妹妹住在上海。小明住在哪里？", {}, None),
    "entropy-decoder": ("Example: the entropy decoder", _FRUITS, {"decoder": "entropy"}, None),
    "original-decoder": ("Example: the original", _FRUITS, {"decoder": "entropy-original"}, None),
}
# A base model goes on with a text, and soon repeats itself.
BASE_MODEL = "openai-community/gpt2"
_GOING_ON = {"system": "", "max_new_tokens": 12}
BASE_EXAMPLES: Examples = {
    "days": ("Go on with a list", "Monday, Tuesday, Wednesday, Thursday,", _GOING_ON, "Friday"),
    "pattern": (
        "Follow a pattern",
        "The capital of France is Paris.\nThe capital of Italy is Rome.\nThe capital of Japan is",
        _GOING_ON,
        "Tokyo",
    ),
    "who": (
        "Who gets the tickets?",
        "When Anna and Peter walked to the station, Peter handed the tickets to",
        _GOING_ON,
        "Anna",
    ),
    "copying": (
        "Copy a name",
        "The lighthouse on Skerry Point was built by Ingrid Halvorsen. "
        "Sailors still say that they owe their lives to Ingrid",
        _GOING_ON,
        "Halvorsen",
    ),
}


def record(model: str, examples: Examples, folder: Path) -> None:
    progress = ProgressLine()
    core = Service(load_folding(ModelOptions(model), progress), threaded=False)
    for fold in FOLDS:
        warming = {"document": "This text warms the model up.", "fold": fold, "max_new_tokens": 2}
        core.compare("Is it warm?", warming).result()
    for old in folder.glob("*.json"):
        old.unlink()
    for number, (name, (title, prompt, given, fact)) in enumerate(examples.items(), 1):
        progress(f"Recording {name}")
        service = core.for_visitor(name)  # a new one, so that every time is measured
        settings = Settings.parse(PAGE_DEFAULTS | given)
        if prompt == _WHO_MADE:  # explaining it would take many minutes
            result = service.compare(prompt, settings.as_json()).result()
        else:
            result = service.explain(prompt, settings.as_json()).result()
        if title and prompt != _WHO_MADE:
            result["sweep"] = _sweep(service, prompt, settings)
        answers = result["standard"]["token_ids"], result["grouped"]["token_ids"]
        asked = prompt, result["settings"]
        result["answer_attention"] = service.answer_attention(*asked, *answers).result()
        result["overview"] = service.overview(*asked).result()
        view = _view(service, name, result)
        example: dict[str, Any] = {"name": name, "title": title, "fact": fact}
        example["result"] = {**result, "view": view}
        if name == "pronoun":
            example["dotProducts"] = dot_products(service, result, **view["layer"])
        write_json(folder / f"{number:02}-{name}.json", _rounded(example), indent=None)


def _sweep(service: Service, prompt: str, settings: Settings) -> list[SweepPoint]:
    sweeping = service.keeping_prompts()
    futures = [sweeping.compare(prompt, each) for each in sweep_settings(settings, service.folding)]
    return [sweep_point(future.result()) for future in futures]


def _rounded(example: dict[str, Any]) -> Any:
    """Every visitor downloads these, and the last digits of a float don't compress."""
    return json.loads(json.dumps(example), parse_float=lambda text: float(f"{float(text):.5g}"))


def _view(service: Service, name: str, result: ComparisonResult) -> dict[str, Any]:
    """Returns how the page first shows an example, with the attention of the head that it shows."""
    if "cache" in result:
        asked = result["prompt"], result["settings"], *result["cache"]["shown"]
        return {"layerAttention": service.attention(*asked).result()}
    if name == "pronoun":
        best = _looking_at_the_cat(service, result)
        return {"layer": {"layer": best["layer"], "head": best["head"]}, "layerAttention": best}
    return {"scoresInHeatmap": name == "attention"}


def _looking_at_the_cat(service: Service, result: ComparisonResult) -> LayerAttention:
    """The head in which "it" looks most at "cat". The overview's cells narrow the search."""
    texts, overview = [token["text"] for token in result["tokens"]], result["overview"]
    it, cat = texts.index(" it"), texts.index(" cat")
    row, column = it // overview["block"], cat // overview["block"]
    cells = {
        (layer, head): b64decode(packed)[row * (row + 1) // 2 + column]
        for layer, heads in enumerate(overview["maps"])
        for head, packed in enumerate(heads)
    }
    likely = sorted(cells, key=lambda head: -cells[head])[:_HEADS_TRIED]
    maps = (service.attention(result["prompt"], result["settings"], *at).result() for at in likely)
    return max(maps, key=lambda each: each["weights"][it][cat] or 0)


if __name__ == "__main__":
    record(DEFAULT_MODEL, EXAMPLES, FOLDER)
    record(BASE_MODEL, BASE_EXAMPLES, FOLDER / "base")
    write_answer_key()
