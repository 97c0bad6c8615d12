"""The models that a server offers. Each loads on first use, and idle ones make room for it."""

import gc
import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypedDict

from wordfold.compare.service import Service, load_folding
from wordfold.fold.input.store import adapter_folder, read_card
from wordfold.hub import helper
from wordfold.hub.folders import chosen_run, find_config, find_model
from wordfold.io.console import Progress
from wordfold.kernels.device import release_free_memory
from wordfold.model.loading import choose_kernel, estimated_bytes, read_config
from wordfold.schema import limits
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, WordfoldError, first_line, quote
from wordfold.schema.options import ModelOptions
from wordfold.schema.settings import Settings
from wordfold.text.chat import begins_thinking
from wordfold.text.tokenizer import Tokenizer

from ..teaching.examples import BASE_EXAMPLES, EXAMPLES, PAGE_DEFAULTS
from .operations import Message, Stream, failure, operate
from .zero_gpu import ZeroGpu, on_zero_gpu

VISITOR_HEADER = "Wordfold-Visitor"
_NEWS_EVERY_S = 0.3


class Visitor(NamedTuple):
    """Who is asking. An address can't say: a whole class may be behind one."""

    known_by: str
    name: str

    @property
    def is_one_person(self) -> bool:
        return self.known_by != "address"


_THIS_PROCESS = Visitor("process", "")


@dataclass
class Slot:
    """One model's place in the pool, from when it is asked for until it is evicted."""

    name: str
    news: str = "Loading the model"  # for visitors, so it holds no details of the server
    service: Service | None = None
    failure: WordfoldError | None = None
    finished_loading: threading.Event = field(default_factory=threading.Event)
    users: int = 0
    last_used: float = 0.0


class Traits(TypedDict):
    """What is known of a model once it has loaded, and stays known."""

    chat: bool
    takes_system: bool
    can_think: bool  # by a switch
    always_thinks: bool


