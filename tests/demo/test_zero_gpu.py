"""ZeroGPU, with the real `spaces` package and a local mock of its device API."""

import json
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx
import psutil
import pytest
import tiny
import zero_gpu_space
from gradio_client import Client
from zero_gpu_space import PATIENCE_S

from demo.server.zero_gpu import gpu_seconds
from wordfold.fold.cache import store
from wordfold.kernels import linear

ASKED = {"prompt": tiny.STORY * 3, "settings": {"max_new_tokens": 3}}
CACHE = {"fold": "cache", "compression": 4, "max_new_tokens": 3}
SHORT_S = 10
LONGEST_S = 80

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="spaces reads /proc")


def on_a_space(test):
    return pytest.mark.slow(needs_linux(test))


@pytest.fixture(scope="module")
def started(tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    with zero_gpu_space.running(folder, "--model", tiny_folder, "--device", "cpu") as (url, api):
        yield SimpleNamespace(url=url, api=api, folder=folder)


@pytest.fixture
def api(started):
    started.api.reset()
    yield started.api
    started.api.holds_releases = False
    started.api.queue_ends_with = "failed"


@pytest.fixture
def client(started):
    """It has a token with quota to spend, and opens a new connection for each request."""
    with httpx.Client(
        base_url=started.url,
        headers={"X-IP-Token": "a visitor's"},
        limits=httpx.Limits(max_keepalive_connections=0),
        timeout=PATIENCE_S,
        trust_env=False,
    ) as client:
        yield client


@contextmanager
def streaming(client, name, asked=ASKED):
    """The messages of one of the page's calls. Leaving the block presses Stop."""
    with client.stream("POST", f"page/stream/{name}", json=asked) as reply:
        yield (json.loads(line) for line in reply.iter_lines())


def next_news(messages):
    return next(message for message in messages if message)


@on_a_space
def test_a_worker_answers_as_the_model_does_anywhere_else(client, api, service):
    expected = service.compare(ASKED["prompt"], ASKED["settings"]).result()
    for api.keeps_workers in (False, True):
        result = client.post("compare", json=ASKED).json()
        assert tiny.ids_of(result) == tiny.ids_of(expected)
        tiny.wait_until(lambda: api.calls[-1].released)
    assert [call.worker is not None for call in api.calls] == [True, False]


@on_a_space
def test_every_call_is_counted_to_its_caller(started, client, api):
    gradio = Client(started.url, verbose=False, headers={"X-IP-Token": "one"})
    assert gradio.predict(**ASKED, api_name="/compare")["standard"]
    assert client.post("compare", json=ASKED, headers={"X-IP-Token": "two"}).is_success
    client.post("page/stream/run", json=ASKED, headers={"X-IP-Token": "three"})
    assert [(call.token, call.seconds) for call in api.calls] == [
        ("one", 5),
        ("two", 5),
        ("three", 5),
    ]


@on_a_space
def test_typing_and_refusals_spend_no_quota(client, api):
    assert client.post("groups", json=ASKED).json()["groups"]
    assert "empty" in client.post("compare", json={"prompt": ""}).json()["error"]
    too_long = {"prompt": tiny.STORY * 200}
    assert "the limit is" in client.post("compare", json=too_long).json()["error"]
    assert "rows must" in client.post("page/stream/batch", json={"rows": 7}).text
    assert not api.calls


@on_a_space
def test_a_kept_connection_is_closed_after_a_call_and_not_left_hanging(started, api):
    """The server closes idle ones. While a worker holds a copy, the client is never told."""
    address = httpx.URL(started.url).netloc.decode()
    caller = HTTPConnection(address, timeout=PATIENCE_S / 2)
    bystander = HTTPConnection(address, timeout=PATIENCE_S / 2)
    with closing(caller), closing(bystander):
        bystander.request("GET", "/health")
        assert b"ready" in bystander.getresponse().read()
        caller.request("POST", "/compare", json.dumps(ASKED), {"X-IP-Token": "a visitor's"})
        assert "standard" in json.load(caller.getresponse())
        assert bystander.sock.recv(1) == b""
        assert caller.sock.recv(1) == b""
    assert psutil.Process(api.calls[0].worker).status() != psutil.STATUS_ZOMBIE


@on_a_space
def test_stop_gives_the_gpu_back_and_stalls_nobody(client, api):
    api.holds_releases = True
    with streaming(client, "endless") as messages:
        assert {"loading": "Working"} in messages
    tiny.wait_until(lambda: api.calls[0].released)
    assert client.get("health", timeout=PATIENCE_S / 4).is_success
    assert client.post("groups", json=ASKED).json()["groups"]


@on_a_space
def test_the_page_is_told_that_it_waits_for_a_gpu_and_when_it_has_one(client, api):
    api.queues = True
    with streaming(client, "compare") as messages:
        assert next_news(messages) == {"loading": "Waiting for a GPU"}
        assert next(messages) == {}  # which keeps a proxy from hanging up
        api.queue_ends_with = "succeeded"
        assert next_news(messages) == {"loading": ""}
        assert next_news(messages)["result"]["standard"]


@on_a_space
def test_stop_in_the_queue_leaves_it_and_spends_nothing(client, api):
    api.queues = True
    with streaming(client, "run") as messages:
        next_news(messages)
        tiny.wait_until(lambda: api.calls)
        # This call's worker is forked while the first one's connection to the queue is open.
        api.queues = False
        assert client.post("compare", json=ASKED).is_success
    tiny.wait_until(lambda: api.calls[0].left_queue)


@on_a_space
@pytest.mark.parametrize("has_token", [True, False])
def test_a_queues_timeout_is_not_called_a_spent_quota(has_token, client, api):
    api.queues = True
    api.queue_ends_with = "failed"
    if not has_token:
        del client.headers["X-IP-Token"]
    reply = client.post("compare", json=ASKED)
    assert reply.status_code == 503
    assert reply.json() == {"error": "Hugging Face has no GPU free just now. Try again shortly."}


@on_a_space
@pytest.mark.parametrize(
    ("token", "status", "words"),
    [
        ("spent", 429, ["Your GPU quota", "Try again in 3:00:00"]),
        ("too many runs", 429, ["Your GPU quota", "runs limit"]),
        ("pending", 429, ["running tasks"]),
        (None, 429, ["This Space's GPU quota", "X-IP-Token"]),
        ("too long", 500, ["larger than the maximum"]),
        ("no device", 503, ["no GPU free"]),
        ("expired", 500, ["Reload the page"]),
    ],
)
def test_a_refusal_by_the_platform_is_named(token, status, words, client, api):
    del client.headers["X-IP-Token"]
    reply = client.post("compare", json=ASKED, headers={"X-IP-Token": token} if token else {})
    assert reply.status_code == status
    assert all(each in reply.json()["error"] for each in words), reply.text


@on_a_space
def test_only_a_program_is_told_to_get_a_token(client, api):
    client.headers["X-IP-Token"] = "spent"
    assert "Hugging Face token" in client.post("compare", json=ASKED).text
    from_page = client.post("page/stream/run", json=ASKED, headers={"X-Gradio-User": "app"})
    assert "used up" in from_page.text and "token" not in from_page.text


@on_a_space
def test_a_call_that_the_platform_kills_says_so_and_the_next_one_runs(client, api):
    with streaming(client, "endless") as messages:
        assert {"loading": "Working"} in messages
        psutil.Process(api.calls[0].worker).kill()
        error = next(message["error"] for message in messages if "error" in message)
    assert "5 s were asked" in error and "aborted" in error
    assert client.post("compare", json=ASKED).is_success


@on_a_space
def test_a_forecaster_is_fitted_by_one_call_and_used_by_the_later_ones(started, client, api):
    def forecaster_of(**settings):
        reply = client.post("compare", json=ASKED | {"settings": CACHE | settings}, timeout=300)
        return reply.json()["cache"]["forecaster"]

    assert forecaster_of(rule="snapkv") is None
    assert not [*started.folder.rglob("*.safetensors")]
    fitted = forecaster_of()
    [path] = started.folder.rglob("*.safetensors")
    written = path.stat().st_mtime_ns
    assert fitted and forecaster_of() == fitted
    assert path.stat().st_mtime_ns == written
    assert [call.seconds for call in api.calls] == [5, LONGEST_S, 5]
    assert len({call.worker for call in api.calls}) == 3


@on_a_space
def test_models_load_onto_the_emulated_gpu_and_groups_need_none_of_it(
    tiny_folder, tiny_adapter, adapted, tmp_path
):
    """`spaces` stands in for CUDA on one thread only, and packs its tensors away at the launch."""
    other = tiny.save(tiny.make_model("llama"), tmp_path / "other")
    models = ["--model", tiny_folder, "--adapter", tiny_adapter, "--model", other]
    expected = adapted.groups(tiny.STORY, {"compression": 2}).result()
    with (
        zero_gpu_space.running(tmp_path, *models) as (url, api),
        httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE_S) as client,
    ):
        assert [model["loaded"] for model in client.get("models").json()] == [True, True]
        asked = {"prompt": tiny.STORY, "settings": {"compression": 2}}
        result = client.post("groups", json=asked).json()
    assert result["model"]["device"] == "cuda" and not api.calls
    assert result["groups"] == expected["groups"]


