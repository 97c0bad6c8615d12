"""Fits the risk model to the blame that training gave to the pairs it joined."""

import torch
from torch import Tensor

from demo.core.network import Network
from demo.core.risk import RiskModel

_BATCH = 256
_EPOCHS = 8


def fit_risk(network: Network, ids: Tensor, features: Tensor, blame: Tensor) -> RiskModel:
    """A fresh model each time: old blame came from an older adapter, so recent pairs count more."""
    model = RiskModel(network.arch.width)
    # Blame is heavy-tailed, and negative only by noise.
    target = blame.clamp(0, float(blame[-100_000:].quantile(0.998)))
    target = target / target.mean().clamp_min(1e-12)
    recency = torch.linspace(0.3, 1, len(target))
    steps = min(1500, 20 + _EPOCHS * len(target) // _BATCH)
    optimiser = torch.optim.AdamW(model.parameters(), lr=5e-3, weight_decay=1.0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for batch in torch.multinomial(recency, steps * _BATCH, replacement=True).split(_BATCH):
        log_risk = model(network.embed(ids[batch]), features[batch])
        # A Tweedie loss: it aims at the mean, and cares about cheap pairs as well as dear ones.
        loss = (target[batch] * (-log_risk / 2).exp() + (log_risk / 2).exp()).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model
