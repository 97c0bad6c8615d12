"""The result: one type for its writer, its readers and its published JSON Schema.

Wordfold writes every field that applies. `NotRequired` marks those that a file may also lack.
"""

from typing import Annotated, Any, Literal, NamedTuple, NotRequired, final

from pydantic import Field
from typing_extensions import TypedDict  # pydantic can't read typing's before Python 3.12

from wordfold.schema import limits
from wordfold.schema.settings import MOST_CANDIDATES

# The versions of what users store. Every older one must keep opening.
RESULT_FORMAT = 1
LINK_FORMAT = 1
ADAPTER_FORMAT = 2
FORECASTER_FORMAT = 2

TOP_TOKENS = 5  # listed at each step
COPYING_HEADS = 8  # whose attention shows where an answer looks
ATTENDED_SPANS = 12  # listed at each step
_MOST_CELLS = 1024  # along a side of the attention
_MOST_SWEEP_POINTS = 100
_MOST_DEPTHS = 16
_EXACT_IN_JAVASCRIPT = 2**53


def _list_of(most: int | None = None, least: int | None = None) -> Any:
    """Checking stops at a list's first fault, so that a huge bad file is refused cheaply."""
    return Field(min_length=least, max_length=most, fail_fast=True)


Count = Annotated[int, Field(ge=0, lt=_EXACT_IN_JAVASCRIPT)]
Role = Literal["user", "template", "memory"]
Merge = Literal["trained", "untrained", "drop", "checkpoint", "cache"]
LaneName = Literal["standard", "grouped", "following"]
LANES: tuple[LaneName, ...] = ("standard", "grouped", "following")


class Message(TypedDict):
    role: str
    content: str


class ModelFacts(TypedDict):
    """What made the result. `adapter` is a digest of its weights.

    `memory` says whether the model's memory was on, if it has one.
    """

    name: str
    merge: Merge
    parameters: Count
    revision: NotRequired[str | None]
    adapter: NotRequired[str | None]
    layers: NotRequired[Count]
    heads: NotRequired[Count]
    kv_heads: NotRequired[Count]
    head_dim: NotRequired[Count]
    device: NotRequired[str]
    precision: NotRequired[str]
    memory: NotRequired[bool]


class Token(TypedDict):
    """A character that spans tokens is the last one's text; the others' text is empty.

    A memory's position has its label for a text, and an id beyond the vocabulary.
    """

    id: Count
    text: str
    role: Role


class Group(TypedDict):
    """`tokens` are places in the result's tokens; `reason` is why a group starts here.

    `joined` says why each of its tokens after the first joined the one before it.
    """

    tokens: Annotated[list[Count], _list_of(least=1)]
    text: str
    reason: str
    joined: NotRequired[Annotated[list[str], _list_of(limits.PROMPT_TOKENS)]]


class Relation(TypedDict):
    """The token at `source` gives `weight` of its first-layer attention to the one at `target`."""

    source: Count
    target: Count
    weight: float


class Attention(TypedDict):
    """A square matrix whose cells each cover `block` by `block` tokens. The future may be null."""

    masked: bool
    block: Annotated[int, Field(ge=1, le=limits.PROMPT_TOKENS)]
    weights: Annotated[
        list[Annotated[list[float | None], _list_of(_MOST_CELLS)]], _list_of(_MOST_CELLS)
    ]


class Compression(TypedDict):
    """Of the user's text, without the template.

    With a folded cache it is of the tokens that the fold covers: `groups` is the mean head's,
    rounded up, and `ratio` is that of their bytes in the cache.
    """

    tokens: Count
    groups: Count
    ratio: float


Sizes = Annotated[list[Annotated[int, Field(ge=1)]], _list_of(limits.PROMPT_TOKENS)]
Base64 = Annotated[str, Field(pattern="^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$")]
ByHead = Annotated[list[Annotated[list[Base64], _list_of(least=1)]], _list_of(least=1)]
Cells = Literal["previous", "relations", "window"] | None


