"""The works that time the cache fold, at its usual 4× unless they say otherwise."""

import statistics
from collections.abc import Iterator
from functools import partial

from wordfold.compare.folds.cache import CacheFold
from wordfold.engine.engine import run_alone
from wordfold.kernels.device import release_free_memory, resident_mb
from wordfold.model.attention import Step
from wordfold.model.cache import KVCache
from wordfold.model.passes import decode_steps
from wordfold.schema.result import ComparisonResult

from .contestants import Contestants, Sets, drafts_of
from .http_server import Server
from .race import Figures, Race, Runner, compared, seconds
from .transformers_peer import Pair, batched_cache, serial_cache
from .workload import Prompts, endless

CACHE = {"fold": "cache"}
_SHORT, _LONG, _DEEP = 200, 1000, 4000  # tokens
_STEPS, _SEQUENCES, _STEPS_PER_REPEAT = 64, 4, 10


class CacheFoldWorks:
    def __init__(self, contestants: Contestants, prompts: Prompts, race: Race) -> None:
        self.contestants, self.prompts, self.race = contestants, prompts, race
        self.service, self.model = contestants.service, contestants.model

    def folding(self) -> Iterator[Figures]:
        self.contestants.compare(self.prompts.make(_SHORT), 1, **CACHE)  # loads what it needs
        for tokens in (_SHORT, _LONG):
            runs = [self.contestants.compare(p, 1, **CACHE)["timings"] for p in self._made(tokens)]
            samples = {
                "reading alone": [t["standard_prefill_s"] for t in runs],
                "with folding": [t["standard_prefill_s"] + t["grouping_s"] for t in runs],
            }
            yield compared(f"Folding the cache of {tokens:,} tokens", "s", samples)

    def questions(self, name: str, sets: Sets) -> Iterator[Figures]:
        """The peer writes answers as long as ours, so those are made first, untimed."""
        contestants, results = self.contestants, list[ComparisonResult]()

        def pair(prompt: str) -> Pair:
            made = contestants.compare(prompt, None, **CACHE)
            lengths = len(made["standard"]["steps"]), len(made["grouped"]["steps"])
            return contestants.folded_pair(prompt, *lengths)

        runners = {
            "Wordfold": contestants.ours(sets, None, results, **CACHE),
            **dict([contestants.theirs(serial_cache, [list(map(pair, own)) for own in sets])]),
        }
        what = f"{len(sets[0])} questions from {name}"
        yield self.race(f"Cache fold: {what}, in turn", "s", runners) | {
            "counts": drafts_of(results)
        }
        yield self._again(what, sets)

    def long(self) -> Iterator[Figures]:
        sets = [[prompt] for prompt in self._made(_LONG)]
        runners = {
            "the cache fold": self.contestants.ours(sets, _STEPS, [], **CACHE),
            "the input fold at 2×": self.contestants.ours(sets, _STEPS, [], compression=2),
        }
        what = f"{_LONG:,} tokens, {_STEPS} steps"
        yield self.race(f"One comparison: {what}", "s", runners)
        with endless(self.model):
            again = self._again(what, sets, max_new_tokens=_STEPS)
        yield again

    def deep(self) -> Iterator[Figures]:
        stranger = self.service.for_visitor(None, is_one_person=False)
        fold = stranger.fold(self.prompts.make(_DEEP), CACHE)
        assert isinstance(fold, CacheFold)
        tokens = len(fold.ids)
        run_alone(fold.prepare())
        whole = run_alone(fold.read(tokens + 1))
        folded = run_alone(fold.choose(whole)).as_cache(fold.network, tokens + 1)
        runners: dict[str, Runner] = {}
        values = {}
        for name, cache in (("folded", folded), ("unfolded", whole.cache)):
            release_free_memory()
            before = resident_mb()
            caches = [cache.fork() for _ in range(_SEQUENCES)]
            release_free_memory()
            values[f"{name}: resident"] = resident_mb() - before
            values[f"{name}: by cache_bytes"] = _SEQUENCES * cache.nbytes / 1e6
            runners[name] = partial(_step_ms, caches, tokens)
        work = f"{_SEQUENCES} sequences after {_DEEP:,} tokens"
        many = Race(_STEPS_PER_REPEAT * self.race.repeats, lambda _: None)
        yield many(f"A step of {work}", "ms", runners)
        yield {"work": f"The caches of {work}", "unit": "MB", "values": values}

    def crowd(self, server: Server, classes: Sets, steps: int, about: str) -> Iterator[Figures]:
        contestants, firsts = self.contestants, []

        def ours(repeat: int) -> float:
            asked = server.stream_together("run", classes[repeat], max_new_tokens=steps, **CACHE)
            firsts.append(statistics.median(first for first, _ in asked))
            return max(last for _, last in asked)

        pairs = [
            [contestants.folded_pair(prompt, steps, steps) for prompt in own] for own in classes
        ]
        runners = {"Wordfold": ours, **dict([contestants.theirs(batched_cache, pairs)])}
        yield self.race(f"Cache fold: {about}", "s", runners)
        read = (server.stream_together("groups", own, **CACHE) for own in classes)
        readings = [max(last for _, last in asked) for asked in read]
        samples = {"reading all their prompts": readings, "the middle first token": firsts}
        yield compared("In that class", "s", samples)

    def _again(self, what: str, sets: Sets, **settings: int) -> Figures:
        samples: dict[str, list[float]] = {"at 6×": [], "the first run, at 4×": []}
        for prompts in sets:
            for own in samples.values():
                own.append(0)
            for prompt in prompts:
                visitor = self.service.for_visitor(object())
                for own, ratio in zip(reversed(samples.values()), (4, 6), strict=True):
                    run = visitor.compare(prompt, CACHE | settings | {"compression": ratio})
                    own[-1] += run.result()["timings"]["total_s"]
        return compared(f"A new compression of the cache: {what}", "s", samples)

    def _made(self, tokens: int) -> list[str]:
        return [self.prompts.make(tokens) for _ in range(self.race.repeats)]


def _step_ms(caches: list[KVCache], start: int, _: int) -> float:
    steps = [Step(cache, start, start, [row]) for row, cache in enumerate(caches)]
    return 1000 * seconds(decode_steps, steps)