class ModelPool:
    def __init__(
        self,
        offered: Sequence[ModelOptions],
        progress: Progress,
        budget: float = limits.MODEL_BYTES,
    ) -> None:
        """The first model answers whoever names none.

        `budget` is in bytes of weights. A model that passes it alone is kept alone.
        """
        named = [replace(each, model=chosen_run(each.model, progress)) for each in offered]
        self.offered = {options.model: options for options in named}
        if len(self.offered) < len(named):
            raise Refusal("The same --model is given twice.")
        if len(named) > 1 and any(options.checkpoint for options in named):
            raise Refusal("--checkpoint fixes the page's settings, so it takes one --model only.")
        self.first = Slot(named[0].model)
        self._traits: dict[str, Traits] = {}
        self._gpu = ZeroGpu(lambda model: self.services()[model]) if on_zero_gpu() else None
        self._budget, self._progress = math.inf if self._gpu else budget, progress
        self._bytes = dict.fromkeys(self.offered, 0)
        self._slots = {self.first.name: self.first}
        self._released = threading.Condition()  # guards the slots and their users
        self._loading = threading.Lock()

    def load(self) -> None:
        """Checks every config and adapter, and loads the first model."""
        with self._loading_into(self.first), helper.running(self.first.name):
            if len(self.offered) > 1:
                for name, options in self.offered.items():
                    self._bytes[name] = _weight_bytes(options)
                    if options.adapter and options.adapter != "none":
                        read_card(adapter_folder(options.adapter, self._progress))
            self._load(self.first)
        if self.first.failure:
            raise self.first.failure
        # ZeroGPU takes stock of the weights at the launch, and stands in for CUDA on this thread.
        for name in list(self.offered)[1:] if self._gpu else ():
            slot = self._slots[name] = Slot(name)
            self._load_another(slot)
            if slot.failure:
                raise slot.failure

    def services(self) -> dict[str, Service]:
        """Those that are loaded. It takes no lock, so that a forked worker can ask."""
        return {name: slot.service for name, slot in self._slots.copy().items() if slot.service}

    def models(self) -> list[dict[str, Any]]:
        loaded = self.services()
        return [
            {"name": name, "loaded": name in loaded, **self._traits.get(name, {})}
            for name in self.offered
        ]

    def health(self) -> Literal["loading", "ready", "failed"]:
        if not self.first.finished_loading.is_set():
            return "loading"
        return "failed" if self.first.failure else "ready"

    def status(self) -> dict[str, Any]:
        if self.health() != "ready":
            return {"ready": False, "news": self.first.news}
        engines = [service.engine for service in self.services().values()]
        return {
            "ready": True,
            "models": self.models(),
            "running": sum(len(engine.running) for engine in engines),
            "waiting": sum(len(engine.waiting) for engine in engines),
        }

    def stream(
        self, name: str, asked: Message, visitor: Visitor = _THIS_PROCESS, from_page: bool = False
    ) -> Stream:
        """An operation's messages. A failure is the last one: {error, kind}."""
        try:
            with self._acquire(self._model_for(asked)) as slot:
                while not slot.finished_loading.wait(_NEWS_EVERY_S):
                    yield {"loading": slot.news}
                if not slot.service:
                    # The details can name paths on the server, so they go to its log alone.
                    raise WordfoldError("The model didn't load; the server's log says why.")
                if from_page and not self._traits[slot.name]["takes_system"]:
                    asked = _without_system(asked)
                service = slot.service.for_visitor(visitor, visitor.is_one_person)
                yield from (self._gpu.operate if self._gpu else operate)(service, name, asked)
        except WordfoldError as error:
            yield failure(error)

    def _model_for(self, asked: Message) -> object:
        """What adds to a result goes to the model that made it, if that is here."""
        if asked.get("model") is not None:
            return asked["model"]
        made_by = asked.get("made_by")
        maker = made_by.get("name") if isinstance(made_by, dict) else None
        return maker if maker in list(self.offered) else self.first.name

    @contextmanager
    def _acquire(self, name: object) -> Iterator[Slot]:
        """The model stays until the block ends. It may still be loading."""
        if not isinstance(name, str) or name not in self.offered:
            offered = ", ".join(self.offered)
            raise Refusal(f"This server doesn't offer the model {quote(name)}. It has {offered}.")
        with self._released:
            if name not in self._slots:
                self._slots[name] = Slot(name, f"Loading {name}")
                load = partial(self._load_another, self._slots[name])
                threading.Thread(target=load, daemon=True).start()
            slot = self._slots[name]
            slot.users += 1
        try:
            yield slot
        finally:
            with self._released:
                slot.users, slot.last_used = slot.users - 1, time.monotonic()
                self._released.notify_all()

    def _load_another(self, slot: Slot) -> None:
        self.first.finished_loading.wait()  # until then, the models' sizes are unknown
        with self._loading_into(slot), helper.running(slot.name):
            self._load(slot)
        if slot.failure:
            self._progress(str(slot.failure))

    @contextmanager
    def _loading_into(self, slot: Slot) -> Iterator[None]:
        """Wakes those who wait for the slot, and leaves any failure in it."""
        try:
            yield
        except WordfoldError as error:
            slot.failure = error
        except Exception as error:
            logging.getLogger("wordfold").exception("Loading failed")
            slot.failure = WordfoldError(f"The model didn't load: {first_line(error)}")
        if slot.failure:
            with self._released:
                del self._slots[slot.name]  # so that the next visitor tries again
        slot.finished_loading.set()

    def _load(self, slot: Slot) -> None:
        options, loading = self.offered[slot.name], slot.news

        def report(message: str) -> None:
            slot.news = message if message.startswith("Downloading") else loading
            self._progress(message)

        # Nothing is let go for a download.
        find_model(options.model, report, options.revision, read_config)
        slot.news = loading
        with self._loading:
            self._make_room(slot)
            folding = load_folding(options, report)
            helper.stop()  # so that what fills in a chat template is imported here, and now
            self._traits[slot.name] = _traits_of(folding.model.tokenizer)
            service = Service(folding)
            _share_examples(service)
            slot.service = service
            gc.freeze()  # or every full collection would walk all that the libraries imported
            release_free_memory()

    def _make_room(self, coming: Slot) -> None:
        """A busy model finishes what it has been asked; later requests wait for it to load anew."""
        while evicted := self._next_to_evict(coming):
            with self._released:
                if evicted.users:
                    coming.news = f"Waiting for {evicted.name} to make room"
                self._released.wait_for(lambda: not evicted.users)
            assert evicted.service
            evicted.service.engine.close()
            evicted.service = None
            gc.unfreeze()
            gc.collect()
            release_free_memory()
            self._progress(f"Let go of {evicted.name}, to make room for {coming.name}")

    def _next_to_evict(self, coming: Slot) -> Slot | None:
        with self._released:
            loaded = [slot for slot in self._slots.values() if slot.service]
            needed = sum(self._bytes[slot.name] for slot in (*loaded, coming))
            if not loaded or needed <= self._budget:
                return None
            evicted = min(loaded, key=lambda slot: (slot.users > 0, slot.last_used))
            return self._slots.pop(evicted.name)


def _traits_of(tokenizer: Tokenizer) -> Traits:
    opening = ""
    with suppress(Refusal):  # each request will be told what is wrong with the template
        opening = tokenizer.encode(Conversation("a"), Settings()).generation_prompt
    return Traits(
        chat=tokenizer.has_template,
        takes_system=tokenizer.takes_system_message(),
        can_think=tokenizer.can_think,
        always_thinks=begins_thinking(opening),
    )


def _without_system(asked: Message) -> Message:
    """The page keeps its system message for the other models, and says that it has no effect."""
    settings = asked.get("settings")
    return asked | {"settings": settings | {"system": ""}} if isinstance(settings, dict) else asked


def _share_examples(service: Service) -> None:
    """A class runs the same few and questions their documents, and it is no secret that it does."""
    for _, prompt, own, _ in (EXAMPLES | BASE_EXAMPLES).values():
        for settings in (PAGE_DEFAULTS | own, own):
            with suppress(Refusal):  # not every model takes every example
                service.make_public(prompt, settings)


def _weight_bytes(options: ModelOptions) -> int:
    arch = read_config(find_config(options.model, options.revision), options.model)
    return estimated_bytes(arch, choose_kernel(options, arch))
