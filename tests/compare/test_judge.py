"""The judge, on model-labelled answers. None means that it must give no mark."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordfold.compare.verdicts import is_right

SUM = "What is 10 - 5?"
APPLES = "I had 10 apples and ate 5. How many are left?"
EGGS = "Ducks lay 16 eggs. Jo uses 7 and sells the rest for $2 each. How much does she make?"
ACT = "The act passed in 1981. It was changed in 1983.\n\nQuestion: When did the act pass?"
GAME = "They scored 11 points in 3 minutes.\n\nQuestion: How many points did they score?"
MAGNET = "What does a magnet attract?\n\nA. iron\nB. wood\nC. cast iron\nD. vitamin C"
NUMBERED = "Which is a metal?\n\n1. wood\n2. iron"
BIGGER = "Which city is bigger, Lima or Cusco?"
PERU = "What is the capital of Peru?"

# (prompt, reference): {answer: mark}
CASES = {
    (SUM, "5"): {
        True: ["5", "10 - 5 = 5", "10 - 5 is 5.", "It is five.", "Take 5 from 10 and you get 5."],
        False: ["10 5 is 15.", "10 - 5 = 15", "10 minus 5 equals 4.", "It is not 5.", "10 - 5"],
        None: ["It is 4 or 5.", "It is 15. Check: 10 - 5 = 5."],
    },
    ("", "5"): {
        True: ["The answer is 5, because 2 + 3 = 5.", "It is 5, not 6.", r"So $\boxed{5}$."],
        False: ["10 5 is 15.", "2 + 3 = 5, and 5 * 2 = 10.", "It is 5. Actually, it is 6.", "No."],
        None: ["3, 4, 5, 6", "It is between 3 and 5.", "It is more than 5.", "Is it 5?"],
    },
    (APPLES, "5"): {
        True: ["There are 5 left.", "You had 10 and ate 5, so 5 are left."],
        False: ["You ate 5 apples, so 15 are left."],
        None: ["Take 5 from 10.", "You had 10 apples and ate 5."],
    },
    ("What is 12/4?", "3"): {True: ["12/4 = 3"], False: ["12/4 is 4."], None: ["12/4"]},
    ("Tom has 3 pens and buys 3. He loses 3. How many pens has he?", "3"): {
        False: ["Tom has 3 pens and buys 3. He has 9 pens."]
    },
    ("The club has 40 members and 3 coaches. How many members has it?", "40"): {
        True: ["The club has 40 members."]
    },
    ("Of 90 men, 40 left the fort.\n\nHow many left the fort?", "40"): {
        True: ["40 left the fort."]
    },
    ("", "12 cm^2"): {True: ["The area is 12 cm².", "12 square centimetres"]},
    ("", "9:30 AM"): {True: ["at 9:30 a.m."], False: ["at 9:30 pm"]},
    ("", "1/1000"): {True: ["0.001"], False: ["0.01"]},
    ("", r"1\frac{1}{2}"): {True: ["1 1/2"]},
    ("", r"\{1,2\}"): {True: ["{2, 1}"], False: ["{1, 3}"]},
    ("", "contains: Lima"): {True: ["The capital of Peru is Lima."], False: ["Cusco"]},
    ("", "regex: L.*"): {None: ["Lima"]},
    (EGGS, "18"): {
        True: [
            "16 - 7 = 9 eggs.\n9 * 2 = 18.\n#### 18",
            "1. She has 16 - 7 = 9 eggs.\n2. She makes 9 x $2 = $18.",
            "She sells 9 eggs. So she makes $18 a day.",
        ],
        False: ["16 + 2 = 18 eggs. 18 * 2 = 36. So she makes $36.", "9 * 2 = 18\nThe answer is 20"],
        None: ["16 + 2 = 18 eggs.\nNext she"],
    },
    (ACT, "1981"): {
        True: ["It passed on 30 October 1981.", "In 1981. It was changed in 1983."],
        False: ["It passed in 1983.", "The act passed in 1983. A draft came in 1981.", "Long ago."],
    },
    (GAME, "11"): {True: ["They scored 11 points in 3 minutes."], None: ["3 points in 11 minutes"]},
    ("Which is larger, 5 or 7?", "7"): {
        True: ["7 is larger than 5."],
        False: ["5 is larger than 7"],
    },
    ("It takes the sum of all moves, or steps, that it makes.\n\nWhat does it take?", "moves"): {
        True: ["It is the sum of all moves, or steps, that it makes."],
        None: ["It takes moves or time."],
    },
    ("", "19.3%"): {True: ["30,547 (19.3%) had no husband."]},
    ("", "Frederick"): {True: ["Frederick, Elector of Brandenburg"]},
    ("", "1,000"): {True: ["About 1000 people.", "one thousand"], False: ["1,000,000"]},
    ("", "four"): {True: ["There were 4.", "Four teams played."], False: ["twenty-four"]},
    ("", "340 miles"): {
        True: ["It is 340 mi away.", "340", "It is 340 miles (550 km)."],
        False: ["It is 340 km.", "It is 34 miles."],
        None: ["It is 547 km."],
    },
    ("", "100 °C"): {True: ["At 100 degrees Celsius."], False: ["At 100 °F."]},
    ("", "$4"): {True: ["4 dollars"], False: ["€4", "4 cents"]},
    ("", "50%"): {True: ["0.5"], False: ["0.5%"], None: ["Half of them."]},
    ("", "3.14"): {False: ["3.2"], None: ["3.14159"]},
    ("", "0.75"): {True: [r"It is $\frac{3}{4}$."], False: [r"It is $\frac{0.75}{4}$."]},
    ("Wie viele Beine hat ein Hund?", "4"): {True: ["Er hat 4."], None: ["Er hat vier Beine."]},
    ("", "A"): {
        True: [
            "A",
            "a) Paris",
            "It is A.",
            "**A**",
            "A is correct.",
            "Not B, but A.",
            "A. B is bad",
        ],
        False: ["B. A magnet attracts iron.", "It is a dog: B", "It is not A.", "(b)"],
        None: ["A magnet attracts iron.", "A or B", "A. iron\nB. wood", "Both A and B."],
    },
    ("", "C"): {
        True: ["A is wrong. The answer is (C).", "I think it's C.", "Vitamin C."],
        False: ["Water boils at 100 °C, so B.", "B. Vitamin C is in it.", "At 100 C it boils: B"],
    },
    ("", "I"): {
        True: ["The answer is I."],
        False: ["The answer is C, because I added both sides."],
    },
    ("", "A, C"): {True: ["C and A"], False: ["B"], None: ["A or C"]},
    (MAGNET, "A"): {
        True: ["It attracts iron.", "A. iron", "A magnet attracts iron, not wood."],
        False: ["wood", "It attracts cast iron.", "B. A magnet attracts iron.", "Vitamin C"],
        None: ["B. iron", "Iron and wood.", "I can't say."],
    },
    (MAGNET, "iron"): {True: ["A"], False: ["C. cast iron"]},
    (NUMBERED, ("2", "iron")): {True: ["2", "Option 2.", "Iron."], False: ["1. wood"]},
    ("", "No"): {
        True: ["No, it isn't.", "The answer is no.", "False.", "no it is not"],
        False: ["Yes, there is no doubt.", "Yes. No one denies it."],
        None: ["No one knows.", "Yes and no.", "It is luminous."],
    },
    ("", "True"): {
        True: ["Yes.", "True or false? It is true."],
        False: ["That is not true.", "False. The true value is 7."],
        None: ["It is a true story."],
    },
    (PERU, "Lima"): {
        True: ["It is Lima, not Cusco.", "It is not Cusco but Lima.", "Not only Lima is big."],
        False: ["It is not Lima.", "It isn't Lima, it is Cusco.", "Cusco rather than Lima."],
        None: [
            *["Lima or Cusco.", "It is Lima, Cusco or Quito.", "I don't think that it is Lima."],
            *["Cusco, Lima, Quito", "1. Cusco\n2. Lima", "Lima. Actually, it is Cusco."],
            *["Some say Lima, but the answer is Cusco.", "It has Cusco, Lima and Quito."],
            *["Lima is not the capital.", "Is it Lima? I can't say."],
        ],
    },
    ("What did they not allow?", "dogs"): {True: ["They did not allow dogs."]},
    (BIGGER, "Lima"): {
        True: ["Lima.", "Lima is bigger.", "Lima is bigger than Cusco."],
        False: ["Cusco is bigger than Lima.", "Cusco."],
        None: ["Lima is smaller than Cusco.", "Lima and Cusco are cities."],
    },
    ("Who wrote Emma's diary?", "Emma"): {True: ["Emma did."], None: ["Emma's diary is by Bob."]},
    ("Who won?", "the Denver Broncos"): {
        True: ["Denver Broncos won it."],
        False: ["The Denver Nuggets won."],
        None: ["The Broncos won."],
    },
    ("", "18 February 2007"): {
        True: ["On February 18th, 2007.", "2007-02-18", "Feb. 18, 2007", "18/02/2007"],
        False: ["8 February 2007", "18 February 2008"],
        None: ["On 18 February."],
    },
    ("", "2026-03-04"): {True: ["4 March 2026"], False: ["3 April 2026"], None: ["3/4/2026"]},
    ("", "20–18"): {True: ["It ended 20-18."], False: ["2"]},
    ("Write 0.75 as a fraction.", r"\frac{3}{4}"): {
        True: ["It is 3/4.", r"0.75 is $\dfrac34$.", r"$\frac{75}{100} = \frac{3}{4}$"],
        False: [r"It is $-\frac{3}{4}$.", "It is 4/3.", "It is not 3/4.", r"\boxed{\frac{1}{4}}"],
        None: ["0.75", "Three quarters.", "3/4 or 4/3"],
    },
    ("", r"90^\circ"): {True: ["It has 90 degrees.", "$90^{\\circ}$"], False: ["It has 180°."]},
    ("", r"\text{Tuesday}"): {True: ["Tuesday."], False: ["Monday."]},
    ("", r"Counting them gives $\boxed 7$."): {True: ["There are 7 days."], False: ["8"]},
    ("", "(3,8)"): {
        True: ["The point is (3, 8).", r"$\left(3, 8\right)$"],
        False: ["The point is (8, 3).", "It is 3.8."],
        None: ["x = 3 and y = 8"],
    },
    ("", "(1,6)"): {False: ["The range is [1,6).", "[1, 6]"]},
    ("", r"(-\infty, 3]"): {True: ["It is (-∞, 3]."], False: ["It is (-∞, 3)."]},
    ("", r"2\sqrt{2}"): {True: ["It is 2√2.", r"\(\sqrt{8}\)"], False: ["2"], None: ["2.83"]},
    ("Expand (x+1)(x-1).", "x^2-1"): {
        True: ["It is x² - 1.", "(x+1)(x-1) = x^2 - 1"],
        False: ["(x+1)(x-1) is x^2 + 1.", "(x+1)(x-1) = x^2 + 1"],
    },
}
LABELLED = [
    (prompt, reference, answer, mark)
    for (prompt, reference), by_mark in CASES.items()
    for mark, answers in by_mark.items()
    for answer in answers
]


@pytest.mark.parametrize(("prompt", "reference", "answer", "mark"), LABELLED)
def test_a_mark_is_true_or_there_is_none(prompt, reference, answer, mark):
    references = [reference] if isinstance(reference, str) else reference
    assert is_right(answer, references, prompt=prompt) is mark


@pytest.mark.slow
def test_a_huge_power_is_not_judged_and_the_next_formula_is():
    with ThreadPoolExecutor() as threads:
        huge = threads.submit(is_right, "It is 9^{9^{9^{9}}}.", [r"\frac{1}{2}"])
        assert huge.result(timeout=60) is None
        assert threads.submit(is_right, "It is 2/4.", [r"\frac{1}{2}"]).result(timeout=60) is True


def test_a_formula_brings_no_sympy_into_this_process():
    program = (
        "import sys; from wordfold.compare.judge.kinds import judge;"
        "print(judge('It is 2/4.', [r'\\frac12'], ''), 'sympy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"True", b"False"]


PIECES = st.sampled_from([*"AB5(),.?=-\n$ ", " or ", " not ", "10", "yes", "answer is ", "Lima"])
TEXTS = st.lists(PIECES).map("".join) | st.text()


@settings(deadline=None, max_examples=300)
@given(TEXTS, st.sampled_from(["A", "5", "no", "Lima", "?", "4 May 2020", "5 km"]), TEXTS)
def test_any_answer_gets_one_of_the_three_marks(answer, reference, prompt):
    assert is_right(answer, [reference], prompt=prompt) in (True, False, None)
