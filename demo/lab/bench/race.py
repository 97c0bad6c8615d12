"""Contestants take turns, so that a machine's drift hits all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from wordfold.base.console import Progress

Figures = dict[str, Any]
Runner = Callable[[int], float]  # gives the figure of a numbered repeat


@dataclass(frozen=True)
class Race:
    repeats: int
    say: Progress

    def __call__(self, work: str, unit: str, runners: Mapping[str, Runner]) -> Figures:
        samples: dict[str, list[float]] = {name: [] for name in runners}
        for repeat in range(self.repeats):
            for name, runner in runners.items():
                samples[name].append(runner(repeat))
                self.say(f"{work}: {name}: {samples[name][-1]:.3g} {unit}")
        return compared(work, unit, samples)


def compared(work: str, unit: str, samples: dict[str, list[float]]) -> Figures:
    """`ratio` is how many times faster the first is than each."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    first = next(iter(medians.values()))
    power = -1 if unit.endswith("/s") else 1  # a rate is better when higher
    timed = {
        name: {"median": median, "samples": samples[name], "ratio": (median / first) ** power}
        for name, median in medians.items()
    }
    return {"work": work, "unit": unit, "timed": timed}


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start
