"""A loaded model: the network, its tokenizer, and an exact first layer for grouping."""

import hashlib
from dataclasses import dataclass

from wordfold.base.console import Progress
from wordfold.model import hardware, kernels
from wordfold.model.config import read_config
from wordfold.model.family import load_layer
from wordfold.model.hub import find_model, revision_of
from wordfold.model.layer import Layer
from wordfold.model.network import Network
from wordfold.model.tokenizer import Tokenizer
from wordfold.model.weights import Weights

# Adapters and journals store the fingerprint, so these can never change.
_FINGERPRINTED_TOKENS, _FINGERPRINT_DIGITS = 256, 16


@dataclass(frozen=True)
class Model:
    name: str
    revision: str | None
    fingerprint: str  # of the weights, so that a copy in a folder is known for what it is
    parameters: int
    network: Network
    first_layer: Layer  # float32 on the CPU: groups don't depend on the device or the precision
    tokenizer: Tokenizer

    @property
    def end_ids(self) -> frozenset[int]:
        return end_ids(self.network, self.tokenizer)


def end_ids(network: Network, tokenizer: Tokenizer) -> frozenset[int]:
    return network.arch.end_ids | ({tokenizer.end_id} if tokenizer.end_id is not None else set())


def load_model(name: str, kernel: kernels.Kernel, progress: Progress = lambda _: None) -> Model:
    folder = find_model(name, progress)
    arch = read_config(folder, name)
    progress(f"Loading {name}")
    weights = Weights(folder)
    tokenizer = Tokenizer(folder, name)
    network = Network(arch, weights, kernel)
    weights.refuse_unread()
    fingerprint = _fingerprint(network, weights)
    first_layer = load_layer(arch, weights, 0, kernels.plain())
    hardware.release_free_memory()
    return Model(
        name=name,
        revision=revision_of(folder),
        fingerprint=fingerprint,
        parameters=weights.parameters(arch.tied_head),
        network=network,
        first_layer=first_layer,
        tokenizer=tokenizer,
    )


def _fingerprint(network: Network, weights: Weights) -> str:
    """Of a part of the first tensor and one of the last, which is quick and tells tunings apart."""
    arch = network.arch
    name = f"model.layers.{arch.layers - 1}.mlp.down_proj.weight"
    last = weights.read(name, arch.width, arch.mlp_width)
    sample = (network.embeddings[:_FINGERPRINTED_TOKENS], last)
    digest = hashlib.sha256(b"".join(part.float().numpy().tobytes() for part in sample))
    return digest.hexdigest()[:_FINGERPRINT_DIGITS]
