"""The cache fold: the model reads the whole prompt, and each head then merges its own cache."""

from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any, Self

import torch

from wordfold.compare.explain.unfolding import Unfolder
from wordfold.compare.fold import Cost, Fold, Prefills, Rerun, Variant
from wordfold.compare.prefill import Prefilled, prefill_after
from wordfold.compare.reuse import Reuse
from wordfold.compare.timer import Timer
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine
from wordfold.fold.cache import summary
from wordfold.fold.cache.groups import BIAS_BYTES, HeadGroups
from wordfold.fold.cache.heads import choose_groups, needs_forecaster
from wordfold.fold.cache.prompt_cache import WINDOW
from wordfold.fold.cache.rules import VOTING_WINDOW
from wordfold.fold.cache.source import ForecasterSource
from wordfold.fold.folding import Folding, Request
from wordfold.fold.input.groups import Protected, find_protected
from wordfold.schema.registry import CACHE_RULES
from wordfold.schema.result import ComparisonResult, GroupsResult

# The default, and the controls that every sweep draws beside it.
_SWEPT = [
    Variant("learned", "trained"),
    Variant("random", "trained"),
    Variant("learned", "drop"),
    Variant("snapkv", "drop"),
    Variant("ada-snapkv", "drop"),
]


class CacheFold(Fold):
    def __init__(
        self, folding: Folding, reuse: Reuse, request: Request, holds_prompt: bool = False
    ) -> None:
        """With `holds_prompt`, the prefilled prompt lasts as long as this does, for `explain`."""
        super().__init__(folding, reuse, request)
        self._holds_prompt = holds_prompt
        self._held: Prefilled | None = None

    @classmethod
    def swept(cls, folding: Folding, rule: str) -> list[Variant]:
        return [each for each in cls.evaluated(folding) if each in _SWEPT or each.rule == rule]

    @classmethod
    def evaluated(cls, folding: Folding) -> list[Variant]:
        variants = list(_SWEPT)
        for rule, method in CACHE_RULES.items():
            variant = Variant(rule, "trained" if method.says_it_uses("merge") else "drop")
            if rule != "none" and variant not in variants:
                variants.append(variant)
        return variants

    @classmethod
    def identity(cls, folding: Folding, rule: str) -> list[object]:
        if rule in CACHE_RULES and not CACHE_RULES[rule].says_it_uses("forecaster"):
            return [VOTING_WINDOW]
        return [folding.forecaster.identity] if folding.forecaster else []

    @property
    def heads_per_layer(self) -> int:
        return self.network.arch.kv_heads

    @property
    def must_calibrate(self) -> bool:
        return self._source is not None and not self._source.found

    @property
    def news(self) -> str:
        return self._source.news if self._source else ""

    def prepare(self) -> Routine[None]:
        if self._source:
            import_module("wordfold.kernels.compiled.ward")  # now, so that no fold is timed with it
            yield from self._source.fit_if_missing()

    def grouping_cost(self) -> Cost:
        return Cost(self.bytes_of(len(self.ids)), len(self.ids))

    def comparison_cost(self) -> Cost:
        return Cost(self.bytes_of(self.capacity) + 2 * self._most_folded_bytes(), len(self.ids))

    def groups(self) -> Routine[GroupsResult]:
        whole = yield from self.read(capacity=len(self.ids))
        return (yield from self._describe(self.choose(whole)))

    def prefill(self, timer: Timer) -> Routine[Prefills]:
        """Reads the prompt once, so both answers draw their first token from the same logits."""
        was_kept = self._kept() is not None
        if was_kept:
            timer.note_reused("standard_prefill_s", "grouped_prefill_s")
        whole = yield from self.read(self.capacity)

        grouped = None
        with timer.folding():
            groups = self.choose(whole)
            if groups.saves:
                grouped = whole._replace(cache=groups.as_cache(self.network, self.capacity))
        self.described = yield from self._describe(groups)

        if grouped and (earlier := self.reuse.standard_answer(self.request)):
            return Prefills(replace(earlier, prefill_s=whole.output.seconds), grouped, whole.shared)
        if was_kept:  # another request may be writing its own answer in that cache
            whole = whole._replace(cache=whole.cache.fork(self.capacity, len(self.ids)))
        return Prefills(whole, grouped, whole.shared)

    def read(self, capacity: int) -> Routine[Prefilled]:
        """Prefills the whole prompt, unless it is kept from an earlier request."""
        whole = self._kept()
        if whole is None:
            self.reuse.forget_prompt(self.request)
            whole = yield from self._read_anew(capacity)
            self.reuse.keep_prompt(self.request, whole)
        if self._holds_prompt:
            self._held = whole
        return whole

    def choose(self, whole: Prefilled) -> HeadGroups:
        forecaster = self._source.found if self._source else None
        return choose_groups(whole.prompt_cache, forecaster, self.settings, self._protected.places)

    def with_settings(self, changes: dict[str, Any]) -> Self:
        other = super().with_settings(changes)
        if other.ids == self.ids:
            other._held = self._held
        return other

    def for_explaining(self) -> Self:
        return type(self)(self.folding, self.reuse, self.request, holds_prompt=True)

    def explaining_bytes(self) -> int:
        return 3 * self.bytes_of(self.capacity)  # a mend may unfold everything

    def explain(
        self, result: ComparisonResult, standard: Answer, rerun: Rerun
    ) -> Routine[ComparisonResult]:
        whole = yield from self.read(self.capacity)
        unfolder = Unfolder(self, whole, self.choose(whole), standard)
        return {**result, "explanation": (yield from unfolder.explain(result, rerun))}

    @property
    def _source(self) -> ForecasterSource | None:
        """Where the forecaster comes from, if this request needs one."""
        return self.folding.forecaster if needs_forecaster(self.settings) else None

    @cached_property
    def _protected(self) -> Protected:
        texts = [token.text for token in self.request.prompt.tokens]
        return find_protected(texts, self.settings.protect)

    def _kept(self) -> Prefilled | None:
        return self._held or self.reuse.prompt(self.request)

    def _read_anew(self, capacity: int) -> Routine[Prefilled]:
        """Prefills. If there is room it keeps all queries, so that no heatmap must read again."""
        prefix = yield from self.prefix()
        given = self.network.tokens(self.ids)
        arch = self.network.arch
        query_bytes = len(given) * arch.layers * arch.heads * arch.head_dim * torch.float32.itemsize
        knows_prefix = prefix.queries is not None or not prefix.cache.length
        if not (knows_prefix and self.reuse.has_room_for_queries(query_bytes)):
            return (yield from prefill_after(prefix.cache, given, capacity, window=WINDOW))

        window = max(WINDOW, len(given) - prefix.cache.length)
        whole = yield from prefill_after(prefix.cache, given, capacity, window=window)
        queries = whole.output.queries
        assert queries is not None
        earlier = [] if prefix.queries is None else [prefix.queries[:, : whole.shared]]
        self.reuse.keep_queries(self.request, [*earlier, queries])
        return whole._replace(output=replace(whole.output, queries=queries[:, -WINDOW:].clone()))

    def _describe(self, groups: HeadGroups) -> Routine[GroupsResult]:
        prompt = self.request.prompt
        attention = yield from self.folding.first_attention(self.request)
        cache = summary.heads(groups, prompt)
        compression = summary.compression(groups)
        result = self.folding.describe_groups(
            self.request,
            attention,
            groups=summary.groups_shown(cache, prompt),
            credit=groups.credit,
            compression=compression,
            notes=summary.notes_on(self.settings, groups.ratio, bool(self._protected.places)),
            protected=self._protected,
        )
        result["model"]["merge"] = "drop" if groups.evicts else "cache"
        if groups.scores is not None:
            result["choice"] = summary.choice(groups)
        result["cache"] = cache
        return result

    def _most_folded_bytes(self) -> int:
        """Returns the most that a folded cache can come to hold, with its answer."""
        tokens = len(self.ids)
        heads = self.network.arch.layers * self.network.arch.kv_heads
        unfolded = sum(stop - start + 1 for *_, start, stop in self.settings.unfold or ()) / heads
        on_top = unfolded + 2 * len(self._protected.places)
        slots = min(tokens, max(tokens / self.settings.compression, 2) + on_top)
        bytes_per_slot = self.bytes_of(1) + heads * BIAS_BYTES
        return int((slots + self.settings.max_new_tokens) * bytes_per_slot)


FOLD = CacheFold
