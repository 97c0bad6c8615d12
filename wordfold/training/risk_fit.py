"""Fits the risk model to the blame that training gave to the pairs it joined."""

import copy

import torch
from torch import Tensor

from wordfold.merging.risk import RiskModel
from wordfold.model.network import Network

_BATCH = 256
_EPOCHS = 2  # more would learn the noise: held-out pairs are then ranked worse


def fit_risk(
    network: Network, ids: Tensor, features: Tensor, blame: Tensor, start: RiskModel | None
) -> RiskModel:
    """Anew each time, from `start` if any. Old blame is an older adapter's, so it counts less."""
    model = copy.deepcopy(start).requires_grad_() if start else RiskModel(network.arch.width)
    # Blame is heavy-tailed, so its root is fitted. Either sign shows that the pair matters.
    target = blame.abs().clamp_max(float(blame[-100_000:].abs().quantile(0.998))).sqrt()
    target = target / target.mean().clamp_min(1e-12)
    recency = torch.linspace(0.3, 1, len(target))
    steps = min(1500, 20 + _EPOCHS * len(target) // _BATCH)
    optimiser = torch.optim.AdamW(model.parameters(), lr=5e-3, weight_decay=1.0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for batch in torch.multinomial(recency, steps * _BATCH, replacement=True).split(_BATCH):
        log_root = model(network.embed(ids[batch]), features[batch]) / 2
        # A Tweedie loss: it aims at the mean, and cares about cheap pairs as well as dear ones.
        loss = (target[batch] * (-log_root / 2).exp() + (log_root / 2).exp()).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model
