from demo.lab import haystacks, questions
from wordfold.files.rows import row_from


def test_questions_are_put_after_their_passage():
    passage = " ".join(
        f"The {name} ferry leaves the harbour at dawn and reaches the island before noon."
        for name in ("Anna", "Berta", "Clara", "Dora")
    )
    written = list(questions.questions([f"Question: Which is first?\nContext: {passage}", "Hi."]))
    assert len(written) == 2 and all(text.startswith(f"{passage}\n") for text in written)
    assert written[0].endswith("Which is first?")
    assert written[1].endswith("?") and all(w in passage for w in written[1][:-1].split()[-3:])


def test_a_haystack_holds_its_passage_once_and_ends_with_its_question():
    passages = [f"Passage {n}." + " Filler." * 100 for n in range(12)]
    rows = [row_from(1, {"prompt": f"{text}\n\nWhich?", "answer": "it"}) for text in passages]
    for passage, row in zip(passages, haystacks.haystacks(rows), strict=True):
        *parts, question = row["prompt"].split("\n\n")
        assert parts.count(passage) == 1 and len(set(parts)) == 7
        assert question == "Which?" and list(row["answer"]) == ["it"]
