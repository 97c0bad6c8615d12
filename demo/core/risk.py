"""Predicts how much joining each neighbouring pair would disturb the answer.

The `attention` rule divides a pair's attention share by this risk.
"""

import math
from collections import Counter

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from demo.core.tokenizer import Prompt

CROWDING = 1.0  # see grouping.by_score
_AROUND = (-2, -1, 0, 1)  # the pair, and a token on either side
_TOKEN_FEATURES, _PLACE_FEATURES = 7, 8
_SKETCH = 12


def describe_pairs(prompt: Prompt, shares: Tensor) -> tuple[Tensor, Tensor]:
    """For each pair (i - 1, i): the ids around it [tokens, 4], and its features."""
    ids, user = prompt.ids, prompt.user
    texts = [token.text for token in prompt.tokens]
    words = Counter(texts[i].strip().lower() for i in user)
    pairs = Counter((ids[i - 1], ids[i]) for i in user)
    own = [
        [
            math.log1p(id_) / 2 - 3.5,
            math.log(share + 1e-3) + 2,
            text.startswith(" "),
            text.strip()[:1].isupper(),
            text.strip().isalpha(),
            not text,
            math.log(words[text.strip().lower()] or 1),
        ]
        for id_, share, text in zip(ids, shares.tolist(), texts, strict=True)
    ]
    place = [[0.0] * _PLACE_FEATURES for _ in ids]
    asks, lines_after, sentences_after = False, 0, 0
    for i in reversed(user):
        if any(mark in texts[i] for mark in ".!?\n。？"):
            asks = "?" in texts[i] or "？" in texts[i] or (asks and "\n" in texts[i + 1])
            sentences_after += i < user.stop - 1
        lines_after += "\n" in texts[i]
        place[i] = [
            math.log(user.stop - i) - 3,
            math.log(min(i - user.start + 1, 64)) - 3,
            (i - user.start) / len(user),
            math.log(min(len(user), 256)) - 4,
            asks,
            lines_after == 0,
            sentences_after == 0,
            math.log(pairs[ids[i - 1], ids[i]]),
        ]
    around = (torch.arange(len(ids))[:, None] + torch.tensor(_AROUND)).clamp(0, len(ids) - 1)
    features = torch.cat([torch.tensor(own)[around].flatten(1), torch.tensor(place)], 1)
    # Beyond what training saw, a feature's effect would be a guess.
    return torch.tensor(ids)[around], features.clamp(-4, 3)


class RiskModel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = len(_AROUND) * (_TOKEN_FEATURES + _SKETCH) + _PLACE_FEATURES
        self.sketch = nn.Linear(width, _SKETCH, bias=False)
        self.hidden = nn.Linear(inputs, 64)
        self.out = nn.Linear(64, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, embeddings: Tensor, features: Tensor) -> Tensor:
        """Log risk, from `describe_pairs` with its ids embedded. 0 is an average pair."""
        sketches = self.sketch(F.normalize(embeddings, dim=-1)).flatten(1)
        return self.out(F.silu(self.hidden(torch.cat([sketches, features], 1))))[:, 0]
