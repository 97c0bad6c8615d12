"""A comparison's work done with transformers: both answers, and the following pass."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, LlamaForCausalLM
from transformers.utils import logging

from wordfold.model.memory import BODY
from wordfold.model.network import Network

Pair = tuple[Tensor, Tensor]  # a prompt's token vectors and its group vectors
Style = Callable[[Any, list[Pair], int], None]
_CLOSE_CALL = 1.5


def _padded(model: Any, rows: list[Tensor]) -> dict[str, Tensor]:
    masks = [torch.ones(len(row), dtype=torch.long) for row in rows]
    vectors = pad_sequence([row.to(model.device, model.dtype) for row in rows], True, 0, "left")
    mask = pad_sequence(masks, True, 0, "left").to(model.device)
    return {"inputs_embeds": vectors, "attention_mask": mask}


def _generate(model: Any, rows: list[Tensor], steps: int) -> Tensor:
    fixed = {"min_new_tokens": steps, "max_new_tokens": steps, "do_sample": False}
    return model.generate(**_padded(model, rows), **fixed, pad_token_id=0)


def _follow(model: Any, pairs: list[Pair], answers: Tensor) -> None:
    fed = model.get_input_embeddings()(answers[:, :-1]).float().cpu()
    rows = [torch.cat([groups, answer]) for (_, groups), answer in zip(pairs, fed, strict=True)]
    model(**_padded(model, rows), logits_to_keep=answers.shape[1], use_cache=False).logits[0].cpu()


def serial(model: Any, pairs: list[Pair], steps: int) -> None:
    for tokens, groups in pairs:
        answer = _generate(model, [tokens], steps)
        _generate(model, [groups], steps)
        _follow(model, [(tokens, groups)], answer)


def batched(model: Any, pairs: list[Pair], steps: int) -> None:
    answers = _generate(model, [row for pair in pairs for row in pair], steps)
    _follow(model, pairs, answers[::2])


class TransformersPeer:
    def __init__(self, folder: Path, network: Network) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        load = AutoModelForCausalLM.from_pretrained
        if network.arch.memory:  # it is handed the memory's vectors with the tokens'
            load = partial(LlamaForCausalLM.from_pretrained, key_mapping={f"^{BODY}": ""})
        self.models = {
            name: load(folder, dtype=name).to(network.device) for name in ("float32", "bfloat16")
        }

    @torch.inference_mode()
    def seconds(self, style: Style, dtype: str, pairs: list[Pair], steps: int) -> float:
        start = time.perf_counter()
        style(self.models[dtype], pairs, steps)
        return time.perf_counter() - start

    def better_dtype(self, style: Style, pairs: list[Pair], steps: int) -> str:
        """By a pilot at an eighth of the size, since the slower can be far slower.

        Short prompts favour bfloat16, so a close call is made again on whole prompts.
        """
        small = [(a[: len(a) // 8], b[: len(b) // 8]) for a, b in pairs[:8]]
        for dtype in self.models:
            self.seconds(style, dtype, [(small[0][0][:2], small[0][1][:2])], 2)
        took = {dtype: self.seconds(style, dtype, small, steps // 8) for dtype in self.models}
        if max(took.values()) < _CLOSE_CALL * min(took.values()):
            took = {dtype: self.seconds(style, dtype, pairs[:4], steps) for dtype in self.models}
        return min(took, key=took.__getitem__)
