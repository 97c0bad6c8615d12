"""The HTTP API, and its limits."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest
import tiny
from gradio_client import Client
from gradio_client.exceptions import AppError

from demo.lab.load import run_class
from demo.server import guard
from demo.server.operations import OPERATIONS
from demo.server.pool import VISITOR_HEADER, Slot
from demo.teaching.examples import EXAMPLES, PAGE_DEFAULTS
from wordfold.schema import limits
from wordfold.schema.errors import WordfoldError
from wordfold.schema.result import LANES

JSON = {"Content-Type": "application/json"}
STORY = "Write a very long story."


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server[1], trust_env=False, timeout=120) as client:
        yield client


def test_both_forms_of_the_api_give_the_cores_result(server, client, small):
    asked = {"prompt": "Name a colour of the sea.", "settings": {"max_new_tokens": 4}}
    gradio = Client(server[1], verbose=False)
    expected = small.groups(**asked).result()
    assert client.post("groups", json=asked).json() == expected
    assert gradio.predict(**asked, api_name="/groups") == expected
    posted, predicted = (
        client.post("compare", json=asked).json(),
        gradio.predict(**asked, api_name="/compare"),
    )
    assert posted["grouped"]["text"] == predicted["grouped"]["text"] != ""
    assert gradio.predict("No settings", api_name="/groups")["settings"]["rule"] == "learned"
    with pytest.raises(AppError, match="prompt is empty"):
        gradio.predict(" ", api_name="/compare")
    endpoints = gradio.view_api(return_format="dict")["named_endpoints"]
    assert list(endpoints) == ["/compare", "/explain", "/groups"]
    for result in (
        client.post("explain", json=asked).json(),
        gradio.predict(**asked, api_name="/explain"),
    ):
        assert result["explanation"]["complete"] and result["explanation"]["groups"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"prompt": ""}', "prompt is empty"),
        ('{"prompt": 7}', "must be text"),
        ('{"prompt": "\\ud800"}', "not valid Unicode"),
        ('{"prompt": "a", "settings": {"top_p": NaN}}', "top_p must be"),
        ('{"prompt": "a", "settings": {"seed": true}}', "seed must be"),
        ('{"prompt": "a", "settings": {"max_new_tokens": 1025}}', "1 to 1,024"),
        ('{"prompt": "a", "settings": {"model": "/etc"}}', "Unknown setting 'model'"),
        ('{"prompt": "a", "settings": {"\\ud800": 1}}', "Unknown setting"),
        ('{"prompt": "a", "settings": {"merge": ["drop"]}}', "merge must be one of"),
        ('{"prompt": "a", "settings": {"protect": [1]}}', "protect must be a text, or a list"),
        ('{"prompt": "a", "settings": []}', "must be an object"),
        ('{"prompt": "a", "adapter": "x"}', "Unknown field"),
        (json.dumps({"prompt": " word" * 5000}), "5,000 tokens"),
        ("[" * 100_000, "nested more than 32"),
        ("", "not valid JSON"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_requests_are_refused_with_their_cause(client, body, cause):
    response = client.post("compare", content=body)
    assert response.status_code == 400 and cause in response.json()["error"]


@pytest.mark.parametrize("route", ["compare", "gradio_api/queue/join", "page/open", "page/rows"])
def test_a_huge_body_is_refused_on_every_route(client, route):
    response = client.post(route, content=(b"x" * 1_000_000 for _ in range(50)))
    assert response.status_code == 413 and "limit" in response.json()["error"]


@pytest.mark.parametrize("route", ["compare", "gradio_api/queue/join", "page/stream/run"])
def test_a_bloated_body_is_refused_before_it_is_parsed(client, route):
    response = client.post(route, content="[" + "[]," * 200_000)
    assert response.status_code == 400 and "commas and brackets" in response.json()["error"]


def test_a_stalled_upload_gives_its_bytes_back(client, monkeypatch):
    monkeypatch.setattr(guard, "_LONGEST_SILENCE_S", 0.3)
    monkeypatch.setattr(limits, "QUEUED_BYTES", 1_500_000)
    head = b"POST /page/open HTTP/1.1\r\nHost: here\r\nContent-Length: 2000000\r\n\r\n"
    with socket.create_connection((client.base_url.host, client.base_url.port), 60) as stalled:
        stalled.sendall(head + b" " * 10**6)
        assert stalled.recv(100).startswith(b"HTTP/1.1 408")
        monkeypatch.setattr(guard, "_LONGEST_SILENCE_S", 60)
        assert client.post("groups", content='{"prompt": "a"}' + " " * 10**6).is_success


def test_nothing_can_be_uploaded_to_the_servers_disk(client):
    assert client.post("gradio_api/upload", files={"files": ("a.txt", b"a")}).status_code == 400


def test_visitors_who_leave_harm_nobody(server):
    outcome = run_class(server[1], visitors=6, steps=6, stay_s=1)
    assert outcome["stayed"] == outcome["correct"] == 4
    tiny.wait_until(lambda: not server[0].first.service.engine.running)


def test_a_cancelled_gradio_call_frees_its_rows(server):
    engine = server[0].first.service.engine
    with httpx.Client(base_url=server[1] + "gradio_api/", trust_env=False) as client:
        data = [STORY, {"max_new_tokens": 1000, "repetition_penalty": 1.3}]
        event = client.post("call/compare", json={"data": data}).json()["event_id"]
        with client.stream("GET", f"call/compare/{event}"):
            tiny.wait_until(lambda: engine.running)
            [future] = engine.running
    assert future.wait(60) and str(future.outcome) == "Stopped."


def stream(client, name, **asked):
    with client.stream("POST", f"page/stream/{name}", json=asked) as reply:
        assert reply.is_success and "content-encoding" not in reply.headers
        yield from map(json.loads, reply.iter_lines())


def test_the_pages_stream_sends_each_part_of_a_run_once(client):
    *news, last, done = stream(client, "run", prompt=STORY, settings={"max_new_tokens": 24})
    assert any("steps" in message for message in news) and done == {"done": True}
    sent = json.dumps([news, last])
    assert sent.count('"logits":') == len(LANES) * 24
    assert sent.count('"relations":') == sent.count('"attention":') == 1


def test_closing_the_pages_stream_frees_its_rows(server, client):
    messages = stream(client, "run", prompt=STORY, settings={"max_new_tokens": 1000})
    next(message for message in messages if "steps" in message)
    [future] = server[0].first.service.engine.running
    messages.close()
    assert future.wait(60) and str(future.outcome) == "Stopped."


def test_a_refusal_is_throttled_once_on_every_route(server, client, monkeypatch):
    works = []
    monkeypatch.setattr(guard.Throttle, "delay_after", lambda _, work: works.append(work) or 0)
    assert "prompt is empty" in next(stream(client, "run", prompt=""))["error"]
    assert client.post("compare", json={"prompt": ""}).status_code == 400
    with pytest.raises(AppError):
        Client(server[1], verbose=False).predict("", api_name="/compare")
    assert len(works) == 3


def test_only_the_pages_files_are_served(client):
    names = ("first.json", "icon.svg", "..%2Fadapters%2FREADME.md")
    statuses = [client.get(f"page/static/any/{name}").status_code for name in names]
    assert statuses == [200, 404, 404]


def test_what_never_changes_is_small_and_may_be_kept(client):
    page = client.get("")
    assert page.num_bytes_downloaded < 250_000
    [folder] = set(re.findall(r"page/static/\w+", page.text))
    plotly = client.get(f"{folder}/plotly.js")
    assert "immutable" in plotly.headers["cache-control"] and plotly.num_bytes_downloaded < 500_000
    assert client.get("page/static/older/plotly.js").headers["cache-control"] == "no-store"


def test_health_tells_loading_from_ready(client, server, monkeypatch):
    def health():
        response = client.get("health")
        return response.status_code, response.json()["status"]

    assert health() == (200, "ready")
    monkeypatch.setattr(server[0], "first", Slot("another"))
    assert health() == (503, "loading")
    server[0].first.failure = WordfoldError("No such model.")
    server[0].first.finished_loading.set()
    assert health() == (503, "failed")


def test_only_ones_own_work_and_the_examples_are_reused(server, client):
    def posting(name):
        headers = {VISITOR_HEADER: name} if name else {}
        return lambda **asked: client.post("compare", json=asked, headers=headers).json()

    def through_gradio():
        return partial(Client(server[1], verbose=False).predict, api_name="/compare")

    def reused(ask, prompt="My secret is that I fear moths.", **settings):
        settings |= {"max_new_tokens": 1, "merge": "drop"}
        return ask(prompt=prompt, settings=settings)["timings"]["reused"]

    everything = ["grouping_s", "standard_prefill_s"]
    for ask in (posting("one"), posting("another"), through_gradio(), through_gradio()):
        assert (reused(ask), reused(ask)) == ([], everything)
    assert reused(posting(None)) == reused(posting(None)) == []
    example = EXAMPLES["pronoun"][1]
    reused(posting("one"), example, **PAGE_DEFAULTS)
    assert reused(posting("another"), example, **PAGE_DEFAULTS) == everything
    reused(posting("one"), example, system="A secret.")
    assert reused(posting("another"), example, system="A secret.") == []


@pytest.mark.slow
def test_a_class_questions_an_examples_document_at_once(tiny_server, rows_read, monkeypatch):
    asked = {"fold": "document", "rule": "snapkv", "document": tiny.STORY * 12, "max_new_tokens": 2}
    monkeypatch.setitem(EXAMPLES, "fox", ("A fox", "Who jumps?", asked, ""))
    url = tiny_server()

    def ask(pupil):
        body = {"prompt": f"Why {pupil}?", "settings": asked}
        headers = {VISITOR_HEADER: str(pupil)}
        return httpx.post(
            f"{url}compare", json=body, headers=headers, trust_env=False, timeout=60
        ).json()

    with ThreadPoolExecutor(12) as pupils:
        results = list(pupils.map(ask, range(12)))
    covered = results[0]["cache"]["covered"]
    questions = sum(len(result["tokens"]) - covered for result in results)
    assert sum(rows_read) == covered + 2 * questions
    through_gradio = Client(url, verbose=False).predict("Why 3?", asked, api_name="/compare")
    assert through_gradio["grouped"]["text"] == results[3]["grouped"]["text"]
    misplaced = httpx.post(f"{url}compare", json={"prompt": "a", "document": "b"}, trust_env=False)
    assert "Put document in settings" in misplaced.json()["error"]


@pytest.mark.parametrize("route", ["compare", "gradio_api/call/compare"])
def test_waiting_requests_are_bounded_in_bytes(server, client, monkeypatch, route):
    release, started = threading.Event(), threading.Event()

    def held(service, asked):
        started.set()
        release.wait(60)
        yield {"result": {}}

    monkeypatch.setitem(OPERATIONS, "compare", held)
    monkeypatch.setattr(limits, "QUEUED_BYTES", 1_500_000)
    asked = {"prompt": "a"} if route == "compare" else {"data": ["a", {}]}
    padded = json.dumps({"prompt": "a"}) + " " * 10**6
    with ThreadPoolExecutor() as pool:
        pool.submit(client.post, route, content=json.dumps(asked) + " " * 10**6, headers=JSON)
        assert started.wait(60)
        large = client.post("groups", content=padded)
        small = client.post("groups", json={"prompt": "a"})
        release.set()
    assert (large.status_code, small.status_code) == (503, 200)
    assert "queue is full" in large.json()["error"]
    tiny.wait_until(lambda: client.post("groups", content=padded).status_code == 200)
