"""Files as people save them give the prompts of the clean file, or a message with the cause."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordfold.base.errors import Refusal
from wordfold.files.prompts import Choices, examine
from wordfold.files.rows import BadRow

PROMPTS = ["Héllo, world; again", 'Say "hi"\n\ntwice ', "=1+1", "雨 007"]
LINES = [prompt for prompt in PROMPTS if "\n" not in prompt]


def reading(data, name, **choices):
    data = data.encode() if isinstance(data, str) else data
    return examine(data, name, Choices(**choices), 100, 10**6)


def read(data, name, **choices):
    return reading(data, name, **choices).rows()


def prompts(data, name, **choices):
    rows = read(data, name, **choices)
    return [getattr(row, "error", None) or row.conversation.prompt for row in rows]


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
    ("a.csv", 'id,prompt\n"1", "a, b" \n2, c', ["a, b", " c"]),
    ("a.csv", table(header=("Prompt ID", "Your prompt:"), above=[["Prompts"]]), PROMPTS),
    ("a.csv", table(";", ("Nr", "Question"), [["Class 4, spring"], []]), PROMPTS),
    (
        "a.csv",
        'Write a prompt\n"Hello, you"\nA, B\nC',
        ["Write a prompt", "Hello, you", "A, B", "C"],
    ),
    ("a.csv", "Questions\nWhy?\nHow?", ["Why?", "How?"]),
    ("a.tsv", 'n\tprompt\n1\t"Ja" means?\n2\t"Nein"\n3\t"Open', ['"Ja" means?', '"Nein"', '"Open']),
    ("a.txt", table("\t", ("Full name", "Your prompt"), [["Week 3", ""]]), PROMPTS),
    ("a.txt", "Why?\nhint,prompt,cue\nHow, then?", ["Why?", "hint,prompt,cue", "How, then?"]),
    ("a.txt", '{"b": 2}\nIs that JSON?', ['{"b": 2}', "Is that JSON?"]),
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
        ("a.csv", "Who,What\nAda,Why?", "--column one of 'Who', 'What'"),
        ("a.txt", "Who\tWhat\nAda\tWhy?", "--column one of 'Who', 'What'"),
        ("a.csv", "Class\nWeek\nDay\nWho,What\nAda,Why?", "--column one of 'Who', 'What'"),
        ("a.csv", "Nr,Your prompt", "no prompts"),
        ("a.csv", "Question,Text\n1,Why?", "Which column"),
        ("a.csv", "prompt,Prompt\na,b", r"'prompt \(A\)', 'Prompt \(B\)'"),
        ("a.csv", "prompt,answer,Answer\na,b,c", "two columns"),
        ("a.csv", "prompt," + "x" * 30_000 + "\na,b", "too many columns"),
        ("a.jsonl", '{"stem": "Which?", "options": ["a", "b"]}', "'stem', 'options'"),
        ("a.yml", "- Why?\n- How?", "YAML"),
        ("a.txt", "{\\rtf1 Why?}", "RTF"),
        ("a.docx", b"PK\x03\x04...", "Word"),
        ("a.xls", "<html>\n<table>", "workbook"),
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


def test_a_bad_row_keeps_its_place_and_its_number():
    rows = read('id,prompt\n1,"two\nlines"\n2,un,quoted\n3,\n4,fine', "a.csv")
    assert [(r.line, isinstance(r, BadRow)) for r in rows] == [(2, 0), (3, 1), (4, 1), (5, 0)]
    assert [row.stored_line for row in rows] == [2, 4, 5, 6] and rows[2].columns == {"id": "3"}
    assert [row.line for row in read("sep=;\nid;prompt\n\n1;a", "a.csv")] == [3]
    rows = read('{"prompt": "a"}\n{oops\n{"prompt": 3}\n{"prompt": "a", "prompt": "b"}', "a.jsonl")
    assert [isinstance(row, BadRow) for row in rows] == [False, True, True, True]
    assert [row.line for row in read('[\n"a",\n\n{"prompt":\n"b"},\n7]', "a.json")] == [2, 4, 6]


def test_a_conversation_is_grouped_at_its_last_user_turn():
    turns = [
        {"role": role, "content": f"{role} {n}"} for n in "12" for role in ("user", "assistant")
    ]
    [row] = read(json.dumps({"messages": turns, "answer": 7}), "a.jsonl")
    assert (row.conversation.messages(), row.answers) == (turns[:3], ("7",))


@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("cp1252", "Wie groß ist „Köln“?"),
        ("cp1252", "Is 20 °C warm?"),
        ("cp1250", "Proč je nebe modré? Řekni tři řeky."),
        ("cp1251", "Отчего зимой идёт снег?"),
        ("cp932", "空はなぜ青いのですか？"),
        ("utf-8", "é"),
        ("utf-8", "\x1b[1m"),
    ],
)
def test_the_encoding_is_worked_out(encoding, prompt):
    assert prompts(f"Name;Prompt\r\nA;{prompt}\r\n".encode(encoding), "a.csv") == [prompt]


def test_the_encoding_is_named_and_can_be_chosen():
    data = "prompt\nGrüße".encode("mac-roman")
    assert "encoding Windows-125" in reading(data, "a.csv").describe()
    assert prompts(data, "a.csv", encoding="mac-roman") == ["Grüße"]
    for encoding, cause in (("utf-8", "not text in utf-8"), ("zip", "no encoding 'zip'")):
        with pytest.raises(Refusal, match=cause):
            read(data, "a.csv", encoding=encoding)


def test_a_column_is_chosen_by_name_letter_or_number():
    text = "Woche 3\n\nWer;Frage\nB;Wo, und wann?\nAda;Wie?"
    for column in ("frage", "B", "2"):
        assert prompts(text, "a.csv", column=column) == ["Wo, und wann?", "Wie?"]
    assert prompts("Ada;Wo?\nBen;Wie?", "a.csv", column="B", header=False) == ["Wo?", "Wie?"]
    assert prompts("Frage\nWo?", "a.csv", column="Frage") == ["Wo?"]
    assert prompts("Frage\nWo?", "a.csv", header=True) == ["Wo?"]
    assert prompts('{"stem": "Wo?", "options": ["a"]}', "a.json", column="stem") == ["Wo?"]
    with pytest.raises(Refusal, match="no column 'Text'. It has 'Wer', 'Frage'"):
        read(text, "a.csv", column="Text")


def test_columns_give_a_row_its_settings():
    header = "System prompt;prompt;Compression;max new tokens;raw;Groups"
    good, plain, bad = read(f"{header}\nBe kind.;a;1,5;9;FALSE;red\n;b;;;;\n;c;lots;;;", "a.csv")
    settings = {"system": "Be kind.", "compression": 1.5, "max_new_tokens": 9, "raw": False}
    assert (good.settings, plain.settings) == (settings, {})
    assert good.columns["Groups"] == "red" and "compression must be" in bad.error


def turns(*pairs, role="role", content="content"):
    return [{role: speaker, content: text} for speaker, text in pairs]


ASKED = turns(("user", "Why?"))
BRIEFED = turns(("system", "Be kind."), ("user", "Why?"))
SHARED = turns(
    ("system", "Be kind."), ("human", "Why?"), ("gpt", "So."), role="from", content="value"
)
PARTS = [{"type": "text", "text": "Wh"}, {"type": "input_text", "text": "y?"}]
SHAPES = [
    (
        {"instruction": "Add.", "input": "1 2", "output": 3},
        turns(("user", "Add.\n\n1 2")),
        ("3",),
        {},
    ),
    ({"instruction": "Why?", "input": "", "output": "So."}, ASKED, ("So.",), {}),
    ({"id": 1, "conversations": SHARED, "system": "Be kind."}, BRIEFED, (), {}),
    ({"messages": turns(("developer", "Be kind."), ("user", PARTS))}, BRIEFED, (), {}),
    ({"custom_id": "a", "body": {"messages": ASKED, "max_tokens": 9999}}, ASKED, (), {}),
    ({"body": {"input": "Why?", "instructions": "Hm."}}, ASKED, (), {"system": "Hm."}),
    ({"prompt": "Why?", "system": "Hm.", "thinking": "Well…"}, ASKED, (), {"system": "Hm."}),
    ({"question": "Why?", "options": ["a"], "answer": {"text": ["a", "b"]}}, ASKED, ("a", "b"), {}),
    (BRIEFED, BRIEFED, (), {}),
]


@pytest.mark.parametrize(
    ("record", "messages", "answers", "settings"), SHAPES, ids=range(len(SHAPES))
)
def test_a_known_shape_is_read_alone_as_among_others(record, messages, answers, settings):
    line = json.dumps(record)
    files = [
        (line, "a.jsonl"),
        (f"{line}\n{line}", "a.jsonl"),
        (line, "a.json"),
        (f"[{line}]", "a.json"),
    ]
    rows = [row for file in files for row in read(*file)]
    found = [(row.conversation.messages(), row.answers, row.settings) for row in rows]
    assert found == [(messages, answers, settings)] * 5


def test_a_part_that_is_not_text_is_refused_by_name():
    picture = turns(("user", [*PARTS, {"type": "image_url"}]))
    assert "'image_url'" in read(json.dumps({"messages": picture}), "a.jsonl")[0].error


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
