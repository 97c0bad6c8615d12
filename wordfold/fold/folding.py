"""A prompt and its settings -> tokens -> groups, of the input or of the cache."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
from torch import Tensor

from wordfold.engine.job import Routine
from wordfold.fold.cache import summary
from wordfold.fold.cache.groups import CacheFold, choose
from wordfold.fold.cache.reading import Reading
from wordfold.fold.cache.source import ForecasterSource
from wordfold.fold.input import checkpoint, grouping, relations
from wordfold.fold.input.adapter import Adapter
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.fold.input.evidence import Evidence
from wordfold.fold.input.groups import Group, Protected, find_protected
from wordfold.fold.input.merge import Layout, MergedInput, last_tokens_only, merged_input
from wordfold.fold.input.store import StoredAdapter
from wordfold.model.loading import Model
from wordfold.model.network import Input, Memory
from wordfold.schema import limits
from wordfold.schema import result as stored
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.result import RESULT_FORMAT, Compression, GroupsResult, Merge, ModelFacts
from wordfold.schema.settings import Settings
from wordfold.text.chat import begins_thinking
from wordfold.text.tokenizer import Prompt

_MOST_RELATIONS = 50_000


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    settings: Settings
    thinks: bool = False  # by the switch, or because the template leaves it no choice

    @property
    def is_masked(self) -> bool:
        return self.settings.rule != "relations"  # the original rule also looks ahead

    @property
    def needs_surprisals(self) -> bool:
        settings = self.settings
        return settings.fold == "input" and settings.merge == "drop" and not settings.groups

    @property
    def needs_forecaster(self) -> bool:
        settings = self.settings
        folds = settings.fold == "cache" and settings.compression > 1
        return folds and settings.rule in ("learned", "random")

    @property
    def protected(self) -> Protected:
        """Among the tokens that the fold covers."""
        tokens, user = self.prompt.tokens, self.prompt.user
        covered = tokens if self.settings.fold == "cache" else tokens[user.start : user.stop]
        return find_protected([token.text for token in covered], self.settings.protect)


@dataclass(frozen=True)
class Folding:
    """A model with what folds for it: an adapter or a checkpoint, if any, and a forecaster."""

    model: Model
    adapter: StoredAdapter | None = None
    checkpoint: Checkpoint | None = None
    forecaster: ForecasterSource | None = None

    def describe(self, asked: str = "trained") -> ModelFacts:
        """`asked` is the setting `merge`."""
        network = self.model.network
        merge = cast(Merge, "untrained" if asked == "trained" and not self.adapter else asked)
        facts: ModelFacts = {
            "name": self.model.name,
            "merge": "checkpoint" if self.checkpoint else merge,
            "parameters": self.model.parameters,
            "revision": self.model.revision,
            "adapter": self.adapter.digest if self.adapter else None,
            "layers": network.arch.layers,
            "heads": network.arch.heads,
            "kv_heads": network.arch.kv_heads,
            "head_dim": network.arch.head_dim,
            "device": network.device,
            "precision": network.kernel.name,
        }
        if network.arch.memory:
            facts["memory"] = network.memory is not None
        return facts

    def tokenize(self, prompt: object, settings: object) -> Request:
        """Check everything that can be checked without running the model."""
        conversation, checked = Conversation.parse(prompt), Settings.parse(settings)
        template, thinks = None, False
        if self.checkpoint:
            if conversation.history:
                raise Refusal("A checkpoint takes one prompt, without earlier turns.")
            given = settings if isinstance(settings, dict) else {}
            checked, template = Settings.parse(checkpoint.fix_settings(given)), checkpoint.TEMPLATE
        encoded = self.model.tokenizer.encode(conversation, checked, template)
        if not self.checkpoint:
            is_switched_on = checked.thinking and self.model.tokenizer.can_think and not checked.raw
            thinks = is_switched_on or begins_thinking(encoded.generation_prompt)
            checked = Settings.parse(settings, thinks=thinks)
        self._check_embedded(encoded)
        typed, total = len(encoded.user), len(encoded.tokens)
        limit = min(limits.PROMPT_TOKENS, self.model.network.arch.positions - 1)
        if total > limit:
            besides = "memory" if self.model.network.memory else "template"
            in_all = f" ({total:,} with the {besides})" if total > typed else ""
            raise Refusal(
                f"The prompt has {typed:,} tokens{in_all}; "
                f"the limit is {limit:,}. Nothing was cut: shorten it and try again."
            )
        self._check_stretches(checked, total)
        return Request(encoded, checked, thinks)

    def fold_input(
        self, request: Request, surprisals: list[float]
    ) -> Routine[tuple[list[Group], GroupsResult]]:
        """Dropping needs the tokens' `surprisals`. An empty list is filled, to be kept."""
        prompt, settings = request.prompt, request.settings
        if request.needs_surprisals and not surprisals:
            surprisals[:] = yield from grouping.read_surprisals(self.model.network, prompt.ids)
        attention = yield from self.first_attention(request)
        # A checkpoint was trained on groups of the whole text, template too, of any size.
        span = range(len(prompt.tokens)) if self.checkpoint else prompt.user
        own = slice(span.start, span.stop)
        evidence = Evidence(self.model, self._module, prompt, own, attention)
        decision, groups = grouping.choose_groups(
            evidence, settings, surprisals, bool(self.checkpoint)
        )
        compression = grouping.compression_of(groups, prompt.user)
        notes = grouping.notes_on(prompt, settings, decision, compression["ratio"])
        described = [_as_json(group, prompt) for group in groups]
        result = self._result(request, attention, described, decision.credit, compression, notes)
        if choice := grouping.choice_of(decision, span, len(prompt.tokens)):
            result["choice"] = choice
        return groups, result

    def prepare(self, request: Request) -> Routine[None]:
        """The first request to fold a model's cache may have to wait for its forecaster."""
        if request.needs_forecaster:
            assert self.forecaster
            yield from self.forecaster.fit_if_missing()

    def news(self, request: Request) -> str:
        return self.forecaster.news if self.forecaster and request.needs_forecaster else ""

    def fold_cache(self, request: Request, reading: Reading) -> CacheFold:
        forecaster = self.forecaster.found if self.forecaster and request.needs_forecaster else None
        return choose(reading, forecaster, request.settings, request.protected.places)

    def describe_cache(self, request: Request, fold: CacheFold) -> Routine[GroupsResult]:
        attention = yield from self.first_attention(request)
        settings = request.settings
        cache = summary.heads(fold, self.model.network.arch.kv_heads, request.prompt)
        groups = summary.groups_shown(cache, request.prompt)
        compression = summary.compression(fold)
        notes = summary.notes_on(settings, compression["ratio"], bool(request.protected.places))
        result = self._result(
            request, attention, groups, summary.credit(settings), compression, notes
        )
        if fold.scores is not None:
            result["choice"] = summary.choice(fold, settings)
        return {**result, "cache": cache}

    def first_attention(self, request: Request) -> Routine[Tensor]:
        network = self.model.network
        states = network.with_positions(network.tokens(request.prompt.ids))
        return relations.mean_attention(self.model.first_layer, states, request.is_masked)

    def grouped_input(self, ids: list[int], groups: list[Group], how: str = "trained") -> Input:
        if self.checkpoint:
            return self.checkpoint.input(self.model, ids, groups)
        return self.merge(Layout.of(np.array(ids), grouping.joined_tokens(groups), [len(ids)]), how)

    def merge(self, layout: Layout, how: str = "trained") -> MergedInput:
        """`how` is the setting `merge`."""
        network = self.model.network
        if how == "drop":
            return last_tokens_only(network.embed, layout, network.device)
        adapter = self._module if how == "trained" else None
        return merged_input(network.embed, layout, adapter, network.device)

    @property
    def has_scorer(self) -> bool:
        return self.adapter is not None and self.adapter.module.has_scorer

    @property
    def _module(self) -> Adapter | None:
        return self.adapter.module if self.adapter else None

    def _result(
        self,
        request: Request,
        attention: Tensor,
        groups: list[stored.Group],
        credit: str,
        compression: Compression,
        own_notes: Iterable[str],
    ) -> GroupsResult:
        prompt, settings = request.prompt, request.settings
        listed = relations.list_relations(attention, settings.threshold, _MOST_RELATIONS)
        notes = [*prompt.notes, *_memory_notes(self.model.network.memory), *own_notes]
        notes += _missing_notes(request.protected.missing)
        if len(listed) == _MOST_RELATIONS:
            notes.append(f"Only the strongest {_MOST_RELATIONS:,} relations are listed.")
        model = self.describe(settings.merge)
        if settings.fold == "cache":
            model["merge"] = "drop" if settings.evicts else "cache"
        result: GroupsResult = {
            "format": RESULT_FORMAT,
            "prompt": prompt.conversation.prompt,
            "messages": prompt.conversation.messages(),
            "settings": settings.as_json(),
            "model": model,
            "notes": notes,
            "tokens": [{"id": t.id, "text": t.text, "role": t.role} for t in prompt.tokens],
            "groups": groups,
            "chosen_by": credit,
            "relations": listed,
            "attention": relations.heatmap(attention, request.is_masked),
            "compression": compression,
        }
        if not prompt.conversation.history:
            del result["messages"]
        if (read := "".join(prompt.tokens[i].text for i in prompt.user)) != result["prompt"]:
            result["prompt_as_read"] = read
        return result

    def _check_embedded(self, prompt: Prompt) -> None:
        for token in prompt.tokens:
            if token.role != "memory" and token.id >= self.model.network.arch.vocabulary:
                raise Refusal(
                    f"The model has no embedding for its tokenizer's token {quote(token.text)}. "
                    "After add_tokens, call resize_token_embeddings and save the model again."
                )

    def _check_stretches(self, settings: Settings, tokens: int) -> None:
        arch = self.model.network.arch
        for layer, head, start, stop in settings.unfold or ():
            if layer >= arch.layers or head >= arch.kv_heads or not start < stop <= tokens:
                raise Refusal(
                    f"unfold names {[layer, head, start, stop]}, but there are {arch.layers} "
                    f"layers of {arch.kv_heads} key-value heads, and {tokens:,} tokens. A mend "
                    "fits only the prompt and the model that it was made with."
                )


def _as_json(group: Group, prompt: Prompt) -> stored.Group:
    text = "".join(prompt.tokens[i].text for i in group.tokens)
    fields: stored.Group = {"tokens": list(group.tokens), "text": text, "reason": group.reason}
    if group.joined:
        fields["joined"] = list(group.joined)
    return fields


def _memory_notes(memory: Memory | None) -> Iterator[str]:
    if not memory:
        return
    yield (
        "Before the prompt the model reads its memory: persistent vectors, the same for every "
        "prompt, then one retrieved for this prompt. Both answers share them, and the input "
        "fold never merges them."
    )
    if not memory.is_constant:
        yield (
            "This memory's rows differ. Wordfold retrieves once, from the prompt; the original "
            "model retrieves again at each step, so its answer may differ from these."
        )


def _missing_notes(missing: list[str]) -> Iterator[str]:
    if missing:
        listed = ", ".join(map(quote, missing))
        yield f"Not in the prompt as whole words, so there is nothing to keep unmerged: {listed}."
