"""On ZeroGPU, a GPU is lent for each call, out of its visitor's daily quota."""

import math
import os
from collections.abc import Callable
from contextlib import suppress

import torch

from wordfold.compare.batch import sweep_settings
from wordfold.compare.fold import Fold
from wordfold.compare.service import Service
from wordfold.io.prompts.rows import Row
from wordfold.schema.errors import Busy, Refusal, WordfoldError
from wordfold.schema.folds import reads_before_grouping
from wordfold.schema.settings import Settings

from .gpu_call import GpuCall, drop_connections
from .operations import Message, Stream, alone, batch_of

# Estimates, with room to spare: nothing has been timed on ZeroGPU. A GPU's time here goes into
# launching each layer's small operations, so it depends on the layers and rows, not on the width.
_START_S = 4
_LAYER_STEP_S, _LAYER_ROW_S, _LAYER_POSITION_S = 1e-3, 1e-4, 1e-5
_ROWS_PER_COMPARISON = 3
_COMPARISONS_PER_EXPLANATION = 5
_LONGEST_S = 80  # ZeroGPU wants 1.5 times as much left, of a visitor's 120 s a day
_FOLDS_NO_CACHE = ("attention", "overview", "inside")
_WRITES_NO_ANSWER = ("groups", "answer_attention", *_FOLDS_NO_CACHE)


class OutOfQuota(WordfoldError):
    """The visitor has had their GPU time for the day."""


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


class ZeroGpu:
    def __init__(self, service_of: Callable[[str], Service]) -> None:
        import spaces

        def forked(model: str, name: str, asked: Message, seconds: int) -> Stream:
            torch.set_num_threads(1)  # OpenMP's threads don't survive a fork, and it would hang
            yield from alone(service_of(model), name, asked)

        os.register_at_fork(after_in_child=drop_connections)
        self._on_gpu = spaces.GPU(duration=lambda model, name, asked, seconds: seconds)(forked)

    def operate(self, service: Service, name: str, asked: Message) -> Stream:
        if name == "groups" and not _reads_first(asked):
            yield from alone(service, name, asked)  # needs no GPU, so typing spends no quota
            return
        seconds = gpu_seconds(service, name, asked)  # a refusal comes first, and spends none
        call = GpuCall(self._on_gpu(service.folding.model.name, name, asked, seconds))
        try:
            yield from call.stream()
        except Exception as error:
            raise _explained(error, seconds) from error


def gpu_seconds(service: Service, name: str, asked: Message) -> int:
    """Estimates the most that a call should need. One that would be refused is refused here."""
    folds = _folds(service, name, asked)
    if name not in _FOLDS_NO_CACHE and any(fold.must_calibrate for fold in folds):
        return _LONGEST_S

    writes = name not in _WRITES_NO_ANSWER
    sizes = [(len(fold.ids), _steps(fold.settings) if writes else 0) for fold in folds]
    seconds = _seconds(service, sizes)
    if name == "explain":
        seconds *= _COMPARISONS_PER_EXPLANATION
    if name == "sweep":  # its first comparison goes alone
        seconds += _seconds(service, sizes[:1])
    return min(math.ceil(_START_S + seconds), _LONGEST_S)


def _folds(service: Service, name: str, asked: Message) -> list[Fold]:
    """Lists what a call will run: a file's rows, a sweep's points, or one prompt."""
    if name == "batch":
        return _file_rows(service, asked)
    fold = service.fold(asked.get("prompt"), asked.get("settings"))
    if name != "sweep":
        return [fold]
    return [fold.with_settings(each) for each in sweep_settings(fold.settings, service.folding)]


def _seconds(service: Service, comparisons: list[tuple[int, int]]) -> float:
    """For some that step together. Each is its prompt's tokens and its steps."""
    tokens, steps = zip((0, 0), *comparisons, strict=True)
    reading = 2 * sum(tokens) * _LAYER_POSITION_S
    writing = max(steps) * _LAYER_STEP_S + _ROWS_PER_COMPARISON * sum(steps) * _LAYER_ROW_S
    return service.folding.model.network.arch.layers * (reading + writing)


def _steps(settings: Settings) -> int:
    """A decoder that tries candidates takes another step for them."""
    tries_first = settings.decoder not in ("greedy", "sample")
    return settings.max_new_tokens * (2 if tries_first else 1)


def _file_rows(service: Service, asked: Message) -> list[Fold]:
    batch = batch_of(service, asked)
    folds = []
    for row in batch.rows:
        if isinstance(row, Row):
            with suppress(Refusal):  # it will fail alone, and at once
                folds.append(service.fold(row.conversation, batch.settings_of(row)))
    return folds


def _reads_first(asked: Message) -> bool:
    settings = asked.get("settings")
    return isinstance(settings, dict) and reads_before_grouping(settings)


def _explained(error: Exception, seconds: int) -> WordfoldError:
    """Names the cause. The platform's titles don't: it calls a queue's timeout a spent quota."""
    title = getattr(error, "title", "")
    said = str(getattr(error, "message", error))
    if "No GPU was available" in said:
        return Busy("Hugging Face has no GPU free just now. Try again shortly.")
    if "Expired" in said:
        return WordfoldError("This page's pass for the GPU has expired. Reload the page.")
    if "credits" in title:
        return OutOfQuota(f"Hugging Face says: {said}")
    if "Space app" in said:
        return OutOfQuota(
            "This Space's GPU quota for anonymous calls is used up for now. Open it from its page "
            "on Hugging Face, or send an X-IP-Token header, to spend your own."
        )
    if "quota" in title:
        return OutOfQuota(
            "Your GPU quota on Hugging Face is used up for now. Groups, the examples and the "
            f"lesson still work, and a shorter answer needs less. Hugging Face says: {said}"
        )
    return WordfoldError(f"The GPU call failed, for which {seconds} s were asked: {said}")
