"""The benchmark's works. Within each, the contestants take turns, so that drift hits all alike."""

import os
import platform
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from demo.lab.bench import llama_peer
from demo.lab.bench.http_server import Server
from demo.lab.bench.neighbours import SHORT_STEPS, SHORT_TOKENS, Neighbours
from demo.lab.bench.transformers_peer import Pair, TransformersPeer, batched, serial
from demo.lab.bench.workload import Prompts, never_stop
from wordfold.base.console import Progress
from wordfold.base.errors import Refusal
from wordfold.compare.service import Service, load_folding
from wordfold.decoding.measures import Distribution
from wordfold.engine.jobs import chunks
from wordfold.model.cache import Cache
from wordfold.model.hub import find_model
from wordfold.model.network import Network
from wordfold.model.passes import Step, read_chunk, take_steps
from wordfold.schema.options import ModelOptions
from wordfold.schema.result import Timings

Figures = dict[str, Any]
WORKS = ("one", "decode", "class", "fair", "groups", "explain", "prefill", "memory", "kl")
_WARM_UP_TOKENS, _WARM_UP_STEPS = 20, 4
_ONE_TOKENS, _ONE_STEPS = 200, 64  # a lone visitor's request
_CLASS_TOKENS, _CLASS_STEPS = 60, 48  # each pupil's
_FEWEST_FOR_A_LONG_PROMPT = 2048  # positions
_ARRIVALS_PER_REPEAT = 3
_SEQUENCES = 2  # a comparison's two answers
_ROUNDING_PROMPTS, _ROUNDING_STEPS = 4, 32
_BANDWIDTH_FLOATS = 200_000_000  # far more than any CPU's cache holds


