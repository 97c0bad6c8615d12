"""One visitor's short run and typing, timed beside another who asks for all that they can."""

import json
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx

from wordfold.io.console import Progress
from wordfold.schema.errors import WordfoldError

from ...server.operations import ROWS_AT_ONCE
from ...server.pool import VISITOR_HEADER
from .workload import Prompts

Samples = dict[str, list[float]]  # by what the neighbour does
Ask = Callable[[httpx.Client], httpx.Request]  # makes one of the neighbour's requests
SHORT_TOKENS, SHORT_STEPS = 30, 16
_USUAL_TOKENS, _LONG_TOKENS = 200, 4000
_ROOM_FOR_AN_ANSWER = 96  # and for the template
_FLOODERS = 16  # connections, each of which asks again as soon as it is refused
_HEAD_START_S, _LONGEST_GAP_S = 5, 2


class Neighbours:
    def __init__(self, url: str, prompts: Prompts, longest: int, samples: int) -> None:
        """`longest` is the most tokens that the model takes."""
        self._connect = partial(httpx.Client, base_url=url, trust_env=False, timeout=None)
        self._prompts, self._samples, self._rng = prompts, samples, random.Random(0)
        self._long = min(_LONG_TOKENS, longest - _ROOM_FOR_AN_ANSWER)
        self._client = self._connect()

    def measure(self, say: Progress) -> tuple[Samples, Samples]:
        """The seconds of each run, and of each preview."""
        runs, typing = {}, {}
        for name, (ask, connections) in self._neighbours().items():
            with self._beside(ask, connections):
                runs[name], typing[name] = self._time_a_visitor()
            say(f"A short run {name}: {statistics.median(runs[name]):.3g} s")
        self._client.close()
        return runs, typing

    def _neighbours(self) -> dict[str, tuple[Ask, int]]:
        """What each sends, and on how many connections."""

        def prompt(tokens: int) -> dict[str, Any]:
            return {"prompt": self._prompts.make(tokens)}

        def rows() -> dict[str, Any]:
            return {"rows": [prompt(60) | {"line": n + 1} for n in range(ROWS_AT_ONCE)]}

        usual, long = partial(prompt, _USUAL_TOKENS), partial(prompt, self._long)
        oversized = [json.dumps({"prompt": "word " * n}) for n in (19_000, 900_000, 2_000_000)]
        malformed = ['{"prompt": ', '{"prompt": 7}', "[" * 100_000, json.dumps([[]] * 10**6)]
        return {
            "alone": (self._posting([]), 0),
            "beside a file": (self._on_the_page("batch", rows), 1),
            "beside sweeps": (self._on_the_page("sweep", usual), 1),
            "beside explanations": (self._on_the_page("explain", usual), 1),
            f"beside {self._long:,}-token runs": (self._on_the_page("run", long), 1),
            f"beside {self._long:,}-token previews": (self._on_the_page("groups", long), 1),
            "beside a flood, oversized": (self._posting(oversized), _FLOODERS),
            "beside a flood, malformed": (self._posting(malformed), _FLOODERS),
        }

    def _posting(self, bodies: list[str]) -> Ask:
        encoded = [body.encode() for body in bodies]
        return lambda client: client.build_request(
            "POST", "compare", content=self._rng.choice(encoded)
        )

    def _on_the_page(self, operation: str, asked: Callable[[], dict[str, Any]]) -> Ask:
        return lambda client: client.build_request(
            "POST", f"page/stream/{operation}", json=asked(), headers={VISITOR_HEADER: "neighbour"}
        )

    @contextmanager
    def _beside(self, ask: Ask, connections: int) -> Iterator[None]:
        leaving, failed = threading.Event(), threading.Event()

        def keep_asking() -> None:
            with self._connect() as client:
                while not leaving.is_set():
                    reply = client.send(ask(client), stream=True)
                    for line in reply.iter_lines():
                        if reply.is_success and line.startswith('{"error":'):
                            failed.set()
                        if leaving.is_set():
                            break
                    reply.close()

        threads = [threading.Thread(target=keep_asking, daemon=True) for _ in range(connections)]
        for thread in threads:
            thread.start()
        time.sleep(_HEAD_START_S if threads else 0)
        try:
            yield
        finally:
            leaving.set()
        for thread in threads:
            thread.join()
        if failed.is_set():
            raise WordfoldError("The neighbour's work failed, so it was no load.")
        while self._client.get("page/status").json()["running"]:
            time.sleep(0.1)

    def _time_a_visitor(self) -> tuple[list[float], list[float]]:
        runs, typing = [], []
        for _ in range(self._samples):
            typing.append(self._seconds("groups"))
            runs.append(self._seconds("compare"))
        return runs, typing

    def _seconds(self, route: str) -> float:
        settings = {"max_new_tokens": SHORT_STEPS}
        body = {"prompt": self._prompts.make(SHORT_TOKENS), "settings": settings}
        time.sleep(self._rng.uniform(0, _LONGEST_GAP_S))  # so as to arrive anywhere in a pass
        start = time.perf_counter()
        self._client.post(route, json=body, headers={VISITOR_HEADER: "timed"}).raise_for_status()
        return time.perf_counter() - start
