"""The document fold: each head merges all that stands before the last question, without seeing it.

That part is read once and folded once. Each question is then read twice: after the whole cache,
and after the folded one.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, Self

from wordfold.compare.fold import Cost, Prefills, Variant
from wordfold.compare.fold_of_heads import FoldOfHeads
from wordfold.compare.kept_document import Folded, KeptDocument
from wordfold.compare.prefill import Prefilled, prefill_after
from wordfold.compare.timer import Timer
from wordfold.engine.job import Routine
from wordfold.model.cache import KVCache
from wordfold.schema.errors import Refusal
from wordfold.schema.registry import CACHE_RULES
from wordfold.schema.result import GroupsResult

_ALWAYS_USED = ("compression", "merge", "protect", "unfold")  # whatever a rule says that it uses


class DocumentFold(FoldOfHeads):
    name = "document"
    always_swept = (
        Variant("learned", "trained"),
        Variant("random", "trained"),
        Variant("learned", "drop"),
        Variant("kvzip", "drop"),
        Variant("snapkv", "drop"),
    )
    _held: KeptDocument | None = None

    def _check_request(self) -> None:
        if not self._can_reuse_a_start:
            raise Refusal(
                "This model retrieves from its memory by the whole prompt, so it can't read a "
                "document before the question. Set fold to cache, or load it with memory off."
            )
        if not self._document_ids:
            raise Refusal(
                "The document fold folds what stands before the question, and there is nothing. "
                "Give a document (in a file, a context column), a system message or earlier "
                "turns, or set fold to cache."
            )
        super()._check_request()

    @property
    def covered(self) -> int:
        return len(self._document_ids)

    def grouping_cost(self) -> Cost:
        own_bytes = self.bytes_of(self.covered) + self._most_folded_bytes(0)
        return self._with_second_pass(Cost(own_bytes, self._unread))

    def comparison_cost(self) -> Cost:
        document = self.grouping_cost()
        folded_bytes = self._most_folded_bytes(self.capacity - self.covered)
        answers_bytes = self.bytes_of(self.capacity) + 2 * folded_bytes
        question = len(self.ids) - self.covered
        return Cost(document.cache_bytes + answers_bytes, document.positions + 2 * question)

    def groups(self) -> Routine[GroupsResult]:
        document, _ = yield from self._document()
        folded, _ = yield from self._folded(document)
        return (yield from self._describe(folded.groups))

    def prefill(self, timer: Timer) -> Routine[Prefills]:
        """Each answer's prefill time is that of the question alone."""
        document, was_kept = yield from self._document()
        timer.note_document(document.whole.output.seconds, was_kept)
        shared = self.covered if was_kept else document.whole.shared

        with timer.folding():
            folded, was_folded = yield from self._folded(document)
        if was_folded:
            timer.note_reused("grouping_s")
        self.described = yield from self._describe(folded.groups)

        if folded.cache is None:
            timer.note_reused("grouped_prefill_s")
            return Prefills((yield from self._ask(document.whole.cache)), None, shared)
        if earlier := self.earlier_answer():
            timer.note_reused("standard_prefill_s")
        standard = earlier or (yield from self._ask(document.whole.cache))
        grouped = yield from self._ask(folded.cache)
        return Prefills(standard, grouped, shared)

    def read(self) -> Routine[Prefilled]:
        document, _ = yield from self._document()
        return document.whole

    def with_settings(self, changes: dict[str, Any]) -> Self:
        other = super().with_settings(changes)
        if other._document_ids == self._document_ids:
            other._held = self._held
        return other

    def _ask(self, cache: KVCache) -> Routine[Prefilled]:
        """Reads the question into a copy of the document's cache, whole or folded."""
        return prefill_after(cache, self.network.tokens(self.ids), self.capacity)

    def _document(self) -> Routine[tuple[KeptDocument, bool]]:
        """Returns the document as it was read, and whether another request had read it."""
        document, was_kept = yield from self._read_document(self._held)
        if self._holds_prompt:
            self._held = document
        return document, was_kept

    def _folded(self, document: KeptDocument) -> Routine[tuple[Folded, bool]]:
        """Returns the document's fold, and whether another request had made it."""
        with (yield from self.reuse.turn_at(("folding", self._how), document.ids)):
            if folded := document.folded(self._how):
                return folded, True
            groups = yield from self.choose(document.whole)
            cache = groups.as_cache(self.network, self.covered) if groups.saves else None
            folded = Folded(groups, cache)
            if self._how is not None:
                document.keep(self._how, folded)
                self.reuse.keep_document(document)
        return folded, False

    @cached_property
    def _how(self) -> Hashable:
        """All that decides a document's groups, or None if they can't be kept."""
        settings = self.settings
        rule = CACHE_RULES[settings.rule]
        used = vars(settings) if rule.uses is None else (*_ALWAYS_USED, *rule.uses)
        values = tuple(vars(settings).get(name) for name in used)
        how = settings.rule, rule.run, values
        holds_typed_text = settings.protect or settings.unfold or rule.uses is None
        return self.reuse.private(how) if holds_typed_text else how


FOLD = DocumentFold