class FoldedCache(TypedDict):
    """`groups` has, for each layer's each key-value head, the sizes of its groups in order.

    They hold the prompt's first `covered` tokens, or all of them if that is absent. The document
    fold leaves out the last question and what follows it.

    `shown` is a head of which the answer is expected to need much. Its groups also stand as the
    result's own, where each token that isn't covered stands alone. `forecaster` is a digest of the
    one that took part, if any did.

    `scores` has, for each head, a byte for each covered token, in base64: 128 + 16 log₁₀(score ÷
    cut-off), rounded up, or 0 where no score decides. A group ends at each token above 128.
    """

    groups: Annotated[list[Annotated[list[Sizes], _list_of(least=1)]], _list_of(least=1)]
    shown: Annotated[list[Count], _list_of(2, 2)]
    forecaster: str | None
    covered: NotRequired[Count]
    scores: NotRequired[ByHead]


class Choice(TypedDict):
    """What the groups were chosen by. A pair `joins` if its score is on that side of `cutoff`.

    `scores` has one for each token, of its pair with the next, or null where no score decides.
    The cache fold's are in `cache`. `cells` names the attention that went into them: of each token
    on the `previous` one, its `relations`, or that of a `window` of so many last tokens.
    """

    measure: str
    joins: Literal["above", "below"]
    cutoff: float | None
    scores: Annotated[list[float | None], _list_of(limits.PROMPT_TOKENS)]
    cells: Cells
    window: NotRequired[Count]


class Overview(TypedDict):
    """Every head's attention, in cells of `block` by `block` tokens and without the first token.

    A map is its lower triangle, row by row, in base64: 255 √(a cell's strongest weight) a byte.
    With the cache fold, a head is a key-value head, and has the mean of those that share it.
    """

    block: Annotated[int, Field(ge=1, le=limits.PROMPT_TOKENS)]
    maps: ByHead


class SweepPoint(TypedDict):
    """The same prompt's KL under one rule and merge, at the compression that it reached.

    `cache_ratio` is that of the whole prompt's cache.
    """

    rule: str
    merge: NotRequired[Merge]
    ratio: float
    cache_ratio: NotRequired[float]
    kl: float


class Option(TypedDict):
    id: Count
    text: str
    probability: float


class Candidate(Option):
    """A token that the decoder tried. The eligible one of lowest value is chosen."""

    value: float
    attention_entropy_diff: NotRequired[float]
    eligible: bool
    chosen: bool


class LogitSummary(TypedDict):
    min: float
    max: float
    mean: float
    std: float


class Step(TypedDict):
    """`text` holds whole characters only; `label` is the token alone. Entropies are in bits."""

    id: Count
    text: str
    label: NotRequired[str]
    entropy: float
    attention_entropy_diff: float
    top: Annotated[list[Option], _list_of(TOP_TOKENS)]
    logits: NotRequired[LogitSummary]
    candidates: NotRequired[Annotated[list[Candidate], _list_of(MOST_CANDIDATES)]]


class Steps(TypedDict):
    steps: Annotated[list[Step], _list_of(limits.NEW_TOKENS)]


class Answer(Steps):
    """`prefill_positions` and `cache_bytes` are the prompt's. An end token is a step.

    `right` is whether it gives the expected answer, or null where that can't be judged. It is
    absent if no answer was expected.
    """

    text: str
    token_ids: Annotated[list[Count], _list_of(limits.NEW_TOKENS)]
    stop: Literal["end", "length"]
    prefill_positions: Count
    cache_bytes: Count
    score: NotRequired[float]
    right: NotRequired[bool | None]


class Rival(TypedDict):
    """One answer's token at the first difference, and the chance that each lane gave it."""

    id: Count
    text: str
    from_tokens: float
    from_groups: float


class Parting(TypedDict):
    """It is a coin toss if grouping hardly moved the odds between the two tokens."""

    standard: Rival
    grouped: Rival
    coin_toss: bool


class Scale(TypedDict):
    """Of `prompts` evaluation prompts folded to `compression`, `lower` had a lower KL."""

    lower: Count
    prompts: Count
    compression: float


