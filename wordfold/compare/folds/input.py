"""The input fold: tokens are grouped and merged first, and the model then reads the groups."""

from collections.abc import Sequence
from typing import Self

from wordfold.compare.explain.insides import Inspector, lens_depths
from wordfold.compare.explain.search import Inquiry
from wordfold.compare.explain.trials import Splitter, trials_at_once
from wordfold.compare.fold import Cost, Fold, Prefills, Rerun, Variant
from wordfold.compare.prefill import Prefilled, prefill_after
from wordfold.compare.reuse import Reuse
from wordfold.compare.timer import Timer
from wordfold.decode.sequence import Answer
from wordfold.engine.job import Routine
from wordfold.fold.folding import Folding, Request
from wordfold.fold.input import grouping
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.fold.input.evidence import Evidence
from wordfold.fold.input.groups import Group, find_protected
from wordfold.model.cache import KVCache, bytes_per_position
from wordfold.model.loading import Model
from wordfold.model.network import Input
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.registry import RULES
from wordfold.schema.result import ComparisonResult, Explanation, GroupsResult, Inside


class InputFold(Fold):
    def __init__(
        self, folding: Folding, reuse: Reuse, request: Request, depths: Sequence[int] = ()
    ) -> None:
        """`depths` are the layers whose hidden states are kept, for looking inside the groups."""
        super().__init__(folding, reuse, request)
        self._depths = depths
        self._groups: list[Group] = []
        self._prefills: list[Prefilled] = []  # the tokens' and the groups', if there are depths
        self._inquiry: Inquiry | None = None

    @classmethod
    def swept(cls, folding: Folding, rule: str) -> list[Variant]:
        """Lists each rule with the usual merge, and the first of them with each other merge."""
        # Without a scorer `learned` is `attention` again, and without an adapter `trained` is not.
        rules = ["attention", "random"]
        if folding.has_scorer:
            rules.insert(0, "learned")
        other_merges = ["untrained", "drop"] if folding.adapter else ["drop"]
        by_rule = [Variant(each, "trained") for each in rules]
        return by_rule + [Variant(rules[0], merge) for merge in other_merges]

    @classmethod
    def evaluated(cls, folding: Folding) -> list[Variant]:
        return [Variant(rule, merge) for rule in RULES for merge in _merges_for(rule, folding)]

    @property
    def grouped_model(self) -> Model | Checkpoint:
        return self.folding.checkpoint or self.folding.model

    def grouping_cost(self) -> Cost:
        tokens = len(self.ids)
        return Cost(self.bytes_of(tokens), tokens) if self._drops_by_surprise else Cost()

    def comparison_cost(self) -> Cost:
        grouped_bytes = self.capacity * bytes_per_position(self.grouped_model.network)
        # It reads the tokens, and at most as many groups.
        return Cost(self.bytes_of(self.capacity) + 2 * grouped_bytes, 2 * len(self.ids))

    def groups(self) -> Routine[GroupsResult]:
        folding = self.folding
        prompt = self.request.prompt
        surprisals = yield from self._surprisals()
        attention = yield from folding.first_attention(self.request)

        # A checkpoint was trained on groups of the whole text, template too, of any size.
        span = range(len(self.ids)) if folding.checkpoint else prompt.user
        adapter = folding.adapter.module if folding.adapter else None
        evidence = Evidence(folding.model, adapter, prompt, slice(span.start, span.stop), attention)
        decision, self._groups = grouping.choose_groups(
            evidence, self.settings, surprisals, bool(folding.checkpoint)
        )

        compression = grouping.compression_of(self._groups, prompt.user)
        typed = [prompt.tokens[place].text for place in prompt.user]
        result = folding.describe_groups(
            self.request,
            attention,
            groups=[grouping.as_json(group, prompt) for group in self._groups],
            credit=decision.credit,
            compression=compression,
            notes=grouping.notes_on(prompt, self.settings, decision, compression["ratio"]),
            protected=find_protected(typed, self.settings.protect),
        )
        if choice := grouping.choice_of(decision, span, len(self.ids)):
            result["choice"] = choice
        return result

    def merged_input(self) -> Input:
        """Returns one vector for each of the groups that `groups` chose."""
        return self.folding.grouped_input(self.ids, self._groups, self.settings.merge)

    def folded_input(self, answer: list[int]) -> Input:
        ids = self.ids + answer
        alone = [Group(range(place, place + 1), "") for place in range(len(self.ids), len(ids))]
        return self.folding.grouped_input(ids, self._groups + alone, self.settings.merge)

    def prefill(self, timer: Timer) -> Routine[Prefills]:
        if self._drops_by_surprise and self.reuse.surprisals(self.request):
            timer.note_reused("grouping_s")
        with timer.folding():
            self.described = yield from self.groups()
            merged = self.merged_input()

        prefix = (yield from self.prefix()).cache
        tokens = self.network.tokens(self.ids)
        if len(self._groups) == len(self.ids) and not self.folding.checkpoint:
            timer.note_reused("grouped_prefill_s")
            return Prefills((yield from self._read(prefix, tokens)), None, prefix.length)

        standard: Prefilled | Answer
        if not self._depths and (earlier := self.earlier_answer()):
            timer.note_reused("standard_prefill_s")
            standard = earlier
        else:
            standard = yield from self._read(prefix, tokens)
        # A checkpoint is another model, so it can't start from this one's prefix.
        start = KVCache(self.grouped_model.network, 0) if self.folding.checkpoint else prefix
        grouped = yield from self._read(start, merged)
        return Prefills(standard, grouped, prefix.length)

    def for_explaining(self) -> Self:
        if self.folding.checkpoint:
            raise Refusal("A checkpoint takes only its own groups, so none can be split.")
        return type(self)(self.folding, self.reuse, self.request, lens_depths(self.folding.model))

    def explaining_bytes(self) -> int:
        trials = max(2, trials_at_once(self.capacity))  # the mend's check takes two
        return trials * self.bytes_of(self.capacity)

    def explain(
        self, result: ComparisonResult, standard: Answer, rerun: Rerun
    ) -> Routine[ComparisonResult]:
        cache = self._prefills[-1].cache
        splitter = Splitter(self.folding, self.request, self._groups, cache, standard)
        if not splitter.merged:
            return {**result, "explanation": Inquiry(result, splitter, []).findings()}

        def mends(sizes: list[int]) -> Routine[bool]:
            mended = yield from rerun({"groups": sizes})
            return mended["grouped"]["token_ids"] == standard.ids

        inspector = Inspector(self.folding.model, self._groups, self._prefills)
        yield from self._follow(inspector, standard.ids)
        suspects = inspector.by_attention(result["agreement"]["kl_steps"])
        self._inquiry = Inquiry(result, splitter, suspects)
        yield from self._inquiry.run(mends)
        explanation = self._inquiry.findings()

        blamed = [blame["group"] for blame in explanation["groups"]]
        insides = yield from inspector.insides(blamed)
        notes = list(result["notes"])
        if len(blamed) > limits.GROUPS_LOOKED_INTO:
            most = limits.GROUPS_LOOKED_INTO
            notes.append(f"Only the {most} most harmful groups were looked into.")
        return {**result, "notes": notes, "explanation": explanation, "insides": insides}

    def findings(self) -> Explanation | None:
        return self._inquiry.findings() if self._inquiry else None

    def looking_inside(self, answer: list[int], place: int) -> Routine[list[Inside]]:
        if self.folding.checkpoint:
            raise Refusal("A checkpoint's groups can't be looked into: another model reads them.")
        return self._look_inside(answer, place)

    def _look_inside(self, answer: list[int], place: int) -> Routine[list[Inside]]:
        yield from self.groups()
        merged = [index for index, group in enumerate(self._groups) if len(group.tokens) > 1]
        if not merged:
            return []
        prefix = (yield from self.prefix()).cache
        capacity = len(self.ids) + len(answer)
        depths = lens_depths(self.folding.model)
        apart = yield from prefill_after(prefix, self.network.tokens(self.ids), capacity, depths)
        grouped = yield from prefill_after(prefix, self.merged_input(), capacity, depths)

        inspector = Inspector(self.folding.model, self._groups, [apart, grouped])
        yield from self._follow(inspector, answer)
        merged.sort(key=lambda index: abs(index - place))
        return (yield from inspector.insides(merged))

    def _follow(self, inspector: Inspector, answer: list[int]) -> Routine[None]:
        return inspector.follow(self.whole_input(answer[:-1]), self.folded_input(answer[:-1]))

    @property
    def _drops_by_surprise(self) -> bool:
        return self.settings.merge == "drop" and not self.settings.groups

    def _surprisals(self) -> Routine[list[float]]:
        """Returns how surprising the model finds each token, if that decides which are dropped."""
        if not self._drops_by_surprise:
            return []
        surprisals = self.reuse.surprisals(self.request)
        if surprisals is None:
            surprisals = yield from grouping.read_surprisals(self.network, self.ids)
            self.reuse.keep_surprisals(self.request, surprisals)
        return surprisals

    def _read(self, prefix: KVCache, given: Input) -> Routine[Prefilled]:
        prefilled = yield from prefill_after(prefix, given, self.capacity, self._depths)
        if self._depths:
            self._prefills.append(prefilled)
        return prefilled


def _merges_for(rule: str, folding: Folding) -> list[str]:
    """Lists the merges under which `eval` measures a rule."""
    if rule == "none":
        return []
    if rule == "learned":
        return ["trained", "drop"] if folding.has_scorer else []  # else it would be `attention`
    merges = ["trained", "untrained"] if folding.adapter else ["untrained"]
    if rule == "attention" and not folding.has_scorer:
        merges.append("drop")
    return merges


FOLD = InputFold
