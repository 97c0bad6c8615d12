"""A Space on ZeroGPU: `wordfold serve` with the real `spaces`, and a mock of its device API.

`spaces` patches torch as it is imported, so the server runs this file in a process of its own.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import psutil

PATIENCE_S = 60
# What the platform replies to each of these tokens: a status, a body and headers.
REFUSALS = {
    None: (429, {"left": 0, "wait": 60}, {}),
    "spent": (429, {"left": 2, "wait": 3 * 3600}, {}),
    "too many runs": (429, {"left": 90, "wait": 0}, {}),
    "pending": (429, {"left": 0, "wait": 0}, {"X-Approve-Result": "pending-overquota-exceeded"}),
    "too long": (429, {"left": 90, "wait": -1}, {}),
    "no device": (503, {}, {}),
    "expired": (401, {}, {}),
}


@dataclass
class Call:
    """One request for a GPU, and what became of it."""

    token: str | None
    seconds: int
    worker: int | None = None  # the id of the process that was forked for it, if one was
    left_queue: bool = False
    released: bool = False


@dataclass
class DeviceApi:
    """The mock's state, which a test reads and sets."""

    calls: list[Call] = field(default_factory=list)
    keeps_workers: bool = False  # as when nobody else has had the GPU since the last call
    queues: bool = False
    queue_ends_with: str | None = None  # "succeeded" or "failed"
    holds_releases: bool = False

    def reset(self):
        self.calls = []
        self.keeps_workers = False
        self.queues = False
        self.queue_ends_with = None
        self.holds_releases = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        api = self.server.api
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/schedule":
            return self._schedule(api, query)
        if url.path == "/allow":
            self.server.granted[query["allowToken"]].worker = int(query["pid"])
        if url.path == "/release":
            self.server.granted[query["allowToken"]].released = True
            while api.holds_releases:
                time.sleep(0.01)
        self._reply(200, {}, {})

    def _schedule(self, api, query):
        call = Call(query.get("token"), int(query["durationSeconds"]))
        queues = api.queues
        allow_token = str(id(call))
        self.server.granted[allow_token] = call
        api.calls.append(call)
        grant = {
            "idle": api.keeps_workers,
            "nvidiaIndex": 0,
            "nvidiaUUID": "GPU-0",
            "allowToken": allow_token,
        }
        if queues:
            try:
                self._queue(api, grant)
            except ConnectionError:
                call.left_queue = True
        else:
            self._reply(*REFUSALS.get(call.token, (200, grant, {})))

    def _queue(self, api, grant):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        while not (ending := api.queue_ends_with):
            self._chunk("event: ping\n\n")
            time.sleep(0.05)
        self._chunk(f"event: {ending}\ndata: {json.dumps(grant)}\n\n")
        self._chunk("")

    def _reply(self, status, body, headers):
        data = json.dumps(body).encode()
        self._begin(
            status, {"Content-Type": "application/json", "Content-Length": len(data), **headers}
        )
        self.wfile.write(data)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def _chunk(self, text):
        self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())

    def log_message(self, *_):
        """The test's output has no use for a line about each request."""


@contextmanager
def running(folder, *flags):
    """Starts a Space that keeps its files in `folder`. Gives its address and its device API."""
    mock = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    mock.api = DeviceApi()
    mock.granted = {}
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    (folder / "cgroup").write_text("0::/\n")
    environment = os.environ | {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{mock.server_port}",
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
        "ZEROGPU_OFFLOAD_DIR": str(folder / "tensors"),
        "HF_ASSETS_CACHE": str(folder / "assets"),
        "HF_HUB_OFFLINE": "1",
        "NO_PROXY": "127.0.0.1",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    command = [sys.executable, __file__, "serve", "--host", "127.0.0.1", *map(str, flags)]
    log = folder / "log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        yield _address(server, log), mock.api
    finally:
        with suppress(psutil.NoSuchProcess):
            for worker in psutil.Process(server.pid).children():
                worker.kill()
        server.kill()
        server.wait()
        mock.shutdown()
        mock.server_close()
        print(log.read_text())  # pytest shows it if a test has failed


def _address(server, log):
    deadline = time.monotonic() + 5 * PATIENCE_S
    while "The model is ready" not in log.read_text():
        assert server.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
    return re.search(r"Wordfold is at (\S+)", log.read_text())[1]


def _endless(service, asked):
    """An operation that ends only when it is stopped."""
    while True:
        yield {"loading": "Working"}
        time.sleep(0.05)


def _serve():
    import torch

    if not torch.version.cuda:  # `spaces` expects a build of torch that has these
        torch.version.cuda = "13.0"
        torch._C._cuda_init = lambda: None
        torch.cuda._is_in_bad_fork = bool  # it must pickle, and return False
    import spaces.zero.torch

    from demo.cli import main
    from demo.server.operations import OPERATIONS
    from wordfold.schema import limits

    # The only two steps of `spaces` that need a real GPU.
    spaces.zero.torch.init = lambda nvidia_uuid: None
    spaces.zero.torch.move = lambda callback: None
    OPERATIONS["endless"] = _endless
    limits.FIRST_CALIBRATION_TOKENS = 400
    return main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(_serve())
