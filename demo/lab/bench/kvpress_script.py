"""Times kvpress, in an environment of its own, since it needs an older transformers than ours.

It is given a model's folder and a dtype. It then answers each line of JSON with some seconds.
"""

import json
import sys
import time
from typing import Any

import kvpress
import torch
import transformers

_EVICTED = 0.75  # which leaves a quarter, as our usual compression does


class Peer:
    def __init__(self, folder: str, dtype: str) -> None:
        self._pipeline: Any = transformers.pipeline(
            "kv-press-text-generation", folder, dtype=dtype, device="cpu"
        )
        self.forget()

    def forget(self) -> None:
        self._cache = transformers.DynamicCache()

    def read(self, ids: list[list[int]]) -> None:
        """Every press that evicts equally from all heads leaves a cache of this shape."""
        self.forget()
        model = self._pipeline.model
        with kvpress.KnormPress(_EVICTED)(model):
            model(torch.tensor(ids), past_key_values=self._cache, logits_to_keep=1)

    def step(self, ids: list[list[int]]) -> None:
        self._pipeline.model(torch.tensor(ids), past_key_values=self._cache)

    def ask(self, document: str, questions: list[str], steps: int) -> None:
        press = kvpress.KVzipPress(_EVICTED)
        self._pipeline(document, questions=questions, press=press, max_new_tokens=steps)


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    with torch.inference_mode():
        peer = Peer(*sys.argv[1:])
        for line in sys.stdin:
            name, *arguments = json.loads(line)
            start = time.perf_counter()
            getattr(peer, name)(*arguments)
            print(time.perf_counter() - start, flush=True)
