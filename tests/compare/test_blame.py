"""The searches, on made-up groups whose harm simply adds up."""

import pytest

from wordfold.compare.explain.search import BlameSearch, reliefs, smallest_split
from wordfold.compare.explain.trials import Outcome

GROUPS = list(range(48))


class MadeUp:
    """Every trial costs one position. The answer holds once all the culprits are split."""

    def __init__(self, harms):
        self.harms, self.merged, self.tried, self.spent = harms, GROUPS, {}, 0

    def cost(self, split):
        return 1

    def extra_positions(self, split):
        return len(split)

    def measure(self, *splits):
        for split in set(splits) - self.tried.keys():
            left = sum(harm for place, harm in self.harms.items() if place not in split)
            self.tried[split] = Outcome(left + 0.001 * (len(GROUPS) - len(split)), left, not left)
            self.spent += 1
        return [self.tried[split] for split in splits]
        yield


def finish(routine):
    with pytest.raises(StopIteration) as ended:
        next(routine)
    return ended.value.value


@pytest.mark.parametrize("culprit", [0, 7, 20, 33, 47])
def test_an_unsuspected_culprit_is_found_in_a_third_of_the_trials(culprit):
    splitter = MadeUp({culprit: 1.0})
    search = BlameSearch(splitter, GROUPS)
    finish(search.start(16))
    finish(search.refine(16))
    assert max(search.blocks, key=search.removes) == {culprit} and splitter.spent <= 16
    assert sorted(place for block in search.blocks for place in block) == GROUPS


@pytest.mark.parametrize("culprits", [{5}, {3, 40}, {1, 17, 30, 31}])
@pytest.mark.parametrize("budget", [0, 200])
def test_a_mend_always_holds_and_with_time_is_the_smallest(culprits, budget):
    splitter = MadeUp(dict.fromkeys(culprits, 1.0))
    search = BlameSearch(splitter, GROUPS)
    finish(search.start(12))
    mend = finish(smallest_split(splitter, reliefs(splitter, search.blocks, GROUPS), budget))
    assert mend == culprits if budget else mend >= culprits
