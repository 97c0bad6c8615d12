"""The one core behind the page, the HTTP API and the command line."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy

from wordfold.compare.answer_attention import AnswersAttention
from wordfold.compare.comparison import Comparison
from wordfold.compare.explain.jobs import Explaining, Inspecting
from wordfold.compare.fold import Fold
from wordfold.compare.folds import fold_for
from wordfold.compare.reuse import Reuse
from wordfold.compare.views import AttentionMap, Grouping, HeadsOverview
from wordfold.engine.engine import Engine
from wordfold.engine.job import Future, Job, T
from wordfold.fold.cache.source import ForecasterSource
from wordfold.fold.folding import Folding
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.fold.input.store import find_adapter
from wordfold.io.console import Progress
from wordfold.kernels.threads import has_two_cores, release_threads
from wordfold.model.loading import load_model
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, WordfoldError
from wordfold.schema.options import ModelOptions
from wordfold.schema.result import (
    AnswerAttention,
    ComparisonResult,
    GroupsResult,
    Inside,
    LayerAttention,
    Overview,
)

_HEARTBEAT_S = 0.2


class Service:
    """Checks each request at once, and then queues it. Its future gives the result."""

    def __init__(self, folding: Folding, threaded: bool = True) -> None:
        self.folding = folding
        self.reuse = Reuse()
        two_cores = has_two_cores(folding.model.network.device)
        self.engine = Engine(threaded, two_cores, self.reuse.shrink_to)
        self._visitor: Hashable = None
        if threaded:
            release_threads()

    def for_visitor(self, visitor: Hashable, is_one_person: bool = True) -> "Service":
        """Returns a visitor's share of the same engine. Only one person's own work is reused."""
        own = copy(self)
        own._visitor = visitor
        own.reuse = self.reuse.of(visitor if is_one_person else None)
        return own

    def keeping_prompts(self) -> "Service":
        """Returns the same engine, for work that folds one prefilled prompt in many ways."""
        own = copy(self)
        own.reuse = self.reuse.keeping_prompts()
        return own

    def keeping_documents(self) -> "Service":
        """Returns the same engine, for many questions on a document that is to be read once."""
        own = copy(self)
        own.reuse = self.reuse.keeping_documents()
        return own

    def make_public(self, prompt: object, settings: object = None) -> None:
        """Lets all visitors share the work on a prompt, and on its document under any question."""
        request = self.folding.tokenize(prompt, settings)
        self.reuse.make_public(request, self.folding.ids_before_question(request))

    def fold(self, prompt: object, settings: object = None) -> Fold:
        """Checks a request, and returns the fold that it asks for."""
        return fold_for(self.folding, self.reuse, prompt, settings)

    def comparison(self, prompt: object, settings: object = None) -> Comparison:
        return Comparison(self.fold(prompt, settings))

    def compare(self, prompt: object, settings: object = None) -> Future[ComparisonResult]:
        return self._submit(self.comparison(prompt, settings))

    def groups(self, prompt: object, settings: object = None) -> Future[GroupsResult]:
        return self._submit(Grouping(self.fold(prompt, settings)))

    def explain(self, prompt: object, settings: object = None) -> Future[ComparisonResult]:
        return self._submit(Explaining(self.fold(prompt, settings)))

    def insides(
        self, prompt: object, settings: object, answer: object, group: object
    ) -> Future[list[Inside]]:
        return self._submit(Inspecting(self.fold(prompt, settings), answer, group))

    def attention(
        self, prompt: object, settings: object, layer: object, head: object, window: object = None
    ) -> Future[LayerAttention]:
        return self._submit(AttentionMap(self.fold(prompt, settings), layer, head, window))

    def overview(self, prompt: object, settings: object) -> Future[Overview]:
        return self._submit(HeadsOverview(self.fold(prompt, settings)))

    def answer_attention(
        self,
        prompt: object,
        settings: object,
        standard: object,
        grouped: object,
        forecaster: object = None,
    ) -> Future[AnswerAttention]:
        fold = self.fold(prompt, settings)
        return self._submit(AnswersAttention(fold, standard, grouped, forecaster))

    def in_order(
        self, makers: Iterable[Callable[[], Job[T]]], at_once: int = limits.RUNNING_REQUESTS
    ) -> Iterator[T | WordfoldError | None]:
        """Runs many jobs side by side, and yields each outcome in order.

        While waiting it yields None now and then, so that the caller can leave.
        """
        window: deque[Future[T] | WordfoldError] = deque()
        remaining = iter(makers)
        try:
            while True:
                while len(window) < at_once and (make := next(remaining, None)):
                    try:
                        job = make()
                        job.is_bulk = True
                        window.append(self._submit(job))
                    except WordfoldError as error:
                        window.append(error)
                if not window:
                    return
                first = window[0]
                while isinstance(first, Future) and not first.wait(_HEARTBEAT_S):
                    yield None
                window.popleft()
                yield first.outcome if isinstance(first, Future) else first
        finally:
            for future in window:
                if isinstance(future, Future):
                    future.cancel()

    def _submit(self, job: Job[T]) -> Future[T]:
        return self.engine.submit(job, self._visitor)


def load_folding(
    options: ModelOptions, progress: Progress = lambda _: None, for_groups_only: bool = False
) -> Folding:
    """Loads a model, with its adapter and its forecaster or else with a checkpoint."""
    if options.checkpoint and options.adapter not in (None, "none"):
        raise Refusal("--adapter can't be used with --checkpoint: it would change its input.")
    model = load_model(options, progress, for_groups_only)
    if options.checkpoint:
        checkpoint = Checkpoint(options.checkpoint, model)
        progress(f"Using the checkpoint {checkpoint.folder}")
        return Folding(model, checkpoint=checkpoint)
    adapter = find_adapter(options.adapter, model, progress)
    if adapter and options.adapter:
        progress(f"Using the adapter {adapter.folder}")
    source = ForecasterSource.of(model, options.forecaster, progress)
    return Folding(model, adapter, forecaster=source)
