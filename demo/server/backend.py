"""The models behind the page. They load in the background, so that the page shows at once."""

import math
import os
from collections.abc import Sequence
from typing import Any

import torch

from demo.server.operations import OPERATIONS, Message, Stream, check_same_model
from demo.server.shelf import Shelf
from wordfold.base import limits
from wordfold.base.console import Progress
from wordfold.base.errors import WordfoldError
from wordfold.compare.service import Service
from wordfold.schema.options import ModelOptions

_GPU_SECONDS = 60
_NEWS_EVERY_S = 0.3


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


class Backend:
    def __init__(
        self,
        offered: Sequence[ModelOptions],
        progress: Progress,
        budget: float = limits.MODEL_BYTES,
    ) -> None:
        """The first model answers whoever names none."""
        self.shelf = Shelf(offered, math.inf if on_zero_gpu() else budget, progress)
        self._on_gpu = None
        if on_zero_gpu():
            import spaces

            def forked(model: str, name: str, asked: Message) -> Stream:
                torch.set_num_threads(1)  # OpenMP's threads don't survive a fork, and it would hang
                yield from _alone(self.shelf.services()[model], name, asked)

            self._on_gpu = spaces.GPU(duration=_GPU_SECONDS)(forked)

    @property
    def service(self) -> Service | None:
        """The first model's, while that is loaded."""
        return self.shelf.services().get(self.shelf.first.name)

    def load(self) -> None:
        """The first model; or all, on ZeroGPU, which takes stock of the weights at the launch."""
        self.shelf.open()
        if self.shelf.first.failure:
            raise self.shelf.first.failure
        for name in self.shelf.offered if self._on_gpu else ():
            with self.shelf.borrow(name) as stay:
                stay.settled.wait()
            if stay.failure:
                raise stay.failure

    def models(self) -> list[dict[str, Any]]:
        loaded, models = self.shelf.services(), []
        for name in self.shelf.offered:
            traits = self.shelf.traits.get(name)
            models.append({"name": name, "loaded": name in loaded, **(traits or {})})
        return models

    def status(self) -> dict[str, Any]:
        first = self.shelf.first
        if not first.settled.is_set() or first.failure:
            return {"ready": False, "news": first.news}
        engines = [service.engine for service in self.shelf.services().values()]
        return {
            "ready": True,
            "models": self.models(),
            "running": sum(len(engine.running) for engine in engines),
            "waiting": sum(len(engine.waiting) for engine in engines),
        }

    def stream(self, name: str, asked: Message, from_page: bool = False) -> Stream:
        """An operation's messages. A failure is the last one: {error, kind}."""
        try:
            with self.shelf.borrow(self._model_for(asked)) as stay:
                while not stay.settled.wait(_NEWS_EVERY_S):
                    yield {"loading": stay.news}
                if not stay.service:
                    # The details can name paths on the server, so they go to its log alone.
                    raise WordfoldError("The model didn't load; the server's log says why.")
                if from_page and not self.shelf.traits[stay.name]["takes_system"]:
                    asked = _without_system(asked)
                yield from self._operate(stay.service, name, asked)
        except WordfoldError as error:
            yield _failed(error)

    def _model_for(self, asked: Message) -> object:
        """What adds to a result goes to the model that made it, if that is here."""
        if asked.get("model") is not None:
            return asked["model"]
        made_by = asked.get("made_by")
        maker = made_by.get("name") if isinstance(made_by, dict) else None
        return maker if maker in list(self.shelf.offered) else self.shelf.first.name

    def _operate(self, service: Service, name: str, asked: Message) -> Stream:
        if not self._on_gpu:
            yield from _guarded(service, name, asked)
        elif name == "groups" and not _drops(asked):
            yield from _alone(service, name, asked)  # needs no GPU, so typing spends no quota
        else:
            try:
                if name != "batch":
                    service.folding.request(asked.get("prompt"), asked.get("settings"))
                yield from self._on_gpu(service.folding.model.name, name, asked)
            except Exception as error:  # a refusal, or the platform's word on quota
                yield _failed(error)


def _alone(service: Service, name: str, asked: Message) -> Stream:
    """A forked worker has no engine thread, so the call drives an engine of its own."""
    return _guarded(Service(service.folding, threaded=False), name, asked)


def _without_system(asked: Message) -> Message:
    """The page keeps its system message for the other models, and says that it has no effect."""
    settings = asked.get("settings")
    return asked | {"settings": settings | {"system": ""}} if isinstance(settings, dict) else asked


def _drops(asked: Message) -> bool:
    """Dropping has the whole model read the prompt before it can choose."""
    settings = asked.get("settings")
    return isinstance(settings, dict) and settings.get("merge") == "drop"


def _guarded(service: Service, name: str, asked: Message) -> Stream:
    try:
        check_same_model(service, name, asked.get("made_by"))
        yield from OPERATIONS[name](service, asked)
    except WordfoldError as error:
        yield _failed(error)


def _failed(error: Exception) -> Message:
    return {"error": getattr(error, "message", str(error)), "kind": type(error).__name__}
