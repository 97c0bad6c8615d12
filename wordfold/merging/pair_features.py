"""What the risk model knows about each neighbouring pair: its tokens, its place, its sentence."""

import math
from collections import Counter
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from wordfold.model.tokenizer import Prompt, Token

AROUND = (-2, -1, 0, 1)  # the pair (i - 1, i), and a token on either side
FEATURES = 8 * len(AROUND) + 7 + 10


def describe_pairs(prompt: Prompt, shares: Tensor) -> tuple[Tensor, Tensor]:
    """For each token i: the ids around its pair [tokens, 4], and the pair's features."""
    user, count = prompt.user, len(prompt.tokens)
    typed = prompt.tokens[user.start : user.stop]
    around = (torch.arange(count)[:, None] + torch.tensor(AROUND)).clamp(0, count - 1)
    context = torch.cat([_place(typed), _bearing_on_question(typed)], 1)
    context = F.pad(context, (0, 0, user.start, count - user.stop))
    features = torch.cat([_own(prompt.tokens, shares)[around].flatten(1), context], 1)
    # Beyond what training saw, a feature's effect would be a guess.
    return torch.tensor(prompt.ids)[around], features.clamp(-4, 3)


def _word(token: Token) -> str:
    return token.text.strip().lower()[:5]


def _own(tokens: list[Token], shares: Tensor) -> Tensor:
    repeats = Counter(_word(token) for token in tokens if token.role == "user")
    return torch.tensor(
        [
            [
                math.log1p(token.id) / 2 - 3.5,
                math.log(share + 1e-3) + 2,
                token.text.startswith(" "),
                token.text.strip()[:1].isupper(),
                token.text.strip().isalpha(),
                token.text[:1].isalpha(),
                not token.text,
                math.log(repeats[_word(token)] or 1),
            ]
            for token, share in zip(tokens, shares.tolist(), strict=True)
        ]
    )


def _sentence_numbers(tokens: list[Token]) -> list[int]:
    texts = ["", *(token.text for token in tokens), ""]
    ends = []
    for before, text, after in zip(texts, texts[1:], texts[2:], strict=False):
        inside = after[:1].isalnum() or (
            len(before.strip()) == 1 and before.isupper()
        )  # 3.5, J. Doe
        ends.append(bool(set(text) & set("\n。？！" if inside else "\n。？！.!?")))
    return [0, *accumulate(ends)][:-1]


def _place(tokens: list[Token]) -> Tensor:
    count, ids = len(tokens), [token.id for token in tokens]
    pairs = list(zip([-1, *ids], ids, strict=False))
    repeats, sentences = Counter(pairs), _sentence_numbers(tokens)
    last_break = max((i for i, token in enumerate(tokens) if "\n" in token.text), default=-1)
    return torch.tensor(
        [
            [
                math.log(min(count - i, 256)) - 3,
                math.log(min(i + 1, 64)) - 3,
                math.log(min(count, 256)) - 4,
                i > last_break,
                sentences[i] == 0,
                sentences[i] == sentences[-1],
                math.log(repeats[pairs[i]]),
            ]
            for i in range(count)
        ]
    )


def _bearing_on_question(tokens: list[Token]) -> Tensor:
    """An answer is mostly copied from near the places that echo the question's rarer words.

    The question is every sentence with a question mark or, failing that, the last one.
    """
    numbers = _sentence_numbers(tokens)
    placed = list(zip(tokens, numbers, strict=True))
    asking = {n for token, n in placed if set(token.text) & set("?？")} or {
        max((n for token, n in placed if token.text.strip()), default=0)
    }
    asked = {_word(token) for token, n in placed if n in asking}
    told = Counter(_word(token) for token, n in placed if n not in asking)
    echo = torch.tensor(
        [
            max(0.2, math.log1p(token.id) - 5.5) / told[_word(token)]
            if n not in asking and _word(token) in asked and _word(token).isalnum()
            else 0.0
            for token, n in placed
        ]
    )
    sentence, at = torch.tensor(numbers), torch.arange(len(tokens))
    totals = torch.zeros(numbers[-1] + 1).index_add(0, sentence, echo)
    scale = totals.max() + 0.5
    strength, running = F.pad(totals / scale, (1, 1)), F.pad(echo.cumsum(0) / scale, (1, 0))

    def nearby(back: int, ahead: int) -> Tensor:
        return running[(at + ahead).clamp_max(len(at))] - running[(at - back).clamp_min(0)]

    columns = [
        *(2 * strength[sentence + shift] for shift in (0, 1, 2)),
        *(2 * nearby(*reach) for reach in ((10, 0), (0, 10), (25, 25))),
        ((totals == totals.max()) & (totals > 0))[sentence],
        torch.tensor([n in asking for n in numbers]),
        torch.tensor([n in asking and _word(token) in told for token, n in placed]),
        (scale.log() - 1).expand(len(at)),
    ]
    return torch.stack([column.float() for column in columns], 1)
