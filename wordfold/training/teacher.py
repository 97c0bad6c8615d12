"""What the frozen model does with a prompt's tokens: the target that the adapter learns."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from wordfold.grouping.relations import mean_attention, neighbour_shares
from wordfold.merging.pair_features import describe_pairs
from wordfold.model.cache import Cache
from wordfold.model.model import Model
from wordfold.model.passes import Chunk, Step, attend_causally, read_chunk, take_steps
from wordfold.model.tokenizer import Prompt

ANSWER_TOKENS = 40
COPIED_TOKENS = 20
_BREAK = "\n\n"
_COPY_LEAD_IN = 3  # nobody can guess where a quotation starts


@dataclass
class Demonstration:
    prompt: Prompt
    shares: Tensor
    pairs: tuple[Tensor, Tensor]  # as `describe_pairs` gives them
    continuation: list[int]  # the model's own answer, then a span copied from the prompt
    hidden: Tensor  # before each token of the continuation, and after the last
    weights: Tensor  # of each row of `hidden` in the loss
    answer_steps: int
    cache: Cache


@torch.no_grad()
def demonstrate(model: Model, prompts: list[Prompt], rng: random.Random) -> list[Demonstration]:
    network = model.network
    room = ANSWER_TOKENS + COPIED_TOKENS + len(model.tokenizer.plain_ids(_BREAK))
    caches = [Cache(network, len(prompt.tokens) + room) for prompt in prompts]
    states = [
        [read_chunk(Chunk(cache, network.embed(p.ids), torch.arange(len(p.ids)))).hidden]
        for p, cache in zip(prompts, caches, strict=True)
    ]
    logits = network.logits(torch.stack([state[0] for state in states]).to(network.device))
    chosen = dict(enumerate(logits.argmax(-1).tolist()))
    answers: list[list[int]] = [[] for _ in prompts]
    for _ in range(ANSWER_TOKENS):
        chosen = {row: token for row, token in chosen.items() if token not in model.end_ids}
        if not chosen:
            break
        steps = [Step(caches[row], token, caches[row].length) for row, token in chosen.items()]
        for row, output in zip(list(chosen), take_steps(steps), strict=True):
            assert output.logits is not None
            answers[row].append(chosen[row])
            states[row].append(output.hidden)
            chosen[row] = int(output.logits.argmax())
    rows = zip(prompts, answers, states, caches, strict=True)
    return [_add_copied_span(model, *row, rng) for row in rows]


def _add_copied_span(
    model: Model,
    prompt: Prompt,
    answer: list[int],
    states: list[Tensor],
    cache: Cache,
    rng: random.Random,
) -> Demonstration:
    """Copying is what merging breaks first, and a copied span tests it without generating."""
    network, user = model.network, prompt.user
    start = rng.randint(user.start, max(user.start, user.stop - COPIED_TOKENS))
    gap = model.tokenizer.plain_ids(_BREAK)
    span = gap + prompt.ids[start : min(start + COPIED_TOKENS, user.stop)]
    begin, cache.length = cache.length, cache.length + len(span)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        cache.filled[layer, :, :, begin:] = torch.stack([k, v]).transpose(1, 2)
        return attend_causally(q, *cache.filled[layer])

    copied = network.forward(network.embed(span), torch.arange(begin, cache.length), attend)
    copy_weights = torch.full((len(span),), 0.3 / COPIED_TOKENS)
    copy_weights[: len(gap) + _COPY_LEAD_IN - 1] = 0
    weights = torch.cat([torch.full((len(states),), 1 / max(len(states), 16)), copy_weights])
    attention = mean_attention(model.first_layer, network.embed(prompt.ids), causal=True)
    shares = neighbour_shares(attention)
    return Demonstration(
        prompt=prompt,
        shares=shares,
        pairs=describe_pairs(prompt, shares),
        continuation=answer + span,
        hidden=torch.cat([torch.stack(states).to(network.device), copied]),
        weights=weights.to(network.device),
        answer_steps=len(states),
        cache=cache,
    )