class Suite:
    def __init__(self, options: ModelOptions, repeats: int, visitors: int, say: Progress) -> None:
        self.options, self.repeats, self.visitors, self.say = options, repeats, visitors, say
        self.service = Service(load_folding(options, say), threaded=False)
        self.model = self.service.folding.model
        self.folder = find_model(self.model.name, say, options.revision)
        self.prompts = Prompts(self.model)
        never_stop(self.model)
        self._compare(self.prompts.make(_WARM_UP_TOKENS), _WARM_UP_STEPS)

    @cached_property
    def peer(self) -> TransformersPeer:
        return TransformersPeer(self.folder, self.model.network)

    def work_one(self) -> Figures:
        prompts = [self.prompts.make(_ONE_TOKENS) for _ in range(self.repeats)]
        runners = {"Wordfold": lambda n: _seconds(self._compare, prompts[n], _ONE_STEPS)}
        for style in (serial, batched):
            dtype = self.peer.better_dtype(style, self._pairs(prompts[:1]), _ONE_STEPS)
            runners[f"transformers {style.__name__}, {dtype}"] = partial(
                self._peer_seconds, style, dtype, [[prompt] for prompt in prompts], _ONE_STEPS, 1
            )
        return self._race(f"One comparison: {_ONE_TOKENS} tokens, {_ONE_STEPS} steps", "s", runners)

    def work_decode(self) -> Figures:
        network = self.model.network
        ids = self.model.tokenizer.plain_ids(self.prompts.make(_ONE_TOKENS))

        def ours(_: int) -> float:
            cache = _read(network, ids, _ONE_STEPS)
            return _SEQUENCES * _ONE_STEPS / _seconds(_decode, [cache, cache.fork()], _ONE_STEPS)

        runners: dict[str, Callable[[int], float]] = {"Wordfold": ours}
        with tempfile.TemporaryDirectory() as scratch:
            if not (absent := llama_peer.why_absent(network.arch)):
                path, threads = Path(scratch, "q8.gguf"), torch.get_num_threads()
                llama_peer.write_gguf(self.folder, network.arch, path)
                runners["llama.cpp Q8_0"] = lambda _: llama_peer.tokens_per_second(
                    path, _SEQUENCES, _ONE_TOKENS, _ONE_STEPS, threads
                )
            figures = self._race(f"Decoding two sequences: {_ONE_STEPS} steps", "tokens/s", runners)
        return figures | {"absent": {"llama.cpp Q8_0": absent} if absent else {}}

    def work_class(self) -> Figures:
        classes = [
            [self.prompts.make(_CLASS_TOKENS) for _ in range(self.visitors)]
            for _ in range(self.repeats)
        ]
        # Serial time is a plain sum over equal prompts, so each repeat times a few and scales it.
        share = min(self.visitors, 4)
        with Server(self.options) as server:
            server.ask_together([self.prompts.make(_WARM_UP_TOKENS)], _WARM_UP_STEPS)
            runners = {"Wordfold": lambda n: server.ask_together(classes[n], _CLASS_STEPS)}
            for style, size in ((serial, share), (batched, self.visitors)):
                pilot = self._pairs(classes[0][: 1 if style is serial else None])
                dtype = self.peer.better_dtype(style, pilot, _CLASS_STEPS)
                scaled = f" ({size} timed, scaled)" if size < self.visitors else ""
                some = [prompts[:size] for prompts in classes]
                runners[f"transformers {style.__name__}, {dtype}{scaled}"] = partial(
                    self._peer_seconds, style, dtype, some, _CLASS_STEPS, self.visitors / size
                )
            return self._race(
                f"{self.visitors} at once over HTTP: {_CLASS_TOKENS} tokens, {_CLASS_STEPS} steps",
                "s",
                runners,
            )

    def work_fair(self) -> Figures:
        longest, samples = self.model.network.arch.positions, _ARRIVALS_PER_REPEAT * self.repeats
        with Server(self.options) as server:
            server.ask_together([self.prompts.make(_WARM_UP_TOKENS)], _WARM_UP_STEPS)
            runs, typing = Neighbours(server.url, self.prompts, longest, samples).measure(self.say)
        work = f"A short run over HTTP: {SHORT_TOKENS} tokens, {SHORT_STEPS} steps"
        slowest = {f"slowest groups, {name}": max(seconds) for name, seconds in typing.items()}
        return _compared(work, "s", runs) | {"values": slowest}

    def work_groups(self) -> Figures:
        prompts = [self.prompts.make(_ONE_TOKENS) for _ in range(self.repeats)]
        runners: dict[str, Callable[[int], float]] = {
            "groups": lambda n: _seconds(lambda: self.service.groups(prompts[n]).result()),
            "standard prefill": lambda n: self._compare(prompts[n], 1)["standard_prefill_s"],
        }
        return self._race(f"Groups for {_ONE_TOKENS} tokens", "s", runners)

    def work_explain(self) -> Figures:
        prompts = [self.prompts.make(_ONE_TOKENS) for _ in range(self.repeats)]
        settings = {"compression": 1.5, "max_new_tokens": _ONE_STEPS}
        runners: dict[str, Callable[[int], float]] = {
            "comparison": lambda n: _seconds(self._compare, prompts[n], _ONE_STEPS, 1.5),
            "explanation": lambda n: _seconds(self.service.explain(prompts[n], settings).result),
        }
        return self._race(f"Explaining: {_ONE_TOKENS} tokens, {_ONE_STEPS} steps", "s", runners)

    def work_prefill(self) -> Figures:
        runs = [self._compare(self.prompts.make(1000), 1, 1.5) for _ in range(self.repeats)]
        runners: dict[str, Callable[[int], float]] = {
            "grouped, with grouping": lambda n: (
                runs[n]["grouping_s"] + runs[n]["grouped_prefill_s"]
            ),
            "standard": lambda n: runs[n]["standard_prefill_s"],
        }
        return self._race("Prefill of 1,000 tokens at 1.5×", "s", runners)

    def work_memory(self) -> Figures:
        values = {}
        with Server(self.options) as server:
            server.ask_together([self.prompts.make(_ONE_TOKENS)], _ONE_STEPS)
            values["peak, loading and one visitor"] = server.peak_mb
            if self.model.network.arch.positions >= _FEWEST_FOR_A_LONG_PROMPT:
                server.ask_together([self.prompts.make(10 * _ONE_TOKENS)], 8)
                values["peak, ten times the prompt"] = server.peak_mb
            server.ask_together(
                [self.prompts.make(_CLASS_TOKENS) for _ in range(self.visitors)], _CLASS_STEPS
            )
            values["peak, after the class too"] = server.peak_mb
            for done in range(10, 201, 10):
                server.ask_together(
                    [self.prompts.make(_WARM_UP_TOKENS) for _ in range(10)], _WARM_UP_STEPS
                )
                if done in (10, 100, 200):
                    time.sleep(2)
                    values[f"at rest, after {done} more requests"] = server.resident_mb
        return {"work": "The server's resident memory", "unit": "MB", "values": values}

    def work_kl(self) -> Figures:
        exact = load_folding(replace(self.options, precision="float32")).model.network
        divergences, identical = [], 0
        for _ in range(_ROUNDING_PROMPTS):
            result = self.service.compare(
                self.prompts.make(_CLASS_TOKENS),
                {"rule": "none", "max_new_tokens": _ROUNDING_STEPS},
            )
            done = result.result()
            identical += done["standard"]["token_ids"] == done["grouped"]["token_ids"]
            ids = [token["id"] for token in done["tokens"]]
            caches = [
                _read(network, ids[:-1], _ROUNDING_STEPS + 1)
                for network in (exact, self.model.network)
            ]
            for token in ids[-1:] + done["standard"]["token_ids"][:-1]:
                one, other = (Distribution(_step([cache], [token])[0]) for cache in caches)
                divergences.append(one.kl_to(other))
        values = {"mean KL to float32, bits": statistics.fmean(divergences)}
        values[f"identical answers under rule=none, of {_ROUNDING_PROMPTS}"] = identical
        work = f"Rounding: {_ROUNDING_PROMPTS} prompts, {_ROUNDING_STEPS} steps"
        return {"work": work, "unit": "", "values": values}

    def limit(self) -> Figures:
        network = self.model.network
        block = torch.ones(_BANDWIDTH_FLOATS, device=network.device)
        bandwidth = block.nbytes / min(_seconds(lambda: float(block.sum())) for _ in range(5))
        lookups = 0 if network.arch.tied_head else network.embeddings.numel()
        weight_bytes = (self.model.parameters - lookups) * network.kernel.weight_bytes
        return {
            "weight_bytes": weight_bytes,
            "bytes_per_s": bandwidth,
            "step_s": weight_bytes / bandwidth,
        }

    def _compare(self, prompt: str, steps: int, compression: float = 1.25) -> Timings:
        settings = {"max_new_tokens": steps, "compression": compression}
        return self.service.compare(prompt, settings).result()["timings"]

    def _pairs(self, prompts: Sequence[str]) -> list[Pair]:
        """The peers are handed their groups for free."""
        folding, pairs = self.service.folding, []
        for request in (folding.request(prompt, None) for prompt in prompts):
            grouped = folding.grouped_input(request.prompt.ids, folding.fold(request)[0])
            pairs.append(
                (self.model.network.tokens(request.prompt.ids).vectors, grouped.vectors.cpu())
            )
        return pairs

    def _peer_seconds(
        self, style: Any, dtype: str, prompts: list[list[str]], steps: int, scale: float, n: int
    ) -> float:
        return scale * self.peer.seconds(style, dtype, self._pairs(prompts[n]), steps)

    def _race(self, work: str, unit: str, runners: dict[str, Any]) -> Figures:
        samples: dict[str, list[float]] = {name: [] for name in runners}
        for repeat in range(self.repeats):
            for name, runner in runners.items():
                samples[name].append(runner(repeat))
                self.say(f"{work}: {name}: {samples[name][-1]:.3g} {unit}")
        return _compared(work, unit, samples)


