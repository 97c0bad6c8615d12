"""The sets of prompts that the manual reports on."""

from demo.lab import prompt_sets
from wordfold.io.prompts.rows import row_from

PASSAGES = {
    f"Passage {n}." + " Filler." * 100: [
        {"prompt": f"Question: Which {n}.{k}?", "answer": [f"{n}.{k}"]} for k in range(4)
    ]
    for n in range(30)
}


def passage_of(line):
    return list(PASSAGES)[int(line["answer"][0].split(".")[0])]


def test_a_haystack_holds_its_questions_passage_once():
    lines = list(prompt_sets.haystacks(PASSAGES))
    assert len(lines) == 120 and len({line["context"] for line in lines}) == 15
    for line in lines:
        assert line["context"].split("\n\n").count(passage_of(line)) == 1
        assert len(line["context"]) > 5200


def test_a_needle_stands_once_in_its_text():
    assert all(line["context"].count(line["answer"]) == 1 for line in prompt_sets.needles(PASSAGES))


def test_each_question_is_judged_once_among_three():
    lines = list(prompt_sets.three_at_once(PASSAGES))
    assert len({line["answer"][0] for line in lines}) == len(lines) == 120
    for line in lines:
        assert line["prompt"].count("?") == 3 and f"Which {line['answer'][0]}?" in line["prompt"]


def test_a_chats_tenth_turn_asks_something_new_of_an_earlier_passage():
    lines = list(prompt_sets.chats(PASSAGES))
    assert lines
    for line in lines:
        conversation = row_from(1, line).conversation
        earlier = "".join(content for _, content in conversation.history)
        assert len(conversation.history) == 18
        assert passage_of(line) in earlier and conversation.prompt not in earlier
