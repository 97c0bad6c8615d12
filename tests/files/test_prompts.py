"""Files as people save them give the prompts of the clean file, or a message with the cause."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordfold.base.errors import Refusal
from wordfold.files.prompts import BadRow, parse_prompts

PROMPTS = ["Héllo, world; again", 'Say "hi"\n\ntwice ', "=1+1", "雨 007"]
LINES = [prompt for prompt in PROMPTS if "\n" not in prompt]


def read(data, name):
    return parse_prompts(data.encode() if isinstance(data, str) else data, name, 100)


def prompts(data, name):
    return [getattr(row, "error", None) or row.conversation.prompt for row in read(data, name)]


def table(delimiter=",", header=("id", "prompt"), above=(), gap=()):
    out = io.StringIO()
    rows = [row for n, prompt in enumerate(PROMPTS) for row in ([n, prompt][-len(header) :], *gap)]
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows([*above, header, *rows])
    return out.getvalue()


OBJECTS = [{"Prompt": prompt} for prompt in PROMPTS]
FILES = [
    ("a.csv", table(), PROMPTS),
    ("a.CSV", table(";", ("id", " PROMPT "), [["Class 4, spring", ""], []], [["", ""]]), PROMPTS),
    ("a.csv", "sep=;\n" + table(";"), PROMPTS),
    ("a.csv", table(above=[["Prompt", ""]]), PROMPTS),
    ("a.csv", table(";", header=("Prompt",)), PROMPTS),
    ("a.csv", table(",", header=("prompt",), gap=[[]]), PROMPTS),
    ("a.csv", 'id, "prompt"\n1, "a, b"\n2, c', ["a, b", "c"]),
    ("a.csv", f"```csv\n{table()}```\n", PROMPTS),
    ("a.tsv", table("\t"), PROMPTS),
    ("a.txt", table("\t"), PROMPTS),
    ("a.txt", "\n\n".join(LINES) + "\n", LINES),
    ("a.json", json.dumps(PROMPTS), PROMPTS),
    ("a.json", json.dumps({"name": "x", "prompts": OBJECTS}, indent=2), PROMPTS),
    ("a.jsonl", json.dumps(OBJECTS, indent=1), PROMPTS),
    ("a.json", "\n".join(map(json.dumps, OBJECTS)), PROMPTS),
    ("a.jsonl", "\n\n".join(json.dumps(o, ensure_ascii=False) for o in OBJECTS), PROMPTS),
]


@pytest.mark.parametrize(("name", "text", "expected"), FILES, ids=range(len(FILES)))
def test_every_way_of_saving_gives_the_same_prompts(name, text, expected):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        for line_end in ("\n", "\r\n", "\r"):
            assert prompts(text.replace("\n", line_end).encode(encoding), name) == expected


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "prompt\nok\ncafé".encode("cp1252"), "line 3.*UTF-8"),
        ("a.csv", "question,answer\nWhy,So", "no column named prompt"),
        ("a.csv", "prompt,Prompt\na,b", "two columns"),
        ("a.csv", 'prompt\n"open\nnext\nlast', "line 2: a quote"),
        ("a.xlsx", b"PK\x03\x04...", "workbook"),
        ("a.txt", "one\0\ntwo\n", "NUL bytes"),
        ("a.txt", " \n", "no prompts"),
        ("a.txt", "a\n" * 101, "limit of 100"),
        ("a.json", '[\n"a",\n', "not valid JSON.*line 3"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.json", '{"a": ["x"], "b": ["y"]}', "several lists"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_file_is_refused_with_its_cause(name, data, cause):
    with pytest.raises(Refusal, match=cause):
        read(data, name)


def test_a_bad_row_keeps_its_place_and_its_line():
    rows = read('id,prompt\n1,"two\nlines"\n2,un,quoted\n3,\n4,fine', "a.csv")
    assert [(r.line, isinstance(r, BadRow)) for r in rows] == [(2, 0), (4, 1), (5, 1), (6, 0)]
    rows = read('{"prompt": "a"}\n{oops\n{"prompt": 3}\n{"prompt": "a", "prompt": "b"}', "a.jsonl")
    assert [isinstance(row, BadRow) for row in rows] == [False, True, True, True]
    assert [row.line for row in read('[\n"a",\n\n{"prompt":\n"b"},\n7]', "a.json")] == [2, 4, 6]


def test_a_conversation_is_grouped_at_its_last_user_turn():
    turns = [
        {"role": role, "content": f"{role} {n}"} for n in "12" for role in ("user", "assistant")
    ]
    [row] = read(json.dumps({"messages": turns, "answer": 7}), "a.jsonl")
    assert (row.conversation.messages(), row.answers) == (turns[:3], ("7",))


PIECES = st.sampled_from([*'",;\t\n\r[]{}:\\ \0', "prompt", '"prompt"', '"messages"', "null", "é"])


@given(
    st.binary() | st.lists(PIECES).map("".join), st.sampled_from(["csv", "json", "jsonl", "txt"])
)
def test_any_bytes_give_rows_or_a_refusal(data, suffix):
    try:
        assert all(row.line >= 1 for row in read(data, f"a.{suffix}"))
    except Refusal as refusal:
        assert "\n" not in str(refusal)


@given(st.lists(st.text(st.sampled_from('ab ,;"\t\n|é')).map("x{}".format), min_size=1, max_size=9))
def test_what_the_csv_module_writes_comes_back(texts):
    for delimiter in ",;\t":
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter).writerows([("n", "prompt"), *enumerate(texts)])
        assert prompts(out.getvalue(), "a.csv") == texts
