"""Results and links are untrusted, and those stored by a release open for ever."""

import base64
import copy
import json
import math
import zlib
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from demo import Result
from wordfold.base.errors import Refusal
from wordfold.files.links import make_link, open_link
from wordfold.files.results import open_result
from wordfold.schema.settings import FIELDS, Settings

STORED = Path(__file__).parent / "stored"  # written by a release; never regenerate these
SAVED = json.loads((STORED / "result-1.json").read_bytes())
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
JUNK = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4
)


def packed(data):
    return base64.urlsafe_b64encode(zlib.compress(data)).decode()


def test_a_format_1_result_opens_whole(tmp_path):
    assert Result.load(STORED / "result-1.json") == SAVED
    Result(SAVED | {"unknown": [1]}).save(tmp_path / "again.json")
    assert Result.load(tmp_path / "again.json") == SAVED | {"unknown": [1]}


def test_a_format_1_link_opens_whole():
    opened = open_link((STORED / "link-1.txt").read_text().strip())
    assert opened["prompt"] == "Fold me, 雨"
    assert Settings.parse(opened["settings"]) == Settings(groups=(2, 1), seed=7, decoder="sample")


def test_a_format_1_adapter_still_groups_and_answers_as_it_did():
    then = json.loads((STORED / "adapter-1.json").read_bytes())
    service = tiny.serve(tiny.SMALL, adapter=str(STORED / "adapter-1"))
    now = service.compare(then["prompt"], then["settings"]).result()
    assert [group["text"] for group in now["groups"]] == then["groups"]
    assert now["agreement"]["kl_steps"] == pytest.approx(then["kl_steps"], abs=1e-3)


def test_a_newer_format_says_so():
    with pytest.raises(Refusal, match="newer format"):
        open_result(json.dumps(SAVED | {"format": 2}).encode(), "r.json")
    with pytest.raises(Refusal, match="newer format"):
        open_link(packed(b'{"format": 2}'))


@pytest.mark.parametrize(
    "changes",
    [{"prompt": "other"}, {"groups": []}, {"following": {"steps": []}}, {"extra": math.nan}]
    + [{"relations": [{"source": 9999, "target": 0, "weight": 1}]}, {"settings": {"model": "x"}}],
)
def test_a_result_that_contradicts_itself_is_refused(changes):
    with pytest.raises(Refusal, match="damaged"):
        open_result(json.dumps(SAVED | changes).encode(), "r.json")


@given(st.data(), JUNK)
def test_a_tampered_result_opens_unchanged_or_is_refused(data, junk):
    result = node = copy.deepcopy(SAVED)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if (
            not (node[key] and isinstance(node[key], dict | list))
            or data.draw(st.integers(0, 3)) == 3
        ):
            break
        node = node[key]
    node[key] = junk
    try:
        assert open_result(json.dumps(result).encode(), "r.json") == result
    except Refusal as refusal:
        assert str(refusal).startswith("r.json")


@given(st.text(), st.text(), st.integers(0, 500))
def test_a_link_restores_any_text_and_notices_a_cut(prompt, system, cut):
    link = make_link(prompt + "x", {"system": system, "groups": [1]})
    settings = Settings(system=system, groups=(1,)).as_json()
    assert open_link(link) == {"prompt": prompt + "x", "settings": settings}
    with pytest.raises(Refusal, match="damaged"):
        open_link(link[: cut % (len(link) - 1)])


@given(JUNK | st.binary().map(packed) | JUNK.map(lambda junk: packed(json.dumps(junk).encode())))
def test_junk_is_no_link(payload):
    with pytest.raises(Refusal):
        open_link(payload)


def test_a_link_can_not_inflate_without_bound():
    with pytest.raises(Refusal, match="damaged"):
        open_link(packed(b" " * 50_000_000))


@given(st.sampled_from(list(FIELDS)), JUNK)
def test_any_setting_is_checked_or_refused_by_name(name, value):
    try:
        settings = Settings.parse({name: value})
    except Refusal as refusal:
        assert name in str(refusal)
    else:
        assert (
            Settings.parse(json.loads(json.dumps(settings.as_json(), allow_nan=False))) == settings
        )
