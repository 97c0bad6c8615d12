"""A request's settings, defined once: the flags, the page's controls and the schema follow."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from wordfold.schema import limits
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.folds import DEFAULT_FOLD, FOLDS, FoldSpec, spec_of
from wordfold.schema.registry import DECODERS, NAME, is_built_in

MOST_CANDIDATES = 10
GROUPING = (
    *("fold", "rule", "compression", "threshold", "max_group"),
    *("groups", "unfold", "protect", "merge"),
)
MERGES = {
    "trained": "through the adapter if there is one, or by the cache fold's forecast",
    "untrained": "as a weighted mean of its tokens",
    "drop": "no merging: as much is saved by leaving out the least surprising or needed tokens",
}
# As Qwen3's model card advises: greedy thinking loops, and it needs all the room there is.
_WHEN_THINKING = {
    "decoder": "sample",
    "temperature": 0.6,
    "top_p": 0.95,
    "max_new_tokens": limits.NEW_TOKENS,
}
_LARGEST_GROUP = 16
_MOST_COMPRESSION = max(spec.most_compression for spec in FOLDS.values())


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _filled(texts: tuple[str, ...]) -> tuple[str, ...]:
    check_text("".join(texts), "list of texts to protect or expected")
    return tuple(text for text in texts if text.strip())


Whole, Listed = BeforeValidator(_whole), BeforeValidator(_listed)
Name = Annotated[str, Field(pattern=f"^{NAME.pattern}$")]  # not a list: users add their own
Text = Annotated[str, Field(max_length=limits.PROMPT_CHARACTERS)]
Texts = Annotated[
    tuple[Text, ...], Field(max_length=limits.LISTED_TEXTS), Listed, AfterValidator(_filled)
]
Size = Annotated[int, Field(ge=1, le=_LARGEST_GROUP), Whole]
Sizes = Annotated[tuple[Size, ...], Field(min_length=1, max_length=limits.PROMPT_TOKENS), Listed]
Place = Annotated[int, Field(ge=0, le=limits.PROMPT_TOKENS), Whole]
# A layer, a head, a start and a stop.
Stretch = Annotated[tuple[Place, ...], Field(min_length=4, max_length=4), Listed]
Stretches = Annotated[tuple[Stretch, ...], Field(min_length=1, max_length=limits.STRETCHES), Listed]


def _number(default: float, description: str, low: float, high: float) -> Any:
    return Field(default=default, description=description, ge=low, le=high)


class Settings(BaseModel, frozen=True, strict=True):
    fold: str = Field(
        default=DEFAULT_FOLD,
        description="where tokens are merged",
        json_schema_extra={"enum": [*FOLDS]},
    )
    rule: Name = Field(default="learned", description="how tokens are grouped")
    compression: float = _number(1.25, "tokens per group to aim for", 1, _MOST_COMPRESSION)
    threshold: float = _number(0.1, "attention above this is a relation", 0, 1)
    max_group: int = _number(4, "most tokens in one group", 1, _LARGEST_GROUP)
    groups: Sizes | None = Field(
        default=None, description="hand-made groups: their sizes, in order"
    )
    unfold: Stretches | None = Field(
        default=None, description="stretches that a head of the cache leaves as they are"
    )
    decoder: Name = Field(default="greedy", description="how each next token is chosen")
    candidates: int = _number(3, "tokens an entropy decoder tries", 1, MOST_CANDIDATES)
    temperature: float = _number(0.7, "randomness of sampling; 0 is greedy", 0, 5)
    top_k: int = _number(20, "sample among this many tokens; 0 for all", 0, 1000)
    top_p: float = _number(0.8, "sample within this much probability", 0.01, 1)
    repetition_penalty: float = _number(1.0, "above 1 discourages repeats", 0.5, 3)
    max_new_tokens: int = _number(128, "longest answer", 1, limits.NEW_TOKENS)
    seed: int = _number(0, "seeds sampling and the random rule", 0, 2**32 - 1)
    system: Text = Field(default="", description="a system message in place of the model's own")
    document: Text = Field(default="", description="a text that stands before the first question")
    raw: bool = Field(default=False, description="skip the chat template")
    thinking: bool = Field(default=False, description="let a Qwen3 model think first")
    merge: Literal["trained", "untrained", "drop"] = Field(
        default="trained", description="how a group becomes one position"
    )
    protect: Annotated[Texts, AfterValidator(lambda texts: texts or None)] | None = Field(
        default=None, description="text that no rule may merge"
    )
    expected: Text | Annotated[Texts, AfterValidator(lambda texts: texts or "")] = Field(
        default="", description="the right answer, to mark both answers against"
    )

    @classmethod
    def parse(
        cls, given: object, any_method: bool = False, thinks: bool | None = None
    ) -> "Settings":
        """Checks untrusted settings. One that is absent or null takes its default.

        With `any_method`, the rule and the decoder need not be registered here. `thinks` is
        whether the model really will think, where that is known.
        """
        given = {} if given is None else given
        if not isinstance(given, dict):
            raise Refusal(f"Settings must be an object, not {quote(given)}.")
        for name in given:
            if name not in FIELDS:
                raise Refusal(f"Unknown setting {quote(name)}. Known: {', '.join(FIELDS)}.")

        values = {name: _whole(value) for name, value in given.items() if value is not None}
        if isinstance(values.get("protect"), str):
            values["protect"] = [values["protect"]]
        if thinks is None:
            thinks = values.get("thinking") is True
        if thinks:
            values = _WHEN_THINKING | values
        values.setdefault("compression", spec_of(values).usual_compression)
        try:
            settings = cls.model_validate(values)
        except ValidationError as error:
            raise _refusal(str(error.errors()[0]["loc"][0]), given) from None

        for name in ("fold",) if any_method else ("fold", "rule", "decoder"):
            if getattr(settings, name) not in choices_of(name):
                raise _refusal(name, given)
        if settings.compression > settings.spec.most_compression:
            raise _refusal("compression", given)
        settings._check_fold(any_method)
        if settings.raw and settings.system:
            raise Refusal("A raw prompt has no system message: drop system or raw.")
        return settings

    @classmethod
    def check_alone(cls, name: str, value: object) -> None:
        """Checks one setting while the others are not known yet. It must suit one of the folds."""
        for fold in FOLDS:
            with suppress(Refusal):
                cls.parse({"fold": fold, name: value})
                return
        cls.parse({name: value})

    @property
    def spec(self) -> FoldSpec:
        return FOLDS[self.fold]

    def _check_fold(self, any_method: bool) -> None:
        """Refuses what only another fold has a use for."""
        for misfit in self._misfits(self.spec, any_method):
            others = [name for name in FOLDS if misfit not in self._misfits(FOLDS[name], False)]
            raise Refusal(
                f"{misfit} has no meaning when fold is {self.fold}. "
                f"Leave it out, or set fold to {' or '.join(others)}."
            )

    def _misfits(self, spec: FoldSpec, any_method: bool) -> Iterator[str]:
        may_be_missing = any_method and not is_built_in("rule", self.rule)
        if self.rule not in spec.rules and not may_be_missing:
            yield f"rule {self.rule}"
        if self.merge not in spec.merges:
            yield f"merge {self.merge}"
        for name in spec.unused_settings:
            if getattr(self, name) != FIELDS[name]["default"]:
                yield name

    @property
    def references(self) -> tuple[str, ...]:
        """The right answers, of which an answer must give one."""
        return _filled((self.expected,) if isinstance(self.expected, str) else self.expected)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


# Each setting's JSON Schema: its type, default, description and range.
FIELDS: dict[str, dict[str, Any]] = Settings.model_json_schema()["properties"]


def choices_of(name: str) -> dict[str, str]:
    """Says what each named value of a setting does. A setting without any gives nothing."""
    if name == "fold":
        return {fold: spec.help for fold, spec in FOLDS.items()}
    if name == "rule":
        helps: dict[str, str] = {}
        for spec in FOLDS.values():
            for rule, method in spec.rules.items():
                helps.setdefault(rule, method.help)
        return helps
    if name == "decoder":
        return {decoder: method.help for decoder, method in DECODERS.items()}
    return MERGES if name == "merge" else {}


def _refusal(name: str, given: dict[str, object]) -> Refusal:
    field = FIELDS[name]
    texts = f"{limits.PROMPT_CHARACTERS:,} characters of valid Unicode"
    if choices := choices_of(name):
        wanted = f"one of {', '.join(choices)}"
    elif name == "compression":
        wanted = f"a number from 1 to {FOLDS[DEFAULT_FOLD].most_compression}"
        for fold, spec in FOLDS.items():
            if fold != DEFAULT_FOLD:
                wanted += f", or to {spec.most_compression} when fold is {fold}"
    elif name == "unfold":
        wanted = f"a list of up to {limits.STRETCHES:,} stretches, each [layer, head, start, stop]"
    elif "minimum" in field:
        kind = "a whole number" if field["type"] == "integer" else "a number"
        wanted = f"{kind} from {field['minimum']:,} to {field['maximum']:,}"
    elif name == "groups":
        wanted = f"a list of sizes from 1 to {_LARGEST_GROUP}, such as [1, 2, 1]"
    elif name in ("protect", "expected"):
        wanted = f"a text, or a list of {limits.LISTED_TEXTS} texts at most, in up to {texts}"
    else:
        wanted = "true or false" if field["type"] == "boolean" else f"text, in up to {texts}"
    return Refusal(f"{name} must be {wanted}, not {quote(given[name])}.")


def check_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise Refusal(f"The {what} must be text, not {quote(text)}.")
    if len(text) > limits.PROMPT_CHARACTERS:
        raise Refusal(
            f"The {what} has {len(text):,} characters; the limits are "
            f"{limits.PROMPT_CHARACTERS:,} characters and {limits.PROMPT_TOKENS:,} tokens."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise Refusal(
            f"The {what} is not valid Unicode: character {error.start + 1} is broken."
        ) from None
    return text


def check_number(name: str, value: Any, low: float, high: float, whole: bool) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not low <= value <= high or (whole and value != int(value)):
        kind = "a whole number" if whole else "a number"
        raise Refusal(f"{name} must be {kind} from {low:,} to {high:,}, not {quote(value)}.")
    return int(value) if whole else float(value)
