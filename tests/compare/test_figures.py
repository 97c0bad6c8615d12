"""The evaluation's arithmetic, against sums on paper."""

import pytest

from wordfold.compare.evaluation import Condition, select
from wordfold.compare.figures import mean_interval, report, share_interval, table
from wordfold.io.prompts.rows import row_from


def passages(count, each=1):
    return [str(n // each) for n in range(count * each)]


def test_halves_keep_a_passage_together():
    rows = [row_from(n, f"Passage {n // 3}\n\nQuestion {n}") for n in range(60)]
    tune, rest = ({r.line // 3 for r in select(rows, half, None)} for half in ("tune", "report"))
    assert not tune & rest and len(tune | rest) == 20


@pytest.mark.parametrize("interval", [share_interval, mean_interval])
def test_the_interval_of_a_coin(interval):
    # 400 tosses: 0.5 ± 1.96 × 0.025. As 100 passages of four equal tosses, twice as wide.
    tosses = [n // 4 % 2 for n in range(400)]
    apart, together = interval(tosses, passages(400)), interval(tosses, passages(100, each=4))
    assert apart == pytest.approx({"value": 0.5, "low": 0.451, "high": 0.549}, abs=0.005)
    assert together == pytest.approx({"value": 0.5, "low": 0.402, "high": 0.598}, abs=0.01)


def test_a_share_of_all_or_none_is_still_unsure():
    # Wilson's bound for n of n is n ÷ (n + 1.96²).
    assert share_interval([True] * 8, passages(8)) == pytest.approx(
        {"value": 1, "low": 8 / 11.8416, "high": 1}
    )
    assert share_interval([False] * 8, passages(2, each=4)) == pytest.approx(
        {"value": 0, "low": 0, "high": 1 - 2 / 5.8416}
    )
    assert share_interval([], []) is None


def test_answers_gained_do_not_hide_answers_lost():
    outcomes = [(True, True)] * 3 + [(True, False)] + [(False, True)] * 2
    outcomes += [(True, None), (None, True)]
    same = {"tokens": 6, "groups": 4, "uncovered": 2, "kl": 0.5, "top1": 1}
    records = [
        same | {"passage": str(n), "standard_right": standard, "grouped_right": grouped}
        for n, (standard, grouped) in enumerate(outcomes)
    ]
    records.append(same | {"passage": "without a reference"})
    about = {"model": {"name": "m"}, "file": "f"}
    made = report({Condition("learned", "trained", 1.5): records}, about)
    [row] = made["rows"]
    assert (row["kept"]["value"], row["gained"], row["answerable"]) == (0.75, 2, 8)
    assert row["not_judged"] == 2 and "2 of 8" in table(made)
    assert (row["ratio"], row["cache_ratio"]) == (6 / 4, 8 / 6)
    assert (row["standard_right"], row["grouped_right"]) == (4, 5)
    assert "75% [30%, 95%], 3 of 4" in table(made) and "125%" not in table(made)


@pytest.mark.parametrize(
    ("values", "of"), [([0.1, 0.5, 0.9], ["a"] * 3), ([0.1] * 3, list("abc")), ([0, 0], list("ab"))]
)
def test_no_interval_has_a_width_of_zero(values, of):
    mean = pytest.approx(sum(values) / len(values))
    assert mean_interval(values, of) == {"value": mean, "low": None, "high": None}


def test_one_passage_gives_no_interval():
    same = {"tokens": 6, "groups": 4, "uncovered": 2, "top1": 1, "passage": "one"}
    marks = [{"kl": n, "standard_right": True, "grouped_right": n > 0} for n in range(5)]
    measured = {Condition("learned", "trained", 1.5): [same | each for each in marks]}
    made = report(measured, {"model": {"name": "m"}, "file": "f"})
    assert made["rows"][0]["kept"] == {"value": 0.8, "low": None, "high": None}
    assert "80%, 4 of 5" in table(made) and "[" not in table(made)
