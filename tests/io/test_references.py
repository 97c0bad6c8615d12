"""A file's references are read rightly, refused by their column's name, or named as unused."""

import json

import pytest

from wordfold.io.prompts.reader import examine
from wordfold.io.prompts.rows import Choices


def opened(**columns):
    line = json.dumps({"question": "Why?", **columns})
    return examine(line.encode(), "a.jsonl", Choices(), 100, 10**6)


@pytest.mark.parametrize(
    ("columns", "references"),
    [
        ({"__expected": "contains: Lima"}, ("Lima",)),
        ({"__expected": "Lima"}, ("Lima",)),
        ({"__expected1": "equals:Lima", "__expected2": ""}, ("Lima",)),
        ({"__expected": "icontains-any: carbon dioxide,CO2"}, ("carbon dioxide", "CO2")),
        ({"assert": [{"type": "contains-any", "value": ["a", "b"]}]}, ("a", "b")),
        ({"outputs": ["4417203"]}, ("4417203",)),
        ({"outputs": ["Lima", "Lima"]}, ("Lima", "Lima")),
        ({"answers": "['Lima', 'Ciudad de los Reyes']"}, ("Lima", "Ciudad de los Reyes")),
        ({"answer": "[1, 6]"}, ("[1, 6]",)),
        ({"answer": "Star Wars: A New Hope"}, ("Star Wars: A New Hope",)),
        ({"solution": r"It is $\boxed 7$."}, ("7",)),
        ({"solution": r"So $\boxed{\frac{\sqrt{2}}{2}}$."}, (r"\frac{\sqrt{2}}{2}",)),
    ],
)
def test_a_reference_is_read(columns, references):
    [row] = opened(**columns).rows()
    assert row.answers == references


@pytest.mark.parametrize(
    "columns",
    [
        *({"__expected": text} for text in ("not-contains: Lima", "regex: L.*", "is-json")),
        *({"__expected": text} for text in ("contains-all: a,b", "similar(0.8): a", "file://a.py")),
        {"__expected1": "contains: a", "__expected2": "contains: b"},
        {"assert": [{"type": "llm-rubric", "value": "It is polite"}]},
        {"outputs": ["4417203", "9021"]},
        {"outputs": {"city": "Lima"}},
    ],
)
def test_what_cant_be_judged_is_refused_by_its_column(columns):
    [row] = opened(**columns).rows()
    assert all(repr(name) in row.error for name in columns)


@pytest.mark.parametrize(
    "columns",
    [{"output": "Lima"}, {"label": 1}, {"target": {"city": "Lima"}}, {"best_answer": "a"}],
)
def test_a_column_that_may_hold_references_is_named_when_it_is_not_used(columns):
    assert opened(**columns).notes() == [f"No reference is taken from {next(iter(columns))!r}."]
