"""Where a model's forecaster comes from: it is found, or else fitted on first use and kept."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from wordfold.engine.job import Routine
from wordfold.fold.cache import store
from wordfold.fold.cache.calibration import calibrate
from wordfold.fold.cache.forecaster import Forecaster, Forecaster2
from wordfold.fold.cache.observation import ANSWER_TOKENS, Decoder
from wordfold.io.console import Progress
from wordfold.io.prompts.reader import read_good_prompts
from wordfold.io.prompts.rows import Row
from wordfold.io.storage import ASSETS, check_writable, sole_writer, write_atomically
from wordfold.model.loading import Model
from wordfold.model.network import Attend, Input
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.folds import FOLDS
from wordfold.schema.settings import Settings

PROMPTS = ASSETS / "data" / "calibration.jsonl"
_FEWEST_TOKENS = 3  # fewer can't be folded
_BAR = 20  # characters

Prompts = Callable[[], list[list[int]]]


class ForecasterSource:
    def __init__(
        self,
        name: str,
        signature: str,
        choice: str | None,
        decoder: Decoder,
        prompts: Prompts,
        progress: Progress,
    ) -> None:
        """`name` and `signature` are the model's. A `choice` of file is checked at once."""
        self._name, self._signature = name, signature
        self._decoder, self._prompts, self._progress = decoder, prompts, progress
        self._fitting: Iterator[None] | None = None
        self.news = ""
        self._choice = choice
        self._found: dict[str, Forecaster] = {}  # by fold
        if choice is not None:
            self._use(store.load(Path(choice).expanduser(), name, signature))

    @classmethod
    def of(cls, model: Model, choice: str | None, progress: Progress) -> "ForecasterSource":
        def prompts() -> list[list[int]]:
            longest = _longest(model)
            return shipped_prompts(lambda row: _encoded(model, row), longest)

        return cls(model.name, model.signature, choice, _OwnNetwork(model), prompts, progress)

    def found(self, fold: str) -> Forecaster | None:
        """While there is none it looks again, since another process may have fitted one."""
        if fold in self._found:
            return self._found[fold]
        if self._choice is not None:
            raise Refusal(
                f"The forecaster {self._choice} is of format 1, which can't fold a document before "
                "its question. Make a new one with `wordfold calibrate`, or set fold to cache."
            )
        if forecaster := store.find(self._name, self._signature, fold):
            self._found[fold] = forecaster
        return forecaster

    def identity(self, fold: str) -> str | None:
        forecaster = self.found(fold)
        return forecaster.digest if forecaster else None

    def fit_if_missing(self, fold: str) -> Routine[None]:
        """Fits a piece at a time. Any waiting job does the next, so the first to ask may leave."""
        while not self.found(fold):
            self._fitting = self._fitting or self._first_fit(fold)
            try:
                next(self._fitting, None)
            except BaseException:
                self._fitting, self.news = None, ""
                raise
            yield None
        self._fitting, self.news = None, ""

    def calibrate(self, prompts: list[list[int]] | None, out: Path | None, replace: bool) -> Path:
        """Fits on the user's `prompts` or the shipped ones, and returns where it saved the fit."""
        path = out or store.own_path(self._signature)
        check_writable(path)
        with sole_writer(path):
            if path.exists() and not replace and (out or _is_users_work(path)):
                raise Refusal(
                    f"{path} exists, and is not overwritten unasked. "
                    "Give --replace, or another name with --out."
                )
            *_, data = self._fit(prompts)
            assert data
            write_atomically(path, data)
        return path

    def _use(self, forecaster: Forecaster) -> None:
        """Gives it to each fold that it serves, unless that fold has one already."""
        for fold in filter(forecaster.serves, FOLDS):
            self._found.setdefault(fold, forecaster)

    def _first_fit(self, fold: str) -> Iterator[None]:
        self._progress(f"{self._name} has no forecaster for the {fold} fold yet, so it fits one.")
        path = store.own_path(self._signature)
        if path.exists():  # it is of format 1, and goes on serving the cache fold
            self._use(store.load(path, self._name, self._signature))
            path = store.spare_path(self._signature)
        for data in self._fit(None):
            if data:
                self._keep(data, path)
            yield None

    def _keep(self, data: bytes, path: Path) -> None:
        """Saves a first fit, unless another process has saved one in the meantime."""
        try:
            with sole_writer(path):
                if not path.exists():
                    write_atomically(path, data)
        except Refusal as error:
            self._progress(f"{error} This forecaster lasts until the process ends.")

    def _fit(self, own: list[list[int]] | None) -> Iterator[bytes | None]:
        """Yields after each piece of the work, and last of all the bytes of the file."""
        prompts = own or self._prompts()
        steps = calibrate(self._decoder, prompts)
        while True:
            try:
                with torch.inference_mode(False), torch.no_grad():  # the engine's mode bars a fit
                    done = next(steps)
            except StopIteration as finished:
                forecaster: Forecaster2 = finished.value
                break
            self.news = f"Calibrating the fold, once for this model: {done:.0%}"
            bar = "█" * round(_BAR * done)
            self._progress(f"Calibrating [{bar:░<{_BAR}}] {round(100 * done)} of 100")
            yield None
        self._use(forecaster)
        facts = {
            "prompts": len(prompts),
            "tokens": sum(map(len, prompts)),
            "own_prompts": bool(own),
        }
        yield store.serialize(forecaster, self._name, self._signature, **facts)


