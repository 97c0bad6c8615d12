"""Times, once each, what a visitor can ask for after a run, on a short and a long document."""

from collections.abc import Callable
from functools import partial
from itertools import product

from wordfold.compare.service import Service
from wordfold.report.export import result_page
from wordfold.schema.folds import FOLDS

from ...server.operations import OPERATIONS
from .race import Figures, seconds
from .workload import Prompts

_TOKENS = (150, 1200)
_QUESTION = "What was the old mill turned into?"


def after_a_run(service: Service, prompts: Prompts) -> list[Figures]:
    figures = []
    for fold, tokens in product(FOLDS, _TOKENS):
        settings = {"fold": fold, "document": prompts.make(tokens), "max_new_tokens": 32}
        waits = _waits(service.for_visitor(object()), settings)
        work = f"The {fold} fold, {tokens:,} tokens"
        figures.append({"work": work, "unit": "s", "values": waits})
    return figures


def _waits(visitor: Service, settings: dict[str, object]) -> dict[str, float]:
    """Asks as the page does, and in the order that a visitor might."""
    result = visitor.compare(_QUESTION, settings).result()
    asked = {"prompt": _QUESTION, "settings": settings}
    answers: dict[str, object] = {
        "standard": result["standard"]["token_ids"],
        "grouped": result["grouped"]["token_ids"],
    }
    last_layer = visitor.folding.model.network.arch.layers - 1

    def operate(name: str, more: dict[str, object] | None = None) -> Callable[[], object]:
        return lambda: list(OPERATIONS[name](visitor, asked | (more or {})))

    features: dict[str, Callable[[], object]] = {
        "where the answers look": operate("answer_attention", answers),
        "a head of the last layer": operate("attention", {"layer": last_layer, "head": 0}),
        "every head": operate("overview"),
        "the offline page": partial(result_page, result),
        "explaining": operate("explain"),
        "the sweep": operate("sweep"),
    }
    waits = {name: seconds(feature) for name, feature in features.items()}
    return {"the run": result["timings"]["total_s"], **waits}
