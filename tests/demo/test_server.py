"""The HTTP API, its limits, and the ways a Space runs it."""

import json
import multiprocessing
import sys
import types

import httpx
import pytest
import tiny
from gradio_client import Client
from gradio_client.exceptions import AppError

from demo.lab.load import run_class
from demo.server.backend import Backend
from wordfold.schema.options import ModelOptions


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
        ('{"prompt": "a", "settings": {"protect": [1]}}', "protect must be a list of texts"),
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


def test_nothing_can_be_uploaded_to_the_servers_disk(client):
    assert client.post("gradio_api/upload", files={"files": ("a.txt", b"a")}).status_code == 400


def test_visitors_who_leave_harm_nobody(server):
    outcome = run_class(server[1], visitors=6, steps=6, stay_s=1)
    assert outcome["stayed"] == outcome["correct"] == 4
    tiny.wait_until(lambda: not server[0].service.engine.running)


def test_a_cancelled_gradio_call_frees_its_rows(server):
    engine = server[0].service.engine
    with httpx.Client(base_url=server[1] + "gradio_api/", trust_env=False) as client:
        data = ["Write a very long story.", {"max_new_tokens": 1000, "repetition_penalty": 1.3}]
        event = client.post("call/compare", json={"data": data}).json()["event_id"]
        with client.stream("GET", f"call/compare/{event}"):
            tiny.wait_until(lambda: engine.running)
            [ticket] = engine.running
    assert ticket.wait(60) and str(ticket.outcome) == "Stopped."


def test_on_zero_gpu_each_call_drives_the_engine_in_a_forked_process(tiny_folder, monkeypatch):
    forks = []

    def gpu(duration):
        def decorate(function):
            def forked(*arguments):
                context = multiprocessing.get_context("fork")
                ours, theirs = context.Pipe()
                forks.append(context.Process(target=lambda: theirs.send([*function(*arguments)])))
                forks[-1].start()
                assert ours.poll(60)
                yield from ours.recv()

            return forked

        return decorate

    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.setitem(sys.modules, "spaces", types.SimpleNamespace(GPU=gpu))
    backend = Backend([ModelOptions(tiny_folder, device="cpu")], lambda _: None)
    backend.load()
    asked = {"prompt": tiny.STORY * 3, "settings": {"max_new_tokens": 3}}
    assert [*backend.stream("groups", asked)][-1]["result"]["groups"]
    assert "empty" in [*backend.stream("run", {"prompt": ""})][-1]["error"] and not forks
    assert len([*backend.stream("run", asked)][-1]["result"]["standard"]["steps"]) == 3
    assert len(forks) == 1
