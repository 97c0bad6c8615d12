"""The benchmark's works. Each gives the figures of one or more races."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import torch

from wordfold.compare.service import Service, load_folding
from wordfold.hub.folders import find_model
from wordfold.io.console import Progress
from wordfold.schema.options import ModelOptions
from wordfold.schema.result import ComparisonResult

from . import document_fold, features, in_transformers, passes
from .cache_fold import CACHE, CacheFoldWorks
from .contestants import Contestants, Sets, drafts_of
from .http_server import Server
from .kvpress_peer import kvpress
from .neighbours import SHORT_STEPS, SHORT_TOKENS, Neighbours
from .race import Figures, Race, Runner, compared, seconds
from .transformers_peer import batched, serial, serial_cache
from .workload import Plan, Prompts, endless

_WARM_UP_TOKENS, _WARM_UP_STEPS = 20, 4
_ONE_TOKENS, _ONE_STEPS = 200, 64  # a lone visitor's request
_CLASS_TOKENS, _CLASS_STEPS = 60, 48  # each pupil's
_OPENING_STEPS = 16  # about the length of the opening example's answers
_TIMED_IN_SERIAL = 4  # of a class: serial time is a plain sum over equal prompts
_FIRST_COMPRESSION, _REGROUPED = 1.25, 1.5
_FEWEST_FOR_A_LONG_PROMPT = 2048  # positions
_DEEPEST, _SCALED = 4096, (400, 3200)
_ARRIVALS_PER_REPEAT = _REGROUPINGS_PER_REPEAT = 3
_ROUNDING_PROMPTS, _ROUNDING_STEPS = 4, 32


class Suite:
    def __init__(self, options: ModelOptions, plan: Plan, say: Progress) -> None:
        self.options, self.plan, self.race = options, plan, Race(plan.repeats, say)
        self.service = Service(load_folding(options, say), threaded=False)
        self.model = self.service.folding.model
        self.folder = find_model(self.model.name, say, options.revision)
        self.prompts, self.contestants = Prompts(self.model), Contestants(self.service, self.folder)
        self._cache_fold = CacheFoldWorks(self.contestants, self.prompts, self.race)
        self.contestants.compare(self.prompts.make(_WARM_UP_TOKENS), _WARM_UP_STEPS)

    def work_one(self) -> list[Figures]:
        work = f"One comparison: {_ONE_TOKENS} tokens, {_ONE_STEPS} steps"
        return [self._comparisons(work, self._sets(1, _ONE_TOKENS), _ONE_STEPS)]

    def work_questions(self) -> list[Figures]:
        return [
            self._comparisons(f"{len(sets[0])} questions from {name}, in turn", sets, None)
            for name, sets in self.plan.questions.items()
        ]

    def work_regroup(self) -> list[Figures]:
        fixed = f"{_REGROUPINGS_PER_REPEAT} prompts of {_CLASS_TOKENS} tokens, {_ONE_STEPS} steps"
        with endless(self.model):
            figures = [self._regrouping(fixed, self._sets(_REGROUPINGS_PER_REPEAT, _CLASS_TOKENS))]
        return figures + [
            self._regrouping(f"{len(sets[0])} questions from {name}", sets)
            for name, sets in self.plan.questions.items()
        ]

    def work_class(self) -> list[Figures]:
        visitors, steps = self.plan.visitors, _CLASS_STEPS
        classes, timed = self._sets(visitors, _CLASS_TOKENS), min(visitors, _TIMED_IN_SERIAL)
        pairs = [[self.contestants.pair(prompt, steps, steps) for prompt in c] for c in classes]
        name, in_serial = self.contestants.theirs(serial, [own[:timed] for own in pairs])
        scaled = f" ({timed} timed, scaled)" if timed < visitors else ""
        with Server(self.options) as server:
            server.ask_together([self.prompts.make(_WARM_UP_TOKENS)], _WARM_UP_STEPS)
            runners: dict[str, Runner] = {
                "Wordfold": lambda n: server.ask_together(classes[n], steps),
                name + scaled: lambda n: in_serial(n) * visitors / timed,
                **dict([self.contestants.theirs(batched, pairs)]),
            }
            work = f"{visitors} at once over HTTP: {_CLASS_TOKENS} tokens, {steps} steps"
            return [self.race(work, "s", runners)]

    def work_step(self) -> list[Figures]:
        """Halfway through a lone visitor's answer, and a pupil's."""
        sizes = {3: _ONE_TOKENS + _ONE_STEPS // 2, 32: _CLASS_TOKENS + _CLASS_STEPS // 2}
        return [
            passes.step_against_products(self.model, self._ids(tokens), rows, self.race)
            for rows, tokens in sizes.items()
        ]

    def work_decode(self) -> list[Figures]:
        network, ids = self.model.network, self._ids(_ONE_TOKENS)
        return passes.beside_llama_cpp(network, self.folder, ids, _ONE_STEPS, self.race)

    def work_prefill(self) -> list[Figures]:
        runs = [
            self.contestants.compare(prompt, 1, compression=2)["timings"]
            for [prompt] in self._sets(1, 1000)
        ]
        samples = {
            "grouped, with grouping": [t["grouping_s"] + t["grouped_prefill_s"] for t in runs],
            "standard": [t["standard_prefill_s"] for t in runs],
        }
        return [compared("Reading 1,000 tokens at 2×", "s", samples)]

    def work_cache(self) -> list[Figures]:
        works = self._cache_fold
        asked = (works.questions(*each) for each in self.plan.questions.items())
        return list(chain(works.folding(), *asked, works.long()))

    def work_document(self) -> list[Figures]:
        if not self._takes(_FEWEST_FOR_A_LONG_PROMPT):
            return []
        waits = document_fold.first_and_second_question(
            self.service, self.prompts, self.race.repeats
        )
        pilot = self.contestants.folded_pair(self.prompts.make(_ONE_TOKENS), 8, 8)
        dtype = self.contestants.peer.better_dtype(serial_cache, [pilot])
        with kvpress(self.folder, dtype) as peer:
            return [
                *waits,
                document_fold.five_questions(self.service, self.prompts, peer, self.race),
            ]

    def work_file(self) -> list[Figures]:
        if not self._takes(_FEWEST_FOR_A_LONG_PROMPT):
            return []
        return document_fold.files(self.service, self.prompts, self.race)

    def work_opening(self) -> list[Figures]:
        figures = []
        for steps in (None, _OPENING_STEPS):
            with Server(self.options, endless=steps is not None) as server:
                asked = self.contestants, server, self.plan.visitors, steps, self.race
                figures.append(document_fold.opening_class(*asked))
        return figures

    def work_features(self) -> list[Figures]:
        if not self._takes(_FEWEST_FOR_A_LONG_PROMPT):
            return []
        return features.after_a_run(self.service, self.prompts)

    def work_deep(self) -> list[Figures]:
        return list(self._cache_fold.deep()) if self._takes(_DEEPEST) else []

    def work_transformers(self) -> list[Figures]:
        if not self._takes(_DEEPEST):
            return []
        model = self.contestants.peer.models["float32"]
        ids = self._ids(in_transformers.TOKENS)
        return list(in_transformers.folded_caches(model, ids, self.race))

    def work_batch(self) -> list[Figures]:
        if not self._takes(_FEWEST_FOR_A_LONG_PROMPT):
            return []
        tokens = in_transformers.BATCH_TOKENS
        prompts = [self._ids(2 * tokens)[:tokens] for _ in range(in_transformers.BATCH)]
        model = self.contestants.peer.models["float32"]
        with kvpress(self.folder, "float32") as peer:
            return [in_transformers.batch_step(model, prompts, peer, self.race)]

    def work_crowd(self) -> list[Figures]:
        visitors = self.plan.visitors
        about = f"{visitors} at once over HTTP: {_CLASS_TOKENS} tokens, {_CLASS_STEPS} steps"
        with Server(self.options) as server:
            warm_up = [self.prompts.make(_WARM_UP_TOKENS)]
            server.stream_together("run", warm_up, max_new_tokens=_WARM_UP_STEPS, **CACHE)
            classes = self._sets(visitors, _CLASS_TOKENS)
            figures = list(self._cache_fold.crowd(server, classes, _CLASS_STEPS, about))
            return [*figures[:-1], figures[-1] | {"counts": {"peak": f"{server.peak_mb:,.0f} MB"}}]

    def work_start(self) -> list[Figures]:
        command = [
            sys.executable,
            "-m",
            "wordfold.demo.cli",
            "groups",
            self.prompts.make(_CLASS_TOKENS),
        ]
        command += ["--model", self.options.model, "--device", self.options.device]
        start = partial(subprocess.run, command, capture_output=True, check=True)
        start()  # so that its files are in memory
        runners: dict[str, Runner] = {"Wordfold": lambda _: seconds(start)}
        return [self.race("`wordfold groups` from a cold start", "s", runners)]

    def work_groups(self) -> list[Figures]:
        prompts, compare = [p for [p] in self._sets(1, _ONE_TOKENS)], self.contestants.compare
        runners: dict[str, Runner] = {
            "groups": lambda n: seconds(lambda: self.service.groups(prompts[n]).result()),
            "standard prefill": lambda n: compare(prompts[n], 1)["timings"]["standard_prefill_s"],
        }
        return [self.race(f"Groups for {_ONE_TOKENS} tokens", "s", runners)]

    def work_explain(self) -> list[Figures]:
        prompts = [prompt for [prompt] in self._sets(1, _ONE_TOKENS)]
        settings = {"compression": 1.5, "max_new_tokens": _ONE_STEPS}
        runners: dict[str, Runner] = {
            "comparison": lambda n: seconds(self.service.compare(prompts[n], settings).result),
            "explanation": lambda n: seconds(self.service.explain(prompts[n], settings).result),
        }
        with endless(self.model):
            work = f"Explaining: {_ONE_TOKENS} tokens, {_ONE_STEPS} steps"
            return [self.race(work, "s", runners)]

    def work_scale(self) -> list[Figures]:
        """Once each, since it takes minutes."""
        figures = []
        for settings in ({"compression": 1.5}, CACHE) if self._takes(_DEEPEST) else ():
            prompts = {f"{tokens:,} tokens": self.prompts.make(tokens) for tokens in _SCALED}
            asked = {"max_new_tokens": _ONE_STEPS, **settings}
            for name in ("compare", "explain"):
                ask = getattr(self.service.for_visitor(object()), name)
                with endless(self.model):
                    took = {size: [seconds(ask(p, asked).result)] for size, p in prompts.items()}
                fold = settings.get("fold", "input")
                figures.append(compared(f"`{name}` of the {fold} fold, by length", "s", took))
        return figures

    def work_fair(self) -> list[Figures]:
        longest = self.model.network.arch.positions
        with Server(self.options) as server:
            server.ask_together([self.prompts.make(_WARM_UP_TOKENS)], _WARM_UP_STEPS)
            arrivals = _ARRIVALS_PER_REPEAT * self.plan.repeats
            neighbours = Neighbours(server.url, self.prompts, longest, arrivals)
            runs, typing = neighbours.measure(self.race.say)
        work = f"A short run over HTTP: {SHORT_TOKENS} tokens, {SHORT_STEPS} steps"
        slowest = {"slowest groups, beside any": max(map(max, typing.values()))}
        return [compared(work, "s", runs) | {"values": slowest}]

    def work_memory(self) -> list[Figures]:
        values = {}
        with Server(self.options) as server:
            server.ask_together([self.prompts.make(_ONE_TOKENS)], _ONE_STEPS)
            values["peak, loading and one visitor"] = server.peak_mb
            if self._takes(_FEWEST_FOR_A_LONG_PROMPT):
                server.ask_together([self.prompts.make(10 * _ONE_TOKENS)], 8)
                values["peak, ten times the prompt"] = server.peak_mb
            server.ask_together(
                [self.prompts.make(_CLASS_TOKENS) for _ in range(self.plan.visitors)], _CLASS_STEPS
            )
            values["peak, after the class too"] = server.peak_mb
            for done in range(10, 201, 10):
                server.ask_together(
                    [self.prompts.make(_WARM_UP_TOKENS) for _ in range(10)], _WARM_UP_STEPS
                )
                if done in (10, 100, 200):
                    time.sleep(2)
                    values[f"at rest, after {done} more requests"] = server.resident_mb
        return [{"work": "The server's resident memory", "unit": "MB", "values": values}]

    def work_kl(self) -> list[Figures]:
        exact = load_folding(replace(self.options, precision="float32")).model.network
        divergences, identical = [], 0
        for _ in range(_ROUNDING_PROMPTS):
            prompt = self.prompts.make(_CLASS_TOKENS)
            done = self.contestants.compare(prompt, _ROUNDING_STEPS, rule="none")
            ids, answer = [token["id"] for token in done["tokens"]], done["standard"]["token_ids"]
            identical += answer == done["grouped"]["token_ids"]
            divergences.append(passes.mean_kl(exact, self.model.network, ids, answer))
        values = {"mean KL to float32, bits": statistics.fmean(divergences)}
        values[f"identical answers under rule=none, of {_ROUNDING_PROMPTS}"] = identical
        work = f"Rounding: {_ROUNDING_PROMPTS} prompts, {_ROUNDING_STEPS} steps"
        return [{"work": work, "unit": "", "values": values}]

    def _takes(self, tokens: int) -> bool:
        return self.model.network.arch.positions >= tokens

    def _comparisons(self, work: str, sets: Sets, steps: int | None) -> Figures:
        """The peer writes answers as long as ours, so those are made first, untimed."""

        def lengths(prompt: str) -> Sequence[int]:
            if steps:
                return steps, steps
            result = contestants.compare(prompt, None)
            return len(result["standard"]["steps"]), len(result["grouped"]["steps"])

        contestants, results = self.contestants, list[ComparisonResult]()
        pairs = [[contestants.pair(prompt, *lengths(prompt)) for prompt in own] for own in sets]
        styles = [serial, batched] if steps else [serial]
        runners = {
            "Wordfold": contestants.ours(sets, steps, results),
            "Wordfold without drafts": contestants.ours_without_drafts(sets, steps),
            **dict(contestants.theirs(style, pairs) for style in styles),
        }
        return self.race(work, "s", runners) | {"counts": drafts_of(results)}

    def _regrouping(self, what: str, sets: Sets) -> Figures:
        def run(compression: float, repeat: int) -> float:
            settings = {"compression": compression, "max_new_tokens": _ONE_STEPS}
            results = [self.service.compare(prompt, settings).result() for prompt in sets[repeat]]
            return sum(result["timings"]["total_s"] for result in results)

        samples: dict[str, list[float]] = {"run again": [], "the first run": []}
        for repeat in range(self.plan.repeats):
            samples["the first run"].append(run(_FIRST_COMPRESSION, repeat))
            samples["run again"].append(run(_REGROUPED, repeat))
        return compared(f"Regroup and run again: {what}", "s", samples)

    def _sets(self, prompts: int, tokens: int) -> list[list[str]]:
        make = self.prompts.make
        return [[make(tokens) for _ in range(prompts)] for _ in range(self.plan.repeats)]

    def _ids(self, tokens: int) -> list[int]:
        return self.model.tokenizer.plain_ids(self.prompts.make(tokens))


@torch.inference_mode()
def bench(options: ModelOptions, plan: Plan, progress: Progress) -> Figures:
    suite, works = Suite(options, plan, progress), {}
    machine = {
        "cpu": platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
    }
    for name in plan.works:
        for number, figures in enumerate(getattr(suite, f"work_{name}")(), 1):
            works[name if number == 1 else f"{name} {number}"] = figures
    model = suite.service.folding.describe()
    return {"model": model, "machine": machine, "works": works}
