"""What the scorer is told of each token: its spelling, its place, and how it bears on a question.

Every feature is roughly between -3 and 3.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

MARKS: dict[str, Callable[[str], bool]] = {
    "asks": lambda text: "?" in text or "？" in text,
    "may end a sentence": lambda text: any(sign in text for sign in ".!?"),
    "ends a sentence": lambda text: any(sign in text for sign in "\n。？！"),
    "follows a space": lambda text: text[:1].isspace(),
    "initial": lambda text: len(text.strip()) == 1 and text.isupper(),
    "capital": lambda text: text.strip()[:1].isupper(),
    "goes on with a word": lambda text: text[:1].isalpha(),
    "digit": lambda text: text.strip()[:1].isdigit(),
}
_NEARBY = ((4, 0), (-1, 5), (12, 0), (-1, 13), (25, 25))  # tokens back and ahead
FEATURES = len(MARKS) + len(_NEARBY) + 17
_NEAR = 6  # tokens this close don't count as repeats
_FAR = 128  # past this distance from an end, places are all alike
_UNLIKE, _ALIKE = 0.25, 0.75  # cosines between the directions of two tokens
_COMMON = 5.5  # the log of an id: tokenizers number tokens roughly from common to rare


def marks_of(texts: Iterable[str]) -> Tensor:
    """[tokens, marks]: what each token's own text shows."""
    return torch.tensor([[has(text) for has in MARKS.values()] for text in texts])


def rarity_of(ids: Tensor) -> Tensor:
    """About 0 for the commonest words, and 5 for the rarest."""
    return ids.log1p() - _COMMON


def describe_tokens(
    ids: Tensor, directions: Tensor, marks: Tensor, lengths: Sequence[int]
) -> Tensor:
    """[tokens, features], for prompts that are packed end to end."""
    prompts = zip(*(rows.split(list(lengths)) for rows in (ids, directions, marks)), strict=True)
    return torch.cat([_describe(*prompt) for prompt in prompts])


def _describe(ids: Tensor, directions: Tensor, marks: Tensor) -> Tensor:
    marked = dict(zip(MARKS, marks.unbind(1), strict=True))
    sentences = _sentence_numbers(marked)
    in_question = _question(sentences, marked["asks"])
    likeness = ((directions @ directions.T - _UNLIKE) / (_ALIKE - _UNLIKE)).clamp(0, 1)
    rarity = rarity_of(ids)
    place = torch.arange(1, len(ids) + 1, device=ids.device).clamp_max(_FAR).log() - 4
    earlier = likeness.tril(-_NEAR - 1)
    columns = [
        *(rarity / 2 - 1, place, place.flip(0), 2 * earlier.amax(1), 2 * earlier.amax(0)),
        *(2 * in_question, sentences == 0, sentences == sentences[-1]),
        *_bearing(likeness, rarity.clamp_min(0.2), sentences, in_question),
    ]
    return torch.stack([column.float() for column in (*marked.values(), *columns)], 1)


def _sentence_numbers(marked: dict[str, Tensor]) -> Tensor:
    is_inside = ~marked["follows a space"].roll(-1) | marked["initial"].roll(1)  # 3.5, J. Doe
    ends = marked["ends a sentence"] | (marked["may end a sentence"] & ~is_inside)
    return ends.cumsum(0) - ends.long()


def _question(sentences: Tensor, asks: Tensor) -> Tensor:
    """Every sentence with a question mark or, failing that, the last one."""
    asking = _sentence_totals(asks.float(), sentences)[sentences] > 0
    return torch.where(asks.any(), asking, sentences == sentences[-1])


def _sentence_totals(values: Tensor, sentences: Tensor) -> Tensor:
    return torch.zeros_like(values).index_add(0, sentences, values)


def _bearing(
    likeness: Tensor, rarity: Tensor, sentences: Tensor, in_question: Tensor
) -> list[Tensor]:
    """An answer is mostly copied from near the places that echo the question's rarer words."""
    echoes = likeness * ~in_question[:, None] * in_question  # [the text's, the question's]
    in_phrase = (echoes * F.pad(echoes, (1, -1, 1, -1))).amax(1)
    echo = echoes @ (rarity / echoes.sum(0).clamp_min(1))
    totals = _sentence_totals(echo, sentences)
    scale = totals.max() + 0.5
    strength, running = F.pad(totals / scale, (1, 1)), F.pad(echo.cumsum(0) / scale, (1, 0))
    at = torch.arange(len(echo), device=echo.device)

    def nearby(back: int, ahead: int) -> Tensor:
        return running[(at + ahead).clamp_max(len(at))] - running[(at - back).clamp_min(0)]

    return [
        *(echo.log1p(), 2 * echoes.amax(1), 2 * echoes.amax(0), 2 * in_phrase),
        *(3 * strength[sentences + shift] for shift in (0, 1, 2)),
        *(3 * nearby(*reach) for reach in _NEARBY),
        2 * ((totals == totals.max()) & (totals > 0))[sentences],
        (scale.log() - 1).expand(len(at)),
    ]
