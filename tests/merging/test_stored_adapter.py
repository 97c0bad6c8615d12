"""A release's adapters work for ever."""

import json

import pytest
import tiny
from tiny import STORED

from demo.server.operations import operate
from wordfold.merging import store

pytestmark = pytest.mark.download


def stored(name):
    return json.loads((STORED / f"{name}.json").read_bytes())


@pytest.mark.parametrize("name", ["adapter-1", "adapter-2"])
def test_an_adapter_still_groups_and_answers_as_it_did(name):
    then = stored(name)
    service = tiny.serve(tiny.SMALL, adapter=str(STORED / name))
    now = service.compare(then["prompt"], then["settings"]).result()
    assert [group["text"] for group in now["groups"]] == then["groups"]
    assert now["agreement"]["kl_steps"] == pytest.approx(then["kl_steps"], abs=1e-3)


def test_a_result_is_served_by_the_retired_adapter_that_made_it(monkeypatch):
    monkeypatch.setattr(store, "RETIRED", STORED)
    then, service = stored("adapter-1"), tiny.serve(tiny.SMALL, adapter=str(STORED / "adapter-2"))
    asked = {"prompt": then["prompt"], "settings": then["settings"]}
    today = service.compare(**asked).result()
    digest = store.read_card(STORED / "adapter-1")["sha256"][:16]
    made_by = today["model"] | {"adapter": digest}
    *_, last = operate(service, "compare", asked | {"made_by": made_by})
    assert last["result"]["model"]["adapter"] == digest
    assert last["result"]["agreement"]["kl_steps"] == pytest.approx(then["kl_steps"], abs=1e-3)
    assert service.compare(**asked).result()["groups"] == today["groups"]
