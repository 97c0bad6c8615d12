"""All that stands before a question, as it was read and folded. Nothing writes in these caches."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from wordfold.compare.prefill import Prefilled
from wordfold.fold.cache.groups import HeadGroups
from wordfold.model.cache import KVCache


class Folded(NamedTuple):
    groups: HeadGroups
    cache: KVCache | None  # None if nothing was merged

    @property
    def nbytes(self) -> int:
        groups = self.groups
        tensors = (groups.ends, groups.weights, groups.scores, groups.needs)
        described = sum(tensor.nbytes for tensor in tensors if tensor is not None)
        return described + (self.cache.nbytes if self.cache else 0)


@dataclass(eq=False)
class KeptDocument:
    ids: list[int]
    whole: Prefilled
    _folds: dict[Hashable, Folded] = field(default_factory=dict)  # the last used comes last

    @property
    def nbytes(self) -> int:
        return self.whole.nbytes + self._folded_bytes

    def folded(self, how: Hashable) -> Folded | None:
        if how in self._folds:
            self._folds[how] = self._folds.pop(how)
        return self._folds.get(how)

    def keep(self, how: Hashable, folded: Folded) -> None:
        """Keeps a fold, and as many earlier ones as take no more room than the whole cache."""
        self._folds[how] = folded
        while len(self._folds) > 1 and self._folded_bytes > self.whole.nbytes:
            del self._folds[next(iter(self._folds))]

    @property
    def _folded_bytes(self) -> int:
        return sum(folded.nbytes for folded in self._folds.values())