class Agreement(TypedDict):
    """In bits, along the standard answer. `first_divergence` is between the two answers."""

    entropy_diff: Annotated[list[float], _list_of(limits.NEW_TOKENS)]
    kl_steps: Annotated[list[float], _list_of(limits.NEW_TOKENS)]
    kl: float
    top1: float
    first_divergence: Count | None
    parting: NotRequired[Parting]
    scale: NotRequired[Scale]


class Blame(TypedDict):
    """Splitting the group at this place in `groups` lowers the KL by `removes` bits.

    If `together` is above 1, the figure is that of so many merged neighbours, split as one block.
    """

    group: Count
    text: str
    removes: float
    together: Annotated[int, Field(ge=1, le=limits.PROMPT_TOKENS)]


class Stretch(TypedDict):
    """The tokens from `start` up to `stop`, in one key-value head."""

    layer: Count
    head: Count
    start: Count
    stop: Count
    text: str


Unfold = Annotated[list[Annotated[list[Count], _list_of(4, 4)]], _list_of(limits.STRETCHES)]


class Explanation(TypedDict):
    """`groups` has the most harmful first. `mend` is null if the answers agree.

    `mend` is a value for the setting `groups` that brings the standard answer back. It splits the
    groups at the places in `splits`, and so takes `extra_positions` more.

    With the cache fold, `mend` is a value for the setting `unfold`, and the cache then takes
    `cache_bytes`. `stretches` names what it unfolds, the most disturbed first.
    """

    groups: Annotated[list[Blame], _list_of(limits.PROMPT_TOKENS)]
    mend: Annotated[list[Count], _list_of(limits.PROMPT_TOKENS)] | Unfold | None
    splits: Annotated[list[Count], _list_of(limits.PROMPT_TOKENS)]
    extra_positions: Count
    trials: Count
    complete: bool
    stretches: NotRequired[Annotated[list[Stretch], _list_of(limits.STRETCHES)]]
    cache_bytes: NotRequired[Count]


class Neighbour(TypedDict):
    """A token of the vocabulary, and the cosine between its embedding and a group's vector."""

    id: Count
    text: str
    similarity: float


Guesses = Annotated[list[Option], _list_of(TOP_TOKENS)]


class Lens(TypedDict):
    """The likeliest next tokens after `depth` layers: at a group, and at each of its tokens."""

    depth: Count
    group: Guesses
    tokens: Annotated[list[Guesses], _list_of(limits.PROMPT_TOKENS)]


class Inside(TypedDict):
    """What the merged group at this place in `groups` holds.

    At each step of the standard answer, `attention` goes to the group, where `attention_apart`
    goes to its tokens in the standard lane. Both are means over all layers and heads.
    """

    group: Count
    nearest: Annotated[list[Neighbour], _list_of(TOP_TOKENS)]
    lens: Annotated[list[Lens], _list_of(_MOST_DEPTHS)]
    attention: Annotated[list[float], _list_of(limits.NEW_TOKENS)]
    attention_apart: Annotated[list[float], _list_of(limits.NEW_TOKENS)]


class Attended(TypedDict):
    """The slot of the tokens from `start` up to `stop` gets `weight` of a step's attention."""

    start: Count
    stop: Count
    weight: float


AttendedByStep = Annotated[
    list[Annotated[list[Attended], _list_of(ATTENDED_SPANS)]], _list_of(limits.NEW_TOKENS)
]


class StepsAttention(TypedDict):
    """Each step's strongest attention, when one answer is read after either form of the prompt.

    The strongest comes first, and the first token, which is the sink, is left out.
    """

    whole: AttendedByStep
    folded: AttendedByStep


class AnswerAttention(TypedDict):
    """Where both answers look in the prompt, as the mean of the query `heads` that copy most.

    Each head is a layer and a number. `unfolded_entropies` has the entropy at each step of the
    grouped answer, in bits, when that answer is read after the whole prompt.
    """

    heads: Annotated[list[Annotated[list[Count], _list_of(2, 2)]], _list_of(COPYING_HEADS, 1)]
    standard: StepsAttention
    grouped: StepsAttention
    unfolded_entropies: Annotated[list[float], _list_of(limits.NEW_TOKENS)]


