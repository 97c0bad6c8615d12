"""A model's logits and greedy text beside transformers'.

Usage: python -m wordfold.demo.lab.fidelity MODEL
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from wordfold.compare.service import Service, load_folding
from wordfold.hub.folders import find_model
from wordfold.schema.conversation import Conversation
from wordfold.schema.options import ModelOptions

from ..teaching.examples import EXAMPLES

_STEPS = 32


@dataclass
class Fidelity:
    identical: int = 0  # prompts with the same tokens and the same greedy answer
    steps: int = 0
    largest_gap: float = 0.0  # between logits, at any step of those prompts
    largest_logit: float = 0.0
    own_gap: float = 0.0  # between transformers' steps and its one pass over the same text


@torch.inference_mode()
def fidelity(name: str, prompts: Sequence[str], steps: int, thinking: bool = False) -> Fidelity:
    """Both run in float32 on the CPU, one after the other, so that only one is in memory."""
    ours, found = list(_ours(name, prompts, steps, thinking)), Fidelity()
    folder = find_model(name, print)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for prompt, (ids, logits) in zip(prompts, ours, strict=True):
        written = model.generate(
            **_tokenised(tokenizer, prompt, thinking),
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=steps,
            output_logits=True,
            return_dict_in_generate=True,
            pad_token_id=tokenizer.eos_token_id,
        )
        if written.sequences[0].tolist() != ids:
            continue
        stepped = torch.cat(written.logits)
        at_once = model(written.sequences[:, :-1]).logits[0, -len(stepped) :]
        found.identical, found.steps = found.identical + 1, found.steps + len(stepped)
        found.largest_gap = max(found.largest_gap, float((logits - stepped).abs().max()))
        found.largest_logit = max(found.largest_logit, float(stepped.abs().max()))
        found.own_gap = max(found.own_gap, float((at_once - stepped).abs().max()))
    return found


def _ours(
    name: str, prompts: Sequence[str], steps: int, thinking: bool
) -> Iterator[tuple[list[int], Tensor]]:
    """The ids of each prompt and its answer, and the answer's logits, [steps, vocabulary]."""
    folding = load_folding(ModelOptions(name, "none", device="cpu", precision="float32"))
    service = Service(folding, threaded=False)
    for prompt in prompts:
        settings = {"rule": "none", "max_new_tokens": steps, "thinking": thinking}
        job = service.comparison(prompt, settings)
        service.engine.submit(job).result()
        logits = [folding.model.network.logits(state[None]) for state in job.answers[0].hidden]
        yield job.fold.ids + job.answers[0].ids, torch.cat(logits)


def _tokenised(tokenizer: Any, prompt: str, thinking: bool) -> Any:
    if not tokenizer.chat_template:
        return tokenizer(prompt, return_tensors="pt")
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, enable_thinking=thinking, return_tensors="pt"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--thinking", action="store_true")
    args = parser.parse_args()
    asked = [
        Conversation(prompt).with_document(settings.get("document", "")).prompt
        for _, prompt, settings, _ in EXAMPLES.values()
    ]
    texts = list(dict.fromkeys(asked))
    print(f"Of {len(texts)} prompts:", fidelity(args.model, texts, _STEPS, args.thinking))
