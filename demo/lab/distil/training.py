"""Trains a forecaster on batches of lessons, and examines it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.fold.cache.forecast.features import Features
from wordfold.fold.cache.forecaster import Forecaster2
from wordfold.fold.cache.observation import MOST_NEED
from wordfold.fold.cache.prompt_cache import WINDOW, PromptCache
from wordfold.model.measures import kl_bits
from wordfold.model.network import Network

from .branches import PADDING, Branches, Caches, padded, prefill
from .folding import BatchFold
from .lessons import Lesson

_COMPRESSIONS = (4.0, 11.0)  # between which each lesson's is drawn
_EXAMINED_COMPRESSIONS = (4, 8)
_KL_GROWTH = 1.5  # a lesson's KL is divided by this power of its compression
_PULLS = {"need": 0.5, "stakes": 1.0, "weights": 1.0}  # the usual length of each gradient
_LONGEST_PULL = 2.0  # times the usual
_MEMORY = 0.98  # of the running mean of a gradient's length


class Batch:
    """Some lessons, as the model reads them unfolded."""

    @torch.no_grad()
    def __init__(self, network: Network, lessons: Sequence[Lesson]) -> None:
        device = network.device
        self._network = network
        self.sees_question = lessons[0].sees_question
        self.whole, queries = prefill(network, [each.text for each in lessons], WINDOW)
        self.seen = []
        for parts in zip(self.whole.keys, self.whole.values, queries, strict=True):
            keys, values, last_queries = ([part.flatten(0, 1)] for part in parts)
            as_one_layer = PromptCache(keys, values, last_queries)
            self.seen.append(Features.of(as_one_layer, self.sees_question, device))

        rows = [each.rows for each in lessons]
        self._ids = padded([[row.id for row in own] for own in rows], device)
        self._branches = padded([[row.branch for row in own] for own in rows], device, PADDING)
        weights = padded([[float(row.weight) for row in own] for own in rows], device)
        self._counted = weights.nonzero(as_tuple=True)
        self._weights = weights[self._counted]
        watched = padded([[float(row.is_watched) for row in own] for own in rows], device)
        shares = (watched / watched.sum(1, keepdim=True))[:, None, None]
        needs = []

        def watch(attention: Tensor) -> None:
            needs.append((shares @ attention.square().sum(2))[:, :, 0, 1:])

        hidden = Branches(network, self.whole, watch).read(self._ids, self._branches)
        self._logits = network.logits(hidden[self._counted])
        self.needs = torch.cat(needs, 1).clamp(max=MOST_NEED)  # [texts, heads, tokens]

    def forecast(self, forecaster: Forecaster2) -> dict[str, Tensor]:
        """Returns the logs that are trained, with the heads of all texts on one axis."""
        forecasts, needs = zip(*map(forecaster.with_own_need, self.seen), strict=True)
        return {
            "need": torch.stack(needs),
            "stakes": F.pad(torch.cat([each.stakes for each in forecasts]), (1, 0)),
            "weights": F.pad(torch.cat([each.weights for each in forecasts], 1), (1, 0)),
        }

    def need_loss(self, log_needs: Tensor) -> Tensor:
        return F.poisson_nll_loss(log_needs, self.needs, reduction="sum")

    def kl(self, folded: Caches) -> Tensor:
        """Returns each lesson's, in bits."""
        hidden = Branches(self._network, folded).read(self._ids, self._branches)
        of_rows = kl_bits(self._logits, self._network.logits(hidden[self._counted]))
        sums = of_rows.new_zeros(len(self._ids))
        return sums.index_add(0, self._counted[0], of_rows * self._weights)


class Trainer:
    """Pulls on a forecaster in three ways, each about as hard, since their units differ."""

    def __init__(self, forecaster: Forecaster2, optimizer: torch.optim.Optimizer) -> None:
        self._forecaster = forecaster
        self._optimizer = optimizer
        self._usual_lengths: dict[tuple[str, bool], Tensor] = {}

    def step(self, batch: Batch, distils: bool) -> None:
        """Unless it `distils`, it only fits the need."""
        logs = batch.forecast(self._forecaster.train())
        leaves = {name: each.detach().requires_grad_() for name, each in logs.items()}
        loss = batch.need_loss(leaves["need"])
        if distils:
            lowest, highest = _COMPRESSIONS
            draws = torch.rand(len(batch.seen), device=loss.device)
            compressions = lowest * (highest / lowest) ** draws
            fold = BatchFold(batch.whole, leaves["stakes"], leaves["weights"])
            loss = loss + (batch.kl(fold.gated(compressions)) / compressions**_KL_GROWTH).sum()
        loss.backward()

        pulls = {
            name: self._scaled(name, batch, leaf.grad)
            for name, leaf in leaves.items()
            if leaf.grad is not None
        }
        self._optimizer.zero_grad()
        torch.autograd.backward([logs[name] for name in pulls], list(pulls.values()))
        self._optimizer.step()

    def _scaled(self, name: str, batch: Batch, gradient: Tensor) -> Tensor:
        gradient = gradient.nan_to_num(0, 0, 0)
        length = gradient.norm().clamp_min(1e-20)
        key = name, batch.sees_question
        usual = self._usual_lengths.get(key, length)
        clipped = length.minimum(_LONGEST_PULL * usual)
        self._usual_lengths[key] = torch.lerp(clipped, usual, _MEMORY)
        return gradient * (_PULLS[name] * clipped / length / usual)


@torch.no_grad()
def examine(
    network: Network, forecaster: Forecaster2, batches: Sequence[Sequence[Lesson]]
) -> dict[str, float]:
    """Returns the mean KL of each fold at each compression."""
    kls: dict[str, list[float]] = defaultdict(list)
    for lessons in batches:
        batch = Batch(network, lessons)
        logs = batch.forecast(forecaster.eval())
        fold = BatchFold(batch.whole, logs["stakes"], logs["weights"])
        name = "cache" if batch.sees_question else "document"
        for compression in _EXAMINED_COMPRESSIONS:
            compressions = torch.full([len(lessons)], compression, device=network.device)
            kls[f"{name} {compression}×"] += batch.kl(fold.exact(compressions)).tolist()
    return {name: round(mean(own), 4) for name, own in sorted(kls.items())}