class Decoding(TypedDict):
    """The passes that the answers took, the guessed tokens read in them, and the right ones."""

    passes: Count
    drafts: Count
    drafts_kept: Count


class Timings(TypedDict):
    """`reused` names times not measured anew. The page sets `shared` if other work ran too.

    With the document fold, each answer's prefill time is that of the question alone, and
    `document_prefill_s` is that of the one reading of all that stands before it.
    """

    queue_s: NotRequired[float]
    document_prefill_s: NotRequired[float]
    grouping_s: float
    standard_prefill_s: float
    grouped_prefill_s: float
    decode_s: float
    total_s: float
    tokens_per_s: float
    peak_memory_mb: float
    peak_gpu_memory_mb: NotRequired[float]
    reused: NotRequired[Annotated[list[str], _list_of()]]
    shared: NotRequired[bool]
    shared_prefix_positions: NotRequired[Count]
    decoding: NotRequired[Decoding]


class _Groups(TypedDict):
    format: Annotated[int, Field(ge=1)]
    prompt: str
    # What the user's tokens join to, if a document stands before the prompt or a template trims it.
    prompt_as_read: NotRequired[str]
    messages: NotRequired[Annotated[list[Message], _list_of(limits.MESSAGES)]]
    settings: dict[str, Any]  # `Settings` defines and checks these
    model: ModelFacts
    notes: NotRequired[Annotated[list[str], _list_of()]]
    tokens: Annotated[list[Token], _list_of(limits.PROMPT_TOKENS)]
    groups: Annotated[list[Group], _list_of(limits.PROMPT_TOKENS)]
    chosen_by: NotRequired[str]
    choice: NotRequired[Choice]
    relations: Annotated[list[Relation], _list_of()]
    attention: Attention
    compression: Compression
    cache: NotRequired[FoldedCache]
    overview: NotRequired[Overview]
    sweep: NotRequired[Annotated[list[SweepPoint], _list_of(_MOST_SWEEP_POINTS)]]
    explanation: NotRequired[Explanation]  # this and the next two need the answers
    answer_attention: NotRequired[AnswerAttention]
    insides: NotRequired[Annotated[list[Inside], _list_of(limits.PROMPT_TOKENS)]]


class _Answers(TypedDict):
    standard: Answer
    grouped: Answer
    following: Steps
    agreement: Agreement
    timings: Timings


class PinnedRun(_Groups, _Answers):
    """A comparison that is kept beside another. It has no pinned runs of its own."""


class GroupsResult(_Groups):
    """A prompt's groups. Every result starts with these fields."""

    pinned: NotRequired[Annotated[list[PinnedRun], _list_of(limits.PINNED_RUNS)]]


class ComparisonResult(GroupsResult, _Answers):
    """The groups, both answers, and what was saved and lost."""


# A result with any of these is a comparison.
COMPARISON_FIELDS = tuple(_Answers.__annotations__)


@final
class AnsweredRow(ComparisonResult):
    """One result of a batch. `request` is a digest of all that decided it.

    `columns` holds the row's other cells, such as a name.
    """

    line: int
    request: str
    columns: NotRequired[dict[str, str]]


@final
class FailedRow(TypedDict):
    """What a batch gives in place of a result."""

    line: int
    error: str
    columns: NotRequired[dict[str, str]]


class LayerAttention(Attention):
    """One head's, or with no `head` the mean of all."""

    layer: int
    head: int | None


class WholeAttention(LayerAttention):
    """`relations` holds every one that is stronger than `listed_above`."""

    relations: list[Relation]
    listed_above: float


class WindowAttention(LayerAttention):
    """`top` and `left` are the places of its first row and column."""

    top: int
    left: int


class SoFar(NamedTuple):
    """A comparison that is still being written."""

    folded: GroupsResult
    steps: dict[LaneName, list[Step]]
    explanation: Explanation | None = None
    first: str | None = None  # the standard answer's first token, which is chosen before its step
    drift: float | None = None  # the mean KL, which may be known before the grouped answer
