"""Files as people save them give the prompts of the clean file, or a message with the cause."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordfold.io.prompts.reader import examine, read_good_prompts
from wordfold.io.prompts.rows import BadRow, Choices
from wordfold.schema.errors import Refusal

PROMPTS = ["Héllo, world; again", 'Say "hi"\n\ntwice ', "=1+1", "雨 007"]
LINES = [prompt for prompt in PROMPTS if "\n" not in prompt]


def reading(data, name, **choices):
    data = data.encode() if isinstance(data, str) else data
    return examine(data, name, Choices(**choices), 100, 10**6)


def read(data, name, **choices):
    return reading(data, name, **choices).rows()


def prompts(data, name, **choices):
    rows = read(data, name, **choices)
    return [getattr(row, "error", None) or row.joined().conversation.prompt for row in rows]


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
    assert rows[2].columns == {"id": "3"}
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


@pytest.mark.parametrize("other_rows", ["", "A;Why?\r\n" * 40, "7;12\r\n" * 40], ids=len)
@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("Wie groß ist „Köln“?", "groß"),
        ("Is a jalapeño hot?", "jalapeño"),
        ("What’s a noun?", "What’s"),
        ("Is 20 °C warm? Let’s see.", "°C"),
        ("It costs £5 – why?", "£5"),
        ("Il est à Paris", "à"),
        ("Qual é a capital?", "é"),
        ("Is it naïve?", "naïve"),
        ("Hvað er þetta?", "Hvað"),
        ("Is 5 € much?", "€"),
    ],
)
def test_a_western_spreadsheet_is_read_and_a_word_of_it_is_shown(prompt, word, other_rows):
    text = f"Name;Prompt\r\n{other_rows}B;{prompt}\r\n"
    file = reading(text.encode("cp1252"), "a.csv")
    assert file.rows()[-1].conversation.prompt == prompt
    assert f"read as cp1252, which gives {word!r}" in file.notes()[0]
    assert "--encoding" in file.describe()


@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("utf-32-le", "Café?"),
        ("utf-32-be", "Café?"),
        ("utf-8", "é"),
        ("utf-8", "\x1b[1m"),
        ("utf-8", "Is <meta charset=windows-1252> passé?"),
    ],
)
def test_unicode_is_detected_and_goes_without_a_note(encoding, prompt):
    file = reading(f"Name;Prompt\r\nA;{prompt}\r\n".encode(encoding), "a.csv")
    assert [row.conversation.prompt for row in file.rows()] == [prompt]
    assert not file.notes()


@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("cp932", "空はなぜ青いのですか？"),
        ("gb18030", "天空为什么是蓝色的？"),
        ("big5", "天空為什麼是藍色的？"),
        ("cp1251", "Отчего зимой идёт снег?"),
    ],
)
def test_another_encoding_is_never_misread_in_silence_and_can_be_named(encoding, prompt):
    data = f"Name;Prompt\r\nA;{prompt}\r\n".encode(encoding)
    file = reading(data, "a.csv")
    assert file.questions or "read as cp1252" in file.notes()[0]
    assert prompts(data, "a.csv", encoding=encoding) == [prompt]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_at_the_end_of_a_long_file_decides_its_encoding(encoding):
    text = ("Why? " * 1000 + "\n") * 90 + "Café?"
    assert prompts(text.encode(encoding), "a.txt")[-1] == "Café?"


def test_a_program_is_warned_of_a_file_that_is_not_unicode(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes("Who was Gödel?".encode("cp1252"))
    with pytest.warns(UserWarning, match="a.txt: .* cp1252, which gives 'Gödel'"):
        read_good_prompts(path)


def test_a_file_that_is_not_text_in_the_detected_encoding_is_asked_about():
    data = "prompt\nWhy is it Ťava?".encode("cp1250")
    assert [question.choice for question in reading(data, "a.csv").questions] == ["encoding"]
    assert prompts(data, "a.csv", encoding="cp1250") == ["Why is it Ťava?"]


TWO = ["Name a river.", "Why is snow white?"]
LIST = "\n".join(TWO)


def rows_under(top, row="{n},{prompt}"):
    rows = (row.format(n=n, prompt=prompt) for n, prompt in enumerate(TWO, 1))
    return "\n".join([top, *rows]).lstrip("\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", LIST),
        ("a.csv", rows_under("Name,Question,Answer", "Ada,{prompt},It is so.")),
        ("a.csv", rows_under("Name,Question,Notes", "Ada,{prompt},She was late today.")),
        ("a.csv", rows_under("Rate your prompt,Question")),
        ("a.csv", rows_under("Question,Rate your prompt", "{prompt},Good")),
        ("a.csv", rows_under("Name,Essay prompt", "Ada,{prompt}")),
        ("a.csv", rows_under("Year:,8\nTeacher:,Mr Li\nName,Question", "Ada,{prompt}")),
        ("a.csv", rows_under("Teacher,Mr Li\n\nName,Question", "Ada,{prompt}")),
        ("a.csv", rows_under("Teacher,Mr Li,Room,B\nName,Question", "Ada,{prompt}")),
        ("a.csv", rows_under("Question:,What do models know?\n\nNr,Prompt")),
        ("a.csv", rows_under("Who,,Prompt\nName,Team,Text", "Ada,red,{prompt}")),
        ("a.csv", rows_under("Questions\nNr,Question")),
        ("a.csv", rows_under("kind,question", "text,{prompt}")),
        ("a.csv", f"Homework\nQuestion\n{LIST}"),
        ("a.csv", f"Homework, week 2\nHand it in today.\n\nYour question\n{LIST}"),
        ("a.csv", f"Prompts\n\nQuestion\n{LIST}"),
        ("a.csv", f"Class:,8A\n\nQuestion\n{LIST}"),
        ("a.txt", f"Homework\n\nQuestion\n{LIST}"),
        ("a.txt", "\n\n=====\n\n".join(TWO) + "\n* * *\n"),
        ("a.csv", "\n---\n".join(TWO)),
        ("a.txt", f"---\n{LIST}\n---"),
    ],
)
def test_what_is_plain_is_read_without_a_question(name, text):
    assert prompts(text, name) == TWO


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "text",
    [
        "name a river\nwhy is snow white\n\ncount to ten\nsay hello",
        "Name a river.\n\nWhy is snow white?\nCount to ten.\nSay hello.",
        "Name a river.\nCount to ten.\n\nWhy is snow white?\nSay hello.",
        "Name a river\n\nCount to ten\n\nSay hello",
        "Once upon a time\nWhy is snow white?\nThe capital of Peru is",
        "cat\ndog\nbird",
        "Explain gravity\nName a river\nWhy is snow white",
        "Name a river, please.\nWhy, then, is snow white?\nSay hello.",
        "雪为什么是白的？\n说出一条河。",
    ],
)
def test_a_plain_list_is_never_asked_about(name, text):
    assert prompts(text, name) == [line for line in text.split("\n") if line]


POEM, TALE = "Finish this:\nRoses are red", "Tom has a cat.\nWho has a cat?"
DOUBTS = [
    ("a.csv", f"Homework 2\n\n{LIST}", {"header": True}, TWO),
    ("a.txt", f"Homework 2\nClass 8A\n\n{LIST}", {"header": True}, TWO),
    ("a.csv", f"Pregunta\n{LIST}", {"header": True}, TWO),
    ("a.csv", f"Deberes 2\n\nPregunta\n{LIST}", {"header": True}, TWO),
    ("a.csv", f"Hello\n{LIST}", {"header": False}, ["Hello", *TWO]),
    ("a.csv", f"Be quick.\nQuestion\n{LIST}", {"header": True}, TWO),
    ("a.csv", rows_under("", "Ada,{prompt}"), {"header": False, "column": "B"}, TWO),
    ("a.csv", rows_under(""), {"column": "2"}, TWO),
    ("a.csv", rows_under("Week 2\n"), {"header": True, "column": "B"}, TWO),
    ("a.csv", rows_under("Nr,What would you ask?"), {"header": True, "column": "B"}, TWO),
    ("a.csv", rows_under("Timestamp,What would you ask?"), {"column": "B"}, TWO),
    (
        "a.csv",
        rows_under("Klasse,8A\n\nWer,Frage", "Ada,{prompt}"),
        {"header": True, "column": "B"},
        TWO,
    ),
    (
        "a.csv",
        rows_under("Who,,Prompt\nName,Team,Wording", "Ada,red,{prompt}"),
        {"column": "C"},
        TWO,
    ),
    ("a.csv", rows_under("Question,Text"), {"column": "Text"}, TWO),
    ("a.csv", rows_under("Prompt,Text"), {"column": "Text"}, TWO),
    ("a.csv", "Body,Question\nIt snows.,Why?", {"context": "Body"}, ["It snows.\n\nWhy?"]),
    (
        "a.csv",
        "My science homework\n\nname a river\nsay it twice",
        {"header": True},
        ["name a river", "say it twice"],
    ),
    ("a.csv", rows_under("", "{n},question,{prompt}"), {"column": "C"}, TWO),
    ("a.csv", rows_under("Klasse:,8A\n\nWer,Frage", "Ada,{prompt}"), {"column": "B"}, TWO),
    ("a.csv", rows_under("Questions\nWer;Frage", "Ada;{prompt}"), {"column": "B"}, TWO),
    ("a.csv", rows_under("Score your prompt,Ask it"), {"column": "Ask it"}, TWO),
    ("a.csv", rows_under("Ask it,Rate my prompt", "{prompt},Good"), {"column": "A"}, TWO),
    ("a.csv", rows_under("Question,Your prompt", "Is it so?,{prompt}"), {"column": "B"}, TWO),
    ("a.csv", rows_under("prompt,text", "{prompt},It is so."), {"context": "none"}, TWO),
    (
        "a.csv",
        f"Lektüre,Question\n{'So. ' * 50},Why?",
        {"context": "Lektüre"},
        ["So. " * 50 + "\n\nWhy?"],
    ),
    ("a.txt", f"{POEM}\n\n{TALE}", {"split": "blocks"}, [POEM, TALE]),
    ("a.txt", f"{TALE}\n\n{TALE}", {"split": "blocks"}, [TALE, TALE]),
    ("a.txt", f"Read.\n\n{TALE}\n---\nWhy?", {"split": "blocks"}, [f"Read.\n\n{TALE}", "Why?"]),
    ("a.txt", f"{LIST}\n---\n{LIST}", {"split": "lines"}, TWO * 2),
]


@pytest.mark.parametrize(("name", "text", "answers", "expected"), DOUBTS, ids=range(len(DOUBTS)))
def test_two_likely_readings_stop_at_the_flag_that_tells_them_apart(name, text, answers, expected):
    assert [question.choice for question in reading(text, name).questions] == list(answers)
    with pytest.raises(Refusal, match=".*".join(f"--{choice}" for choice in answers)):
        read(text, name)
    assert prompts(text, name, **answers) == expected


def test_a_chosen_column_never_costs_the_first_row():
    assert prompts(rows_under(""), "a.csv", column="B") == TWO
    unnamed = "Name,Question,\nAda,Hi,late\nBen,Why?,"
    assert prompts(unnamed, "a.csv", column="Question") == ["Hi", "Why?"]
    with pytest.raises(Refusal, match="--no-header"):
        read(rows_under("", "Ada,{prompt}"), "a.csv", column="B")


READ_FIRST, TO_PICK = "It snows.\n\nWhy?", "Why?\n\nA. Cold\nB. Wet"
JOINED = [
    *(
        ({name: "It snows.", "Question": "Why?"}, READ_FIRST, ())
        for name in ("context", "Passage", "document", "article", "Reading text")
    ),
    ({"input": "Why?", "context": "It snows."}, READ_FIRST, ()),
    ({"prompt": "Why?", "context": "It snows."}, READ_FIRST, ()),
    ({"prompt": READ_FIRST, "context": "It snows."}, READ_FIRST, ()),
    ({"instruction": "It snows.", "question": "Why?"}, READ_FIRST, ()),
    ({"question": "Why?", "documents": ["It snows."]}, READ_FIRST, ()),
    ({"question": "Why?", "article": "17"}, "Why?", ()),
    ({"instruction": "Why?", "output": "So", "text": "### Why? ### So"}, "Why?", ("So",)),
    ({"question": "Why?", "choices": ["Cold", "Wet"], "answer": 1}, TO_PICK, ("B", "Wet")),
    ({"question": "Why?", "A": "Cold", "B": "Wet", "answer": "b"}, TO_PICK, ("B", "Wet")),
    (
        {"question": "Why?", "Option A": "Cold", "Option B": "Wet", "Correct": "Wet"},
        TO_PICK,
        ("Wet",),
    ),
    (
        {
            "question": "Why?",
            "choices": {"label": ["A", "B"], "text": ["Cold", "Wet"]},
            "answerKey": "A",
        },
        TO_PICK,
        ("A", "Cold"),
    ),
    ({"prompt": "Why?", "options": {"temperature": 0}}, "Why?", ()),
    *(
        ({"question": "Why?", name: "So"}, "Why?", ("So",))
        for name in (
            "expected",
            "Expected answer",
            "correct_answer",
            "Reference",
            "Solution",
            "Target",
        )
    ),
    ({"question": "Why?", "Answer": "No idea", "Correct answer": "So"}, "Why?", ("So",)),
    ({"question": "Why?", "Answer 1": "So", "Answer 2": "Thus"}, "Why?", ("So", "Thus")),
    ({"question": "Why?", "answer": "3*400=<<3*400=1200>>1200\n#### 1,200"}, "Why?", ("1,200",)),
    ({"problem": "Why?", "solution": r"So $\boxed{12}$."}, "Why?", ("12",)),
]


@pytest.mark.parametrize(("record", "prompt", "answers"), JOINED, ids=range(len(JOINED)))
def test_a_row_has_its_passage_its_options_and_its_references(record, prompt, answers):
    files = [(json.dumps(record), "a.jsonl")]
    if all(isinstance(value, str) for value in record.values()):
        out = io.StringIO()
        csv.writer(out).writerows([record, record.values()])
        files.append((out.getvalue(), "a.csv"))
    for [row] in (read(*file) for file in files):
        joined = row.joined()
        assert (joined.conversation.prompt, row.answers, joined.settings) == (prompt, answers, {})


def test_a_passage_is_the_rows_document_and_a_documents_number_is_not():
    for name in ("context", "document"):
        [row] = read(f"{name},question\nIt snows.,Why?\n", "a.csv")
        assert (row.conversation.prompt, row.settings) == ("Why?", {"document": "It snows."})
    [row] = read("document,question\n17,Why?\n", "a.csv")
    assert (row.settings, row.columns) == ({}, {"document": "17"})
    twice = {"context": "It snows.", "question": "Why?", "settings": {"document": "It rains."}}
    [row] = read(json.dumps(twice), "a.jsonl")
    assert "also a document in its settings" in row.error


def test_what_the_other_columns_do_is_announced():
    text = "Week 2\nsystem,seed,context,question,expected\nBe kind.,,It snows.,Why?,So"
    assert reading(text, "a.csv").describe() == (
        "a.csv: 1 row from column 'question' (encoding ascii). A row is passed over at the "
        "top. Each prompt is joined from 'context', 'question'. References come from "
        "'expected'. Column 'system' sets the system message for each row that has a value there."
    )


def test_tool_turns_are_left_out_after_the_prompt_and_refused_before_it():
    asked = {"role": "user", "content": "Why?"}
    call, result = {"role": "assistant", "tool_calls": [{}]}, {"role": "tool", "content": "4"}
    as_a_part = {"role": "user", "content": [{"type": "tool_result", "content": "4"}]}
    for later in ([call, result], [as_a_part], [{"type": "function_call"}]):
        assert prompts(json.dumps({"messages": [asked, *later]}), "a.jsonl") == ["Why?"]
    assert "tool" in prompts(json.dumps({"messages": [call, result, asked]}), "a.jsonl")[0]


def test_the_encoding_is_named_and_can_be_chosen():
    data = "prompt\nGrüße".encode("mac-roman")
    assert "read as cp1252, which gives 'GrŸ§e'" in reading(data, "a.csv").describe()
    chosen = reading(data, "a.csv", encoding="mac-roman")
    assert "read as mac-roman, which gives 'Grüße'" in chosen.describe()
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
    assert prompts('{"stem": "Wo?", "tags": ["a"]}', "a.json", column="stem") == ["Wo?"]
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
    ({"question": "Why?", "tags": ["a"], "answer": {"text": ["a", "b"]}}, ASKED, ("a", "b"), {}),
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


def test_the_last_line_of_a_block_is_no_heading():
    assert prompts("Add:\n1 and 2\n---\nWhy?", "a.txt", split="blocks") == ["Add:\n1 and 2", "Why?"]
