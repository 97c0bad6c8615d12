"""Wordfold from Python. Other libraries are imported only when they are needed."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakValueDictionary

from wordfold.io.console import ProgressLine
from wordfold.io.storage import write_json
from wordfold.schema.errors import Refusal
from wordfold.schema.folds import DEFAULT_FOLD
from wordfold.schema.options import DEFAULT_MODEL, EvaluationPlan, ModelOptions

if TYPE_CHECKING:
    from wordfold.fold.cache.in_transformers.saving import Saving
    from wordfold.schema.result import GroupsResult

Prompt = str | list[dict[str, str]]
# The models that are still in use, by name. A notebook's views ask them where an answer looks.
_LOADED = WeakValueDictionary[str, "Wordfold"]()


class Result(dict[str, Any]):
    """A dictionary with the fields of `wordfold.schema.result`, that draws itself in a notebook."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Result":
        from wordfold.compare.verdicts import judged_afresh
        from wordfold.io.results import read_result

        return cls(judged_afresh(read_result(Path(path))))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_json(Path(path), self, indent=None)

    def pin(self, *others: "Result") -> "Result":
        """Returns a copy with up to four comparisons pinned beside it, in place of its own."""
        from wordfold.io.results import with_pinned

        own, *pinned = (cast("GroupsResult", deepcopy(run)) for run in (self, *others))
        return Result(with_pinned(own, pinned))

    def _repr_html_(self) -> str:
        from wordfold.report.export import notebook_html

        model = _LOADED.get(self["model"]["name"])
        shown = model._with_answer_attention(self) if model else self
        return notebook_html(cast("GroupsResult", shown))  # a TypedDict can't have methods


class Wordfold:
    """A loaded model. Several threads may call it at once, and then share its batches."""

    def __init__(self, model: str = DEFAULT_MODEL, **options: str) -> None:
        """`options` are the command line's model options, such as adapter and precision."""
        checked = ModelOptions(model, **options)
        from wordfold.compare.service import Service, load_folding

        self._service = Service(load_folding(checked, ProgressLine()))
        _LOADED[self._service.folding.model.name] = self

    def compare(self, prompt: Prompt, **settings: Any) -> Result:
        """Answers from tokens and from groups, and measures how the two differ."""
        return Result(self._service.compare(prompt, settings).result())

    def explain(self, prompt: Prompt, **settings: Any) -> Result:
        """Returns a comparison with `explanation` and `insides` added."""
        return Result(self._service.explain(prompt, settings).result())

    def groups(self, prompt: Prompt, **settings: Any) -> Result:
        """Chooses the groups, and writes no answer."""
        return Result(self._service.groups(prompt, settings).result())

    def with_heads(self, result: Result) -> Result:
        """Returns a copy with every head's attention, and with where its answers look."""
        if result["model"]["name"] != self._service.folding.model.name:
            raise Refusal(f"{result['model']['name']} made this result, so ask that model.")
        asked = result.get("messages", result["prompt"]), result["settings"]
        overview = self._service.overview(*asked).result()
        return Result(deepcopy(self._with_answer_attention(result)), overview=overview)

    def evaluate(
        self,
        prompts: str | os.PathLike[str] | Iterable[Prompt | dict[str, Any]],
        *,
        fold: str = DEFAULT_FOLD,
        compression: float | Sequence[float] | None = None,
        only: str | Sequence[str] | None = None,
        half: str | None = None,
        limit: int | None = None,
        max_new_tokens: int | None = None,
        document: str | None = None,
    ) -> list[dict[str, Any]]:
        """Returns `eval`'s rows, flat. `prompts` is a file, texts or {prompt, document, answer}."""
        from wordfold.compare.figures import evaluate, flattened
        from wordfold.io.prompts.reader import read_good_prompts
        from wordfold.io.prompts.rows import good_rows_from

        compressions = [compression] if isinstance(compression, int | float) else compression
        names = [only] if isinstance(only, str) else only
        plan = EvaluationPlan(fold, compressions, names, half, limit, max_new_tokens, document)
        if isinstance(prompts, str | os.PathLike):
            rows = read_good_prompts(Path(prompts))
        elif hasattr(prompts, "columns"):  # iterating would give its columns' names
            raise Refusal('Give a data frame\'s rows, as frame.to_dict("records").')
        else:
            rows = good_rows_from(prompts)
        report = evaluate(self._service, rows, plan, None, ProgressLine())
        for note in report.get("notes", ()):
            warnings.warn(note, stacklevel=2)
        return [{"prompts": report["prompts"], **flattened(row)} for row in report["rows"]]

    def _with_answer_attention(self, result: Result) -> Result:
        """Adds where a comparison's answers look, if this model folds as the one that made it."""
        folding = self._service.folding
        is_own = folding.has_made(result["model"]) and not folding.checkpoint
        if not is_own or "standard" not in result or "answer_attention" in result:
            return result
        asked = result.get("messages", result["prompt"]), result["settings"]
        answers = result["standard"]["token_ids"], result["grouped"]["token_ids"]
        forecaster = result.get("cache", {}).get("forecaster")
        with suppress(Refusal):  # such as for a rule that is no longer registered
            attention = self._service.answer_attention(*asked, *answers, forecaster).result()
            return Result(result, answer_attention=attention)
        return result


def folded_cache(
    model: Any,
    compression: float = 4,
    *,
    fold: str = "cache",
    rule: str = "learned",
    tokenizer: Any = None,
    forecaster: str | None = None,
) -> AbstractContextManager["Saving"]:
    """Gives a transformers decoder a `FoldedCache` for each prompt that it reads in the block.

    That includes the threads that are started in the block. `as` names what was saved. A model
    without a forecaster first fits one, with `tokenizer` or the one saved beside it. With
    `fold="document"` a prompt is read in chunks, so its whole cache never exists.
    """
    from wordfold.fold.cache.in_transformers.block import folding

    return folding(model, compression, fold, rule, tokenizer, forecaster)


def main(arguments: list[str] | None = None) -> int:
    """Runs a `wordfold` command, and returns its exit status.

    Without `arguments`, those of the running script are read.
    """
    status: int = import_module("wordfold.demo.cli").main(arguments)
    return status