def test_groups_need_nothing_that_was_moved_to_the_gpu(tiny_folder, tiny_adapter):
    """Outside a call such a tensor reads as zeros. One on the meta device can't be read at all."""
    service = tiny.serve(tiny_folder, adapter=tiny_adapter)
    before = service.groups(tiny.STORY, {"compression": 2}).result()
    service.folding.adapter.module.serve_on(linear.plain("meta"))
    assert service.groups(tiny.STORY, {"compression": 2}).result() == before


def test_a_call_asks_for_what_its_request_needs(small):
    def seconds(name, **settings):
        return gpu_seconds(small, name, {"prompt": "Why is the sky blue?", "settings": settings})

    assert seconds("attention") < seconds("run") <= 10 < seconds("explain") < seconds("sweep")
    assert seconds("run") < seconds("run", decoder="entropy") < seconds("run", max_new_tokens=1000)
    assert 1.5 * seconds("sweep", max_new_tokens=1000) <= 120
    rows = [{"line": 1, "prompt": "Why is the sky blue?"}, {"line": 2, "prompt": ""}]
    assert gpu_seconds(small, "batch", {"rows": rows}) == seconds("run")


@pytest.mark.parametrize(
    ("name", "settings", "row_settings", "calibrates"),
    [
        ("run", CACHE, {}, True),
        ("groups", CACHE, {}, True),
        ("explain", CACHE, {}, True),
        ("run", CACHE | {"rule": "snapkv"}, {}, False),
        ("groups", CACHE | {"rule": "snapkv"}, {}, False),
        ("run", CACHE | {"compression": 1}, {}, False),
        ("attention", CACHE, {}, False),
        ("overview", CACHE, {}, False),
        ("sweep", CACHE | {"rule": "snapkv"}, {}, True),  # it tries the other rules too
        ("sweep", {"max_new_tokens": 3}, {}, False),
        ("batch", CACHE, {"rule": "snapkv"}, False),
        ("batch", {"max_new_tokens": 3}, CACHE, True),
    ],
)
def test_only_a_call_that_will_calibrate_asks_for_time_to(
    name, settings, row_settings, calibrates, tiny_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "own_path", lambda signature: tmp_path / "none")
    rows = [{"line": 1, "prompt": tiny.STORY, "settings": row_settings}]
    asked = {"prompt": tiny.STORY, "settings": settings, "rows": rows}
    seconds = gpu_seconds(tiny.serve(tiny_folder), name, asked)
    assert seconds == LONGEST_S if calibrates else seconds <= SHORT_S
