"""The real server in a process of its own, so that its memory can be read alone."""

import json
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import httpx
import psutil

from wordfold.schema.errors import WordfoldError
from wordfold.schema.options import ModelOptions

from ...server.pool import VISITOR_HEADER, ModelPool


class Server:
    def __init__(self, options: ModelOptions, endless: bool = True) -> None:
        """Unless it is told otherwise, its answers ignore the end token, and so are all as long."""
        command = [sys.executable, "-m", __name__, json.dumps([asdict(options), endless])]
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process, self.peak_mb = psutil.Process(self.child.pid), 0.0
        self._leaving = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        assert self.child.stdout
        self.url = self.child.stdout.readline().decode().strip()
        if not self.url:
            raise WordfoldError("The benchmark's server didn't start.")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._watcher.join()
        self.child.communicate()

    @property
    def resident_mb(self) -> float:
        return self.process.memory_info().rss / 1e6

    def ask_together(self, prompts: list[str], steps: int) -> float:
        """Seconds until the last answer. One that is lost, short or another's is an error."""

        def ask(prompt: str) -> None:
            body = {"prompt": prompt, "settings": {"max_new_tokens": steps}}
            own_name = {VISITOR_HEADER: uuid.uuid4().hex}
            result = client.post("compare", json=body, headers=own_name).raise_for_status().json()
            lengths = {len(result[lane]["steps"]) for lane in ("standard", "grouped", "following")}
            if result["prompt"] != prompt or lengths != {steps} or result["timings"]["reused"]:
                raise WordfoldError("The server didn't do a request's whole work.")

        client = httpx.Client(base_url=self.url, trust_env=False, timeout=None)
        start = time.perf_counter()
        with client, ThreadPoolExecutor(len(prompts)) as pool:
            list(pool.map(ask, prompts))
        return time.perf_counter() - start

    def stream_together(
        self, operation: str, prompts: Sequence[str], **settings: object
    ) -> list[tuple[float, float]]:
        """As the page asks. For each, the seconds until its first token, and until its end."""

        def ask(prompt: str) -> tuple[float, float]:
            body = {"prompt": prompt, "settings": settings}
            own_name = {VISITOR_HEADER: uuid.uuid4().hex}
            route = f"page/stream/{operation}"
            with client.stream("POST", route, json=body, headers=own_name) as reply:
                news = [
                    (time.perf_counter() - start, json.loads(line)) for line in reply.iter_lines()
                ]
            if not any("result" in message for _, message in news):
                raise WordfoldError("The server didn't do a request's whole work.")
            with_a_token = {"first", "steps", "result"}
            return next(at for at, message in news if with_a_token & message.keys()), news[-1][0]

        client = httpx.Client(base_url=self.url, trust_env=False, timeout=None)
        start = time.perf_counter()
        with client, ThreadPoolExecutor(len(prompts)) as pool:
            return list(pool.map(ask, prompts))

    def _watch(self) -> None:
        while not self._leaving.wait(0.02) and self.child.poll() is None:
            self.peak_mb = max(self.peak_mb, self.resident_mb)


def _serve(options: ModelOptions, endless: bool) -> None:
    from ...server.launch import launch
    from .workload import never_stop

    pool = ModelPool([options], lambda _: None)
    page, url = launch(pool, "127.0.0.1", None)
    pool.load()
    assert pool.first.service
    if endless:
        never_stop(pool.first.service.folding.model)
    print(url, flush=True)
    sys.stdin.read()  # ends when the benchmark does, however that ends
    page.close(verbose=False)


if __name__ == "__main__":
    given, is_endless = json.loads(sys.argv[1])
    _serve(ModelOptions(**given), is_endless)