def _compared(work: str, unit: str, samples: dict[str, list[float]]) -> Figures:
    """`ratio` is how many times faster the first is than each."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    first = next(iter(medians.values()))
    power = 1 if unit == "s" else -1  # a rate is better when higher
    timed = {
        name: {"median": median, "samples": samples[name], "ratio": (median / first) ** power}
        for name, median in medians.items()
    }
    return {"work": work, "unit": unit, "timed": timed}


@torch.inference_mode()
def bench(
    options: ModelOptions, only: list[str] | None, repeats: int, visitors: int, progress: Progress
) -> Figures:
    if unknown := set(only or []) - set(WORKS):
        raise Refusal(f"--only {min(unknown)} is none of {', '.join(WORKS)}.")
    suite = Suite(options, repeats, visitors, progress)
    machine = {
        "cpu": platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
    }
    return {
        "model": suite.service.folding.describe(),
        "machine": machine | {"instructions": torch.backends.cpu.get_cpu_capability()},
        "limit": suite.limit(),
        "works": {name: getattr(suite, f"work_{name}")() for name in only or WORKS},
    }


def _seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def _read(network: Network, ids: list[int], room: int) -> Cache:
    cache = Cache(network, len(ids) + room)
    for chunk in chunks(cache, network.tokens(ids)):
        read_chunk(chunk)
    return cache


def _step(caches: list[Cache], tokens: list[int]) -> list[Any]:
    steps = [Step(cache, token, cache.length) for cache, token in zip(caches, tokens, strict=True)]
    return [output.logits for output in take_steps(steps)]


def _decode(caches: list[Cache], steps: int) -> None:
    tokens = list(range(len(caches)))
    for _ in range(steps):
        tokens = [int(logits.argmax()) for logits in _step(caches, tokens)]
