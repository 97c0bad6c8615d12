"""The cache fold: the model reads the whole prompt, and each head then merges its own cache."""

from dataclasses import replace
from typing import Any, Self

from wordfold.compare.fold import Cost, Prefills, Variant
from wordfold.compare.fold_of_heads import FoldOfHeads
from wordfold.compare.prefill import Prefilled
from wordfold.compare.timer import Timer
from wordfold.engine.job import Routine
from wordfold.schema.result import GroupsResult

_LONGEST_SHORT_QUESTION = 48  # in tokens, with the end of the template


class CacheFold(FoldOfHeads):
    name = "cache"
    steps_before_folding = 1
    always_swept = (
        Variant("learned", "trained"),
        Variant("random", "trained"),
        Variant("learned", "drop"),
        Variant("snapkv", "drop"),
        Variant("ada-snapkv", "drop"),
    )
    _held: Prefilled | None = None

    @property
    def covered(self) -> int:
        return len(self.ids)

    def grouping_cost(self) -> Cost:
        return self._with_second_pass(Cost(self.bytes_of(len(self.ids)), self._unread))

    def comparison_cost(self) -> Cost:
        folded_bytes = self._most_folded_bytes(self.settings.max_new_tokens)
        cache_bytes = self.bytes_of(self.capacity) + 2 * folded_bytes
        return self._with_second_pass(Cost(cache_bytes, self._unread))

    def groups(self) -> Routine[GroupsResult]:
        whole = yield from self.read(capacity=len(self.ids))
        groups = yield from self.choose(whole)
        return (yield from self._describe(groups))

    def prefill(self, timer: Timer) -> Routine[Prefills]:
        """Reads the prompt once, so both answers draw their first token from the same logits."""
        was_kept = self._kept() is not None
        if was_kept:
            timer.note_reused("standard_prefill_s", "grouped_prefill_s")
        whole = yield from self.read()

        grouped = None
        with timer.folding():
            groups = yield from self.choose(whole)
            if groups.saves:
                grouped = whole._replace(cache=groups.as_cache(self.network, self.capacity))
        self.described = yield from self._describe(groups)

        if grouped and (earlier := self.earlier_answer()):
            return Prefills(replace(earlier, prefill_s=whole.output.seconds), grouped, whole.shared)
        if was_kept:  # another request may be writing its own answer in that cache
            whole = whole._replace(cache=whole.cache.fork(self.capacity, len(self.ids)))
        return Prefills(whole, grouped, whole.shared)

    def read(self, capacity: int | None = None) -> Routine[Prefilled]:
        """Its cache has room for the answer, unless another `capacity` is given."""
        whole = self._kept()
        if whole is None:
            if self._shares_document:
                yield from self._read_document()
            prefix = yield from self._longest_prefix(self.ids)
            self.reuse.forget_prompt(self.request)
            capacity = capacity or self.capacity
            whole, queries = yield from self._read_after(prefix, len(self.ids), capacity)
            if self._is_worth_keeping:
                self.reuse.keep_prompt(self.request, whole)
                if queries:
                    self.reuse.keep_queries(self.ids, queries)
        if self._holds_prompt:
            self._held = whole
        return whole

    def with_settings(self, changes: dict[str, Any]) -> Self:
        other = super().with_settings(changes)
        if other.ids == self.ids:
            other._held = self._held
        return other

    @property
    def _shares_document(self) -> bool:
        """Whether to read the document by itself first, so that other questions can start there."""
        has_document = bool(self.settings.document and self._document_ids)
        return has_document and self.reuse.shares_document(self._document_ids)

    @property
    def _is_worth_keeping(self) -> bool:
        """A class's short questions on a shared document are quicker read again than all kept."""
        is_short = len(self.ids) - len(self._document_ids) <= _LONGEST_SHORT_QUESTION
        return self.reuse.keeps_every_prompt or not (self._shares_document and is_short)

    def _kept(self) -> Prefilled | None:
        return self._held or self.reuse.prompt(self.request)


FOLD = CacheFold
