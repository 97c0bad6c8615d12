"""A release's adapters work for ever."""

import json

import pytest
import tiny
from tiny import STORED


@pytest.mark.download
def test_a_format_1_adapter_still_groups_and_answers_as_it_did():
    then = json.loads((STORED / "adapter-1.json").read_bytes())
    service = tiny.serve(tiny.SMALL, adapter=str(STORED / "adapter-1"))
    now = service.compare(then["prompt"], then["settings"]).result()
    assert [group["text"] for group in now["groups"]] == then["groups"]
    assert now["agreement"]["kl_steps"] == pytest.approx(then["kl_steps"], abs=1e-3)
