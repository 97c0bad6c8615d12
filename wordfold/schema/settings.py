"""A request's settings, defined once: the flags, the page's controls and the schema follow."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from wordfold.schema import limits
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.registry import DECODERS, EVICTING_RULES, NAME, RULES

MOST_CANDIDATES = 10
GROUPING = (
    *("fold", "rule", "compression", "threshold", "max_group"),
    *("groups", "unfold", "protect", "merge"),
)
FOLDS = {
    "input": "merges tokens before the model reads them, which saves reading time and memory",
    "cache": "each head merges what it has read, which saves more memory, and no reading time",
}
CACHE_RULES = ("learned", "random", *EVICTING_RULES, "none")
# The cache fold, and its controls: each a rule and a merge.
CACHE_METHODS = [
    ("learned", "trained"),
    ("random", "trained"),
    ("learned", "drop"),
    *((rule, "drop") for rule in EVICTING_RULES),
]
MOST_COMPRESSION = {"input": 4, "cache": 16}
_USUAL_FOR_THE_CACHE = {"compression": 4}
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
    fold: Literal["input", "cache"] = Field(default="input", description="where tokens are merged")
    rule: Name = Field(default="learned", description="how tokens are grouped")
    compression: float = _number(1.25, "tokens per group to aim for", 1, MOST_COMPRESSION["cache"])
    threshold: float = _number(0.1, "attention above this is a relation", 0, 1)
    max_group: int = _number(4, "most tokens in one group", 1, _LARGEST_GROUP)
    groups: Sizes | None = Field(
        default=None, description="hand-made groups: their sizes, in order"
    )
    unfold: Stretches | None = Field(
        default=None, description="stretches that the cache fold leaves as they are in a head"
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
        """Check untrusted settings. One that is absent or null takes its default.

        With `any_method`, the rule and the decoder need not be registered here. `thinks` is
        whether the model really will think, where that is known.
        """
        if not isinstance(given := {} if given is None else given, dict):
            raise Refusal(f"Settings must be an object, not {quote(given)}.")
        for name in given:
            if name not in FIELDS:
                raise Refusal(f"Unknown setting {quote(name)}. Known: {', '.join(FIELDS)}.")
        values = {name: _whole(value) for name, value in given.items() if value is not None}
        if isinstance(values.get("protect"), str):
            values["protect"] = [values["protect"]]
        if values.get("thinking") is True if thinks is None else thinks:
            values = _WHEN_THINKING | values
        if values.get("fold") == "cache":
            values = _USUAL_FOR_THE_CACHE | values
        try:
            settings = cls.model_validate(values)
        except ValidationError as error:
            raise _refusal(str(error.errors()[0]["loc"][0]), given) from None
        for name in () if any_method else ("rule", "decoder"):
            if getattr(settings, name) not in choices_of(name):
                raise _refusal(name, given)
        if settings.compression > MOST_COMPRESSION[settings.fold]:
            raise _refusal("compression", given)
        settings._check_fold()
        if settings.raw and settings.system:
            raise Refusal("A raw prompt has no system message: drop system or raw.")
        return settings

    @classmethod
    def check_alone(cls, name: str, value: object) -> None:
        """Where the other settings are not known yet, it must suit one of the folds."""
        try:
            cls.parse({"fold": "cache", name: value})
        except Refusal:
            cls.parse({name: value})

    def _check_fold(self) -> None:
        """Each fold refuses what only the other has a use for."""
        if self.fold == "cache":
            misfits = {
                f"rule {self.rule}": self.rule not in CACHE_RULES,
                "merge untrained": self.merge == "untrained",
                "max_group": self.max_group != FIELDS["max_group"]["default"],
                "groups": self.groups is not None,
            }
        else:
            misfits = {
                f"rule {self.rule}": self.rule in EVICTING_RULES,
                "unfold": self.unfold is not None,
            }
        if misfit := next(filter(misfits.get, misfits), None):
            other = "input" if self.fold == "cache" else "cache"
            raise Refusal(
                f"{misfit} has no meaning when fold is {self.fold}. "
                f"Leave it out, or set fold to {other}."
            )

    @property
    def evicts(self) -> bool:
        """Whether a group is read as its last token alone."""
        return self.merge == "drop" or self.rule in EVICTING_RULES

    @property
    def references(self) -> tuple[str, ...]:
        """The right answers, of which an answer must give one."""
        return _filled((self.expected,) if isinstance(self.expected, str) else self.expected)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


# Each setting's JSON Schema: its type, default, description and range.
FIELDS: dict[str, dict[str, Any]] = Settings.model_json_schema()["properties"]


def choices_of(name: str) -> dict[str, str]:
    """What each of a setting's named values does. Empty if it has none."""
    if name == "rule":
        return {rule: RULES[rule].help for rule in RULES} | EVICTING_RULES
    if name == "decoder":
        return {decoder: DECODERS[decoder].help for decoder in DECODERS}
    return {"fold": FOLDS, "merge": MERGES}.get(name, {})


def _refusal(name: str, given: dict[str, object]) -> Refusal:
    field = FIELDS[name]
    texts = f"{limits.PROMPT_CHARACTERS:,} characters of valid Unicode"
    if choices := choices_of(name):
        wanted = f"one of {', '.join(choices)}"
    elif name == "compression":
        wanted = "a number from 1 to {input}, or to {cache} when fold is cache"
        wanted = wanted.format(**MOST_COMPRESSION)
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
