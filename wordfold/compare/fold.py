"""The interface of a fold. A request chooses its fold once, and nothing asks which it was again."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from torch import Tensor

from wordfold.compare.prefill import Prefilled, Prefix
from wordfold.compare.reuse import LONGEST_PREFIX, Reuse
from wordfold.compare.timer import Timer
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine, prefill
from wordfold.fold.folding import Folding, Request
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.model.cache import KVCache, bytes_per_position
from wordfold.model.loading import Model
from wordfold.model.network import Input
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.result import ComparisonResult, Explanation, GroupsResult, Inside
from wordfold.schema.settings import check_number

# Runs the same comparison again, with some of its settings changed.
Rerun = Callable[[dict[str, Any]], Routine[ComparisonResult]]


class Cost(NamedTuple):
    """What the engine must know of a job before it admits it."""

    cache_bytes: int = 0  # the most that it can hold
    positions: int = 0  # that it will prefill


class Variant(NamedTuple):
    """One way to fold, which makes a line of a sweep or a row of an evaluation."""

    rule: str
    merge: str


class Prefills(NamedTuple):
    """Where the two answers start from."""

    standard: Prefilled | Answer  # an earlier request may have left the whole answer
    grouped: Prefilled | None  # None if nothing was merged, so both answers share one cache
    shared: int  # the positions of a prefix that was not read again


class KeptAttention(NamedTuple):
    """The keys and queries of a prompt's first tokens, from which any head's map can be drawn."""

    prefilled: Prefilled
    queries: list[Tensor]  # in parts, each [layers, tokens, heads, head_dim]


class Fold(ABC):
    """Folds one request's prompt. Its settings have been checked against its `FoldSpec`."""

    steps_before_folding = 0  # of an answer, which are predicted from the whole prompt
    reuses_standard_answer = True  # if not, `prefill` always gives the whole prompt's cache

    def __init__(self, folding: Folding, reuse: Reuse, request: Request) -> None:
        self.folding = folding
        self.reuse = reuse
        self.request = request
        self.settings = request.settings
        self.ids = request.prompt.ids
        self.network = folding.model.network
        self.capacity = len(self.ids) + self.settings.max_new_tokens  # of a cache, in positions
        self.described: GroupsResult | None = None  # as soon as the groups are known

    # What it can do with a model.

    @classmethod
    @abstractmethod
    def swept(cls, folding: Folding, rule: str) -> list[Variant]:
        """Lists the lines of a sweep, for a request with this `rule`."""

    @classmethod
    @abstractmethod
    def evaluated(cls, folding: Folding) -> list[Variant]:
        """Lists all that `eval` can measure."""

    @classmethod
    def identity(cls, folding: Folding, rule: str) -> list[object]:
        """Lists what decides its groups, besides the request, the model and the adapter."""
        return []

    # Grouping.

    @property
    def heads_per_layer(self) -> int:
        """The number of heads whose attention the page can draw."""
        return self.network.arch.heads

    @property
    def must_calibrate(self) -> bool:
        """Whether `prepare` has long work to do."""
        return False

    @property
    def news(self) -> str:
        """Says how far `prepare` has come."""
        return ""

    def prepare(self) -> Routine[None]:
        """Does whatever must be done once for a model, before any request is timed."""
        yield from ()

    @abstractmethod
    def grouping_cost(self) -> Cost:
        """Says what `groups` takes."""

    @abstractmethod
    def groups(self) -> Routine[GroupsResult]:
        """Chooses the groups, and describes them."""

    def kept_attention(self) -> KeptAttention | None:
        """Returns what an earlier request left of the prompt's attention, if anything."""
        prefilled = self.reuse.prompt(self.request)
        queries = self.reuse.queries(self.ids)
        return KeptAttention(prefilled, queries) if prefilled and queries else None

    # Comparing.

    @property
    def grouped_model(self) -> Model | Checkpoint:
        """The model that answers from the groups."""
        return self.folding.model

    @abstractmethod
    def comparison_cost(self) -> Cost:
        """Says what the standard answer and the two sequences that read groups take."""

    @abstractmethod
    def prefill(self, timer: Timer) -> Routine[Prefills]:
        """Chooses the groups, sets `described`, and prefills for both answers."""

    def earlier_answer(self) -> Answer | None:
        """Returns the standard answer, if an earlier request has left it and it may be used."""
        return self.reuse.standard_answer(self.request) if self.reuses_standard_answer else None

    def whole_input(self, answer: list[int]) -> Input:
        """Returns a row for each token of the prompt, and of an answer after it."""
        return self.network.tokens(self.ids + answer, prompts=[self.ids])

    def folded_input(self, answer: list[int]) -> Input:
        """Returns the same as the answer from groups reads it, once the groups are chosen."""
        return self.whole_input(answer)

    def with_settings(self, changes: dict[str, Any]) -> Self:
        """Returns the same prompt's fold under other settings."""
        settings = self.settings.as_json() | changes
        request = self.folding.tokenize(self.request.prompt.conversation, settings)
        return type(self)(self.folding, self.reuse, request)

    # Explaining.

    def for_explaining(self) -> Self:
        """Returns a fold whose `prefill` keeps all that `explain` needs."""
        return self

    @abstractmethod
    def explaining_bytes(self) -> int:
        """Says how much cache `explain` takes, on top of the comparison's."""

    @abstractmethod
    def explain(
        self, result: ComparisonResult, standard: Answer, rerun: Rerun
    ) -> Routine[ComparisonResult]:
        """Returns this fold's finished comparison with an explanation added."""

    def findings(self) -> Explanation | None:
        """Returns what `explain` has found so far. It is safe to call from any thread."""
        return None

    def looking_inside(self, answer: list[int], place: int) -> Routine[list[Inside]]:
        """Returns the work of looking into the groups nearest to `place`, or refuses at once."""
        raise Refusal("Only the input fold's groups can be looked into.")

    # For every fold's use.

    def checked_answer(self, answer: object) -> list[int]:
        """Returns the token ids of an answer to this prompt, which a caller has sent back."""
        arch = self.network.arch
        longest = min(limits.NEW_TOKENS, arch.positions - len(self.ids))
        if not isinstance(answer, list) or not 0 < len(answer) <= longest:
            raise Refusal(f"answer must be a list of 1 to {longest:,} token ids.")
        last_id = arch.vocabulary - 1
        return [check_number("A token id", id_, 0, last_id, whole=True) for id_ in answer]

    def bytes_of(self, positions: int) -> int:
        """Returns the size of an unfolded cache."""
        return positions * bytes_per_position(self.network)

    def prefix(self) -> Routine[Prefix]:
        """Prefills all that stands before the user's text, unless an earlier request has."""
        if kept := self.reuse.prefix(self.request):
            return kept
        length = self.request.prompt.user.start
        cache = KVCache(self.network, length)
        if not length:
            return Prefix(cache)
        memory = self.network.memory
        depends_on_the_prompt = memory is not None and not memory.is_constant
        is_worth_keeping = length <= LONGEST_PREFIX and not depends_on_the_prompt
        given = self.network.tokens(self.ids)[:length]
        output = yield from prefill(given, cache, window=length if is_worth_keeping else 0)
        prefix = Prefix(cache, output.queries)
        if is_worth_keeping:
            self.reuse.keep_prefix(self.request, prefix)
        return prefix
