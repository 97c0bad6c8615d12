"""What the cache fold and the document fold share: each head merges the tokens that it has read.

They are one method, and differ in how many of the prompt's tokens they cover.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import ClassVar, Self

import torch
from torch import Tensor

from wordfold.compare.explain.unfolding import Unfolder
from wordfold.compare.fold import Cost, Fold, KeptAttention, Rerun, Variant
from wordfold.compare.kept_document import KeptDocument
from wordfold.compare.prefill import Prefilled, Prefix, prefill_after
from wordfold.compare.reuse import KeptPrompt, Reuse
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine
from wordfold.fold.cache import summary
from wordfold.fold.cache.groups import BIAS_BYTES, HeadGroups
from wordfold.fold.cache.heads import choose_groups, needs_forecaster
from wordfold.fold.cache.prompt_cache import WINDOW
from wordfold.fold.cache.repetition import Repetition
from wordfold.fold.cache.rules import VOTING_WINDOW
from wordfold.fold.cache.source import ForecasterSource
from wordfold.fold.folding import Folding, Request
from wordfold.fold.input.groups import Protected, find_protected
from wordfold.model.cache import KVCache
from wordfold.schema.errors import Refusal
from wordfold.schema.registry import CACHE_RULES
from wordfold.schema.result import ComparisonResult, GroupsResult


class FoldOfHeads(Fold):
    name: ClassVar[str]  # in the settings
    always_swept: ClassVar[tuple[Variant, ...]]  # the default, and the controls beside it

    def __init__(self, folding: Folding, reuse: Reuse, request: Request) -> None:
        super().__init__(folding, reuse, request)
        self._holds_prompt = False  # if so, what was read lasts as long as this does, for `explain`
        self._check_request()

    @property
    @abstractmethod
    def covered(self) -> int:
        """The number of the prompt's first tokens that are folded."""

    @abstractmethod
    def read(self) -> Routine[Prefilled]:
        """Prefills the covered tokens, unless they are kept from an earlier request."""

    @classmethod
    def swept(cls, folding: Folding, rule: str) -> list[Variant]:
        variants = cls.evaluated(folding)
        return [each for each in variants if each in cls.always_swept or each.rule == rule]

    @classmethod
    def evaluated(cls, folding: Folding) -> list[Variant]:
        variants = list(cls.always_swept)
        for rule, method in CACHE_RULES.items():
            variant = Variant(rule, "trained" if method.says_it_uses("merge") else "drop")
            if rule != "none" and variant not in variants:
                variants.append(variant)
        return variants

    @classmethod
    def identity(cls, folding: Folding, rule: str) -> list[object]:
        if rule in CACHE_RULES and not CACHE_RULES[rule].says_it_uses("forecaster"):
            return [VOTING_WINDOW]
        return [folding.forecaster.identity(cls.name)] if folding.forecaster else []

    @property
    def heads_per_layer(self) -> int:
        return self.network.arch.kv_heads

    @property
    def must_calibrate(self) -> bool:
        return self._source is not None and not self._source.found(self.name)

    @property
    def news(self) -> str:
        return self._source.news if self._source else ""

    def prepare(self) -> Routine[None]:
        if self._source:
            import_module("wordfold.kernels.compiled.ward")  # now, so that no fold is timed with it
            yield from self._source.fit_if_missing(self.name)

    def choose(self, whole: Prefilled) -> Routine[HeadGroups]:
        """Runs the request's rule on the covered tokens, after any second pass that it needs."""
        shown = whole.prompt_cache
        if self._repetition:
            repetition = yield from self._repeat(self._repetition, whole)
            shown = replace(shown, repetition=repetition)
        forecaster = self._source.found(self.name) if self._source else None
        return choose_groups(shown, forecaster, self.settings, self._protected.places)

    def kept_attention(self) -> KeptAttention | None:
        if of_the_prompt := super().kept_attention():
            return of_the_prompt
        document = self.reuse.document(self._document_ids)
        queries = self.reuse.queries(self._document_ids)
        return KeptAttention(document.whole, queries) if document and queries else None

    def for_explaining(self) -> Self:
        holding = self.with_settings({})
        holding._holds_prompt = True
        return holding

    def explaining_bytes(self) -> int:
        return 3 * self.bytes_of(self.capacity)  # a mend may unfold everything

    def explain(
        self, result: ComparisonResult, standard: Answer, rerun: Rerun
    ) -> Routine[ComparisonResult]:
        whole = yield from self.read()
        groups = yield from self.choose(whole)
        unfolder = Unfolder(self, whole, groups, standard)
        return {**result, "explanation": (yield from unfolder.explain(result, rerun))}

    @cached_property
    def _document_ids(self) -> list[int]:
        """All that stands before the last question, if it can be read without that question."""
        return self.folding.ids_before_question(self.request) if self._can_reuse_a_start else []

    @property
    def _can_reuse_a_start(self) -> bool:
        """A memory that retrieves by the whole prompt changes even the first tokens' cache."""
        return self.network.memory is None or self.network.memory.is_constant

    @property
    def _unread(self) -> int:
        """The number of covered tokens that no kept prompt or document begins with."""
        _, kept = self._nearest(self.ids[: self.covered])
        return self.covered - kept

    def _nearest(self, ids: list[int]) -> tuple[KeptPrompt | None, int]:
        return self.reuse.nearest(ids) if self._can_reuse_a_start else (None, 0)

    def _read_document(
        self, held: KeptDocument | None = None
    ) -> Routine[tuple[KeptDocument, bool]]:
        """Returns the document as it was read, and whether another request had read it."""
        ids = self._document_ids
        with (yield from self.reuse.turn_at("reading", ids)):
            document = held or self.reuse.document(ids)
            was_kept = document is not None
            if document is None:
                prefix = yield from self._longest_prefix(ids)
                whole, queries = yield from self._read_after(prefix, len(ids), len(ids))
                document = KeptDocument(ids, whole)
                if queries:
                    self.reuse.keep_queries(ids, queries)
            self.reuse.keep_document(document)
        return document, was_kept

    def _longest_prefix(self, ids: list[int]) -> Routine[Prefix]:
        """Finds what needn't be read again, such as the text before an earlier question."""
        nearest, length = self._nearest(ids)
        opening = self.request.prompt.user.start
        if opening < len(ids) and length <= opening:
            return (yield from self.prefix())
        if nearest is None:
            return Prefix(KVCache(self.network, 0))
        queries = None
        if parts := self.reuse.queries(nearest.ids):
            queries = torch.cat(parts, dim=1)[:, :length].clone()
        elif length == len(nearest.ids) < len(ids):
            queries = nearest.prefilled.output.queries
        return Prefix(nearest.prefilled.cache.first(length), queries)

    def _read_after(
        self, prefix: Prefix, length: int, capacity: int
    ) -> Routine[tuple[Prefilled, list[Tensor] | None]]:
        """Prefills those of the first `length` tokens that the prefix lacks.

        If there is room it also returns all their queries, so that no heatmap must read again.
        """
        given = self.network.tokens(self.ids)[:length]
        arch = self.network.arch
        query_bytes = length * arch.layers * arch.heads * arch.head_dim * torch.float32.itemsize
        keeps_queries = prefix.has_all_queries and self.reuse.has_room_for_queries(query_bytes)
        unread = max(1, length - prefix.cache.length)
        if keeps_queries:
            window = unread
        else:  # the forecast needs the last queries, and those that the prefix lacks are read again
            window = WINDOW if prefix.queries is None else min(WINDOW, unread)
        whole = yield from prefill_after(prefix.cache, given, capacity, window=window)

        assert whole.output.queries is not None
        parts = [whole.output.queries]
        if prefix.queries is not None:
            read_again = prefix.cache.length - whole.shared
            parts.insert(0, prefix.queries[:, : prefix.queries.shape[1] - read_again])
        last = torch.cat([part[:, -WINDOW:] for part in parts], 1)[:, -WINDOW:].clone()
        whole = whole._replace(output=replace(whole.output, queries=last))
        return whole, parts if keeps_queries else None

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

    def _most_folded_bytes(self, later_positions: int) -> int:
        """Returns the most that a folded cache can hold, with so many positions after the fold."""
        tokens = self.covered
        heads = self.network.arch.layers * self.network.arch.kv_heads
        unfolded = sum(stop - start + 1 for *_, start, stop in self.settings.unfold or ()) / heads
        on_top = unfolded + 2 * len(self._protected.places)
        slots = min(tokens, max(tokens / self.settings.compression, 2) + on_top)
        bytes_per_slot = self.bytes_of(1) + heads * BIAS_BYTES
        return int((slots + later_positions) * bytes_per_slot)

    def _with_second_pass(self, cost: Cost) -> Cost:
        """Adds what the rule's second pass takes, if it needs one."""
        if not self._repetition:
            return cost
        cache_bytes = cost.cache_bytes + self.bytes_of(self._repetition.capacity)
        return Cost(cache_bytes, cost.positions + self._repetition.positions)

    @property
    def _source(self) -> ForecasterSource | None:
        """Where the forecaster comes from, if this request needs one."""
        return self.folding.forecaster if needs_forecaster(self.settings) else None

    @cached_property
    def _repetition(self) -> Repetition | None:
        rule = CACHE_RULES[self.settings.rule]
        if self.settings.compression == 1 or not rule.says_it_uses("repetition"):
            return None
        return Repetition(self.folding.model, self.request.prompt, self.covered)

    def _repeat(self, repetition: Repetition, whole: Prefilled) -> Routine[Tensor]:
        """Runs the second pass, unless another request has, or is about to."""
        ids = self.ids[: self.covered]
        with (yield from self.reuse.turn_at(repetition.framing, ids)):
            scores = self.reuse.repetition(ids, repetition.framing)
            if scores is None:
                scores = yield from repetition.scores(whole.cache)
                self.reuse.keep_repetition(ids, repetition.framing, scores)
        return scores

    @cached_property
    def _protected(self) -> Protected:
        """The covered tokens to keep unmerged. A text is missing only if the prompt lacks it."""
        texts = [token.text for token in self.request.prompt.tokens]
        covered = find_protected(texts[: self.covered], self.settings.protect)
        return Protected(covered.places, find_protected(texts, covered.missing).missing)

    def _check_request(self) -> None:
        arch = self.network.arch
        for layer, head, start, stop in self.settings.unfold or ():
            if layer >= arch.layers or head >= arch.kv_heads or not start < stop <= self.covered:
                raise Refusal(
                    f"unfold names {[layer, head, start, stop]}, but there are {arch.layers} "
                    f"layers of {arch.kv_heads} key-value heads, and {self.covered:,} folded "
                    "tokens. A mend fits only the prompt and the model that it was made with."
                )
