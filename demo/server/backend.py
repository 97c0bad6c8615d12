"""The model behind the page. It loads in the background, so that the page shows at once."""

import gc
import logging
import os
import threading
from typing import Any

import torch

from demo.server.operations import OPERATIONS, Message, Stream, check_same_model
from wordfold.base.console import Progress
from wordfold.base.errors import WordfoldError, first_line
from wordfold.compare.service import Service, load_folding
from wordfold.schema.options import ModelOptions

_GPU_SECONDS = 60


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


class Backend:
    def __init__(self, options: ModelOptions, progress: Progress) -> None:
        self.options, self._progress = options, progress
        self.service: Service | None = None
        self.failure: WordfoldError | None = None
        self.settled = threading.Event()
        self._news = "Starting"
        self._takes_system = True
        self._on_gpu = None
        if on_zero_gpu():
            import spaces

            def forked(name: str, asked: Message) -> Stream:
                torch.set_num_threads(1)  # OpenMP's threads don't survive a fork, and it would hang
                yield from self._alone(name, asked)

            self._on_gpu = spaces.GPU(duration=_GPU_SECONDS)(forked)

    def load(self) -> None:
        def report(message: str) -> None:
            self._news = message
            self._progress(message)

        try:
            folding = load_folding(self.options, report)
            self._takes_system = folding.model.tokenizer.takes_system_message()
            self.service = Service(folding)
        except WordfoldError as error:
            self.failure = error
        except Exception as error:
            logging.getLogger("wordfold").exception("Loading failed")
            self.failure = WordfoldError(f"The model didn't load: {first_line(error)}")
        gc.freeze()  # or every full collection would walk all that the libraries imported
        self.settled.set()

    def status(self) -> dict[str, Any]:
        if not self.service:
            # The details can name paths on the server, so they go to its log alone.
            downloading = self._news.startswith("Downloading")
            return {"ready": False, "news": self._news if downloading else "Loading the model"}
        engine = self.service.engine
        load = {"running": len(engine.running), "waiting": len(engine.waiting)}
        model = self.service.folding.describe()
        return {"ready": True, "model": model, "takes_system": self._takes_system, **load}

    def stream(self, name: str, asked: Message) -> Stream:
        """An operation's messages. A failure is the last one: {error, kind}."""
        while not self.settled.wait(0.3):
            yield {"loading": self.status().get("news")}
        if not self.service:
            yield _failed(WordfoldError("The model didn't load; the server's log says why."))
        elif not self._on_gpu:
            yield from _guarded(self.service, name, asked)
        elif name == "groups" and not _drops(asked):
            yield from self._alone(name, asked)  # needs no GPU, so typing spends no quota
        else:
            yield from self._through_gpu(name, asked)

    def _through_gpu(self, name: str, asked: Message) -> Stream:
        assert self.service and self._on_gpu
        try:
            if name != "batch":
                self.service.folding.request(asked.get("prompt"), asked.get("settings"))
            yield from self._on_gpu(name, asked)
        except Exception as error:  # a refusal, or the platform's word on quota
            yield _failed(error)

    def _alone(self, name: str, asked: Message) -> Stream:
        """A forked worker has no engine thread, so the call drives an engine of its own."""
        assert self.service
        return _guarded(Service(self.service.folding, threaded=False), name, asked)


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