def _is_users_work(path: Path) -> bool:
    """A fit on the shipped prompts can be made again at any time, so it is nobody's work."""
    with suppress(Refusal):
        return store.read_card(path).get("own_prompts") is not False
    return True


def shipped_prompts(encode: Callable[[Row], list[int]], longest: int) -> list[list[int]]:
    """Those that this model can take: one without a chat template takes no conversation."""
    prompts = []
    for row in read_good_prompts(PROMPTS):
        with suppress(Refusal):
            prompts.append(encode(row))
    if not (fitting := [ids for ids in prompts if _FEWEST_TOKENS <= len(ids) <= longest]):
        raise Refusal(f"This model reads {longest:,} tokens at most: too few to calibrate it.")
    return _sample(fitting, limits.FIRST_CALIBRATION_TOKENS)


def own_prompts(model: Model, rows: Sequence[Row], progress: Progress) -> list[list[int]]:
    """Encodes a user's prompts, and samples them if they hold more than a fit takes."""
    prompts, longest = [], _longest(model)
    for row in rows:
        try:
            prompts.append(ids := _encoded(model, row))
            if not _FEWEST_TOKENS <= len(ids) <= longest:
                raise Refusal(f"it has {len(ids):,} tokens, not {_FEWEST_TOKENS} to {longest:,}.")
        except Refusal as refusal:
            raise Refusal(f"{row.place.capitalize()}: {refusal}") from None
    if (different := len(set(map(tuple, prompts)))) < limits.FEWEST_CALIBRATION_PROMPTS:
        raise Refusal(
            f"A fit needs at least {limits.FEWEST_CALIBRATION_PROMPTS} different prompts, and this "
            f"file has {different}. Add more, or leave the file out to use the shipped prompts."
        )
    if len(some := _sample(prompts, limits.CALIBRATION_TOKENS)) < len(prompts):
        progress(
            f"Calibrating on a seeded sample of {len(some):,} of these {len(prompts):,} prompts, "
            f"since it takes {limits.CALIBRATION_TOKENS:,} tokens at most."
        )
    return some


def _sample(prompts: list[list[int]], most_tokens: int) -> list[list[int]]:
    taken, tokens = set(), 0
    for index in Random(0).sample(range(len(prompts)), len(prompts)):
        if tokens + len(prompts[index]) <= most_tokens:
            taken.add(index)
            tokens += len(prompts[index])
    return [prompts[index] for index in sorted(taken)]


def _encoded(model: Model, row: Row) -> list[int]:
    return model.tokenizer.encode(row.conversation, Settings.parse(row.settings)).ids


def _longest(model: Model) -> int:
    return min(limits.PROMPT_TOKENS, model.network.arch.positions - ANSWER_TOKENS)


@dataclass(frozen=True)
class _OwnNetwork:
    model: Model

    @property
    def end_ids(self) -> frozenset[int]:
        return self.model.end_ids

    @property
    def positions(self) -> int:
        return self.model.network.arch.positions

    def prefill(self, ids: list[int], attend: Attend, start: int = 0) -> Tensor:
        network = self.model.network
        positions = torch.arange(start, start + len(ids))
        given = Input(network.embed(ids), positions) if start else network.tokens(ids)
        return network.logits(network.forward(given, attend, keep=slice(-1, None)))

    def decode(self, ids: list[int], positions: list[int], attend: Attend) -> Tensor:
        network = self.model.network
        given = Input(network.embed(ids), torch.tensor(positions))
        return network.logits(network.forward(given, attend))
