"""The maths against values worked out on paper."""

import math

import pytest
import torch

from wordfold.base.errors import WordfoldError
from wordfold.decoding import measures
from wordfold.decoding.measures import Distribution


def logs(*chances):
    return torch.tensor(chances).log()


def test_entropy_and_kl_in_bits():
    p, q = Distribution(logs(0.5, 0.25, 0.25) + 3), Distribution(logs(0.25, 0.25, 0.5))
    assert p.entropy == pytest.approx(1.5)
    assert p.kl_to(q) == pytest.approx(0.5 * 1 + 0 + 0.25 * -1)
    assert Distribution(logs(0.5, 0.5)).kl_to(Distribution(logs(0.25, 0.75))) == pytest.approx(
        1 - math.log2(3) / 2
    )


def test_attention_entropy_diff():
    # Head one: 1.5 bits, and 1 without its own position. Head two: 1.5, and H(2/3, 1/3).
    scores = torch.stack([logs(0.25, 0.25, 0.5), logs(0.5, 0.25, 0.25)])
    expected = (0.5 + 1.5 - (math.log2(3) - 2 / 3)) / 2
    assert measures.attention_entropy_diff(scores) == pytest.approx(expected)
    assert measures.attention_entropy_diff(torch.tensor([[0, 0, 500.0]])) == pytest.approx(-1)


def test_first_divergence():
    assert measures.first_divergence([1, 2], [1, 2]) is None
    assert measures.first_divergence([1, 2], [1, 3]) == measures.first_divergence([1], [1, 2]) == 1


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_logits_that_are_not_finite_are_an_error(bad):
    with pytest.raises(WordfoldError, match="not finite"):
        Distribution(torch.tensor([0, bad, 1]))
