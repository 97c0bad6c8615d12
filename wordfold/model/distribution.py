"""The model's own next-token distribution, before any temperature or penalty. All is in bits."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from wordfold.base.errors import WordfoldError
from wordfold.model.entropy import BITS_PER_NAT
from wordfold.schema.result import TOP_TOKENS, LogitSummary

_FACTS = 6  # that `describe` gives for a row


@dataclass(frozen=True, eq=False)
class Distribution:
    logits: Tensor  # [vocabulary]
    log_total: float  # what turns a logit into a log-probability
    entropy: float
    top: list[int]  # best first; on a tie the lower id, as argmax has it
    summary: LogitSummary

    def probability(self, id_: int) -> float:
        return min(1.0, math.exp(float(self.logits.numpy()[id_]) - self.log_total))

    def kl_to(self, other: "Distribution") -> float:
        """Never below zero, where rounding could take it."""
        from wordfold.model.compiled.logits import expected_difference

        highest = np.float32(self.summary["max"])
        difference = expected_difference(self.logits.numpy(), other.logits.numpy(), highest)
        return max(0.0, (difference - (self.log_total - other.log_total)) * BITS_PER_NAT)


def distributions(logits: Tensor) -> list[Distribution]:
    """One for each row of `logits`, which is [rows, vocabulary]. All are measured in one call."""
    from wordfold.model.compiled.logits import describe

    logits = logits.cpu().contiguous()
    tops = np.empty((len(logits), min(TOP_TOKENS, logits.shape[1])), np.int64)
    facts = np.empty((len(logits), _FACTS))
    describe(logits.numpy(), tops, facts)
    if not np.isfinite(facts).all():
        raise WordfoldError(
            "The model's logits are not finite (NaN or infinity), so no token can be chosen. "
            "Its weights may be damaged; if they are sound, try --precision float32."
        )
    described = []
    for row, top, own in zip(logits, tops.tolist(), facts.tolist(), strict=True):
        low, high, mean, deviation, log_total, nats = own
        summary: LogitSummary = {"min": low, "max": high, "mean": mean, "std": deviation}
        described.append(Distribution(row, log_total, nats * BITS_PER_NAT, top, summary))
    return described
