"""A fully fine-tuned grouped Qwen3. Its weights only work on exactly the input built here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from wordfold.fold.input.groups import Group
from wordfold.fold.input.relations import unmasked_outputs
from wordfold.hub.folders import latest_run
from wordfold.hub.weights import Weights
from wordfold.kernels.linear import Rowwise, suited_to
from wordfold.model.layers import tensor_names
from wordfold.model.loading import Model, read_config
from wordfold.model.network import Input, Network
from wordfold.schema.errors import Refusal
from wordfold.schema.settings import Settings
from wordfold.text.tokenizer import Tokenizer

TEMPLATE = (
    "<|im_start|>system\nYou are Qwen, created by Alibaba Cloud. You are a helpful assistant."
    "<|im_end|>\n<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n"
    "<|im_start|>assistant{{ '\\n' }}"
)
# compression and max_group play no part, so they stay at their defaults.
FIXED_SETTINGS = {
    name: getattr(Settings(rule="relations", threshold=0.1), name)
    for name in ("fold", "rule", "compression", "threshold", "max_group", "groups")
    + ("protect", "merge", "system", "raw", "thinking")
}


def fix_settings(given: dict[str, Any]) -> dict[str, Any]:
    for name, value in FIXED_SETTINGS.items():
        if given.get(name) not in (None, value):
            raise Refusal(f"{name} can't be set with a checkpoint: it would change its input.")
    return given | FIXED_SETTINGS


class Checkpoint:
    def __init__(self, folder: str, model: Model) -> None:
        self.folder = latest_run(Path(folder).expanduser(), _is_whole, "config.json", "checkpoint")
        arch, base = read_config(self.folder, str(self.folder)), model.network.arch
        if arch.kind != "qwen3":
            raise Refusal(f"The checkpoint {self.folder} is a {arch.kind}; it must be a qwen3.")
        if (arch.width, arch.vocabulary) != (base.width, base.vocabulary):
            raise Refusal(
                f"The checkpoint {self.folder} has another hidden_size or vocab_size than "
                f"{model.name}: give --model the grouping model that it was trained with."
            )
        if base.memory:
            raise Refusal(f"A checkpoint can't read the memory of {model.name}.")
        weights, width = Weights(self.folder), arch.width

        def read(name: str, *shape: int) -> torch.Tensor:
            return weights.read(f"grouped_input_mlp.{name}", *shape).float()

        self._up, self._down = (
            (
                read(f"grouped_processor.{number}.weight", outputs, inputs),
                read(f"grouped_processor.{number}.bias", outputs),
            )
            for number, outputs, inputs in ((0, 2 * width, width), (3, width, 2 * width))
        )
        self._norm = read("layer_norm.weight", width)
        self.network = Network(arch, weights, suited_to(weights.matrices(), model.network.kernel))
        weights.refuse_unread(tensor_names(arch, weights).needless)
        self.tokenizer = Tokenizer(self.folder, str(self.folder))

    def input(self, model: Model, ids: Sequence[int], groups: Sequence[Group]) -> Input:
        layer, embeddings = model.first_layer, model.network.embed(ids)
        attended = unmasked_outputs(layer, embeddings)
        spans = [slice(group.tokens.start, group.tokens.stop) for group in groups]
        x = torch.stack([embeddings[span].sum(0) + attended[span].mean(0) for span in spans])
        x = layer.mlp_norm(x)
        x = x + F.linear(F.silu(F.linear(x, *self._up)), *self._down)
        x = Rowwise().rms_norm(x, self._norm, self.network.arch.norm_eps)
        return Input(x, torch.arange(len(groups)))


def _is_whole(folder: Path) -> bool:
    try:
        Weights(folder)
    except Refusal:
        return False
    return any(folder.glob("tokenizer*"))
