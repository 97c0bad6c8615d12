"""A loaded model: the network, its tokenizer, and an exact first layer for grouping."""

import hashlib
from dataclasses import dataclass

from wordfold.base.console import Progress
from wordfold.model import hardware, kernels
from wordfold.model.architecture import read_config
from wordfold.model.hub import find_model, revision_of
from wordfold.model.layer import Layer
from wordfold.model.network import Network
from wordfold.model.tokenizer import Tokenizer
from wordfold.model.weights import Weights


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
    last = f"model.layers.{arch.layers - 1}.mlp.down_proj.weight"
    sample = (network.embeddings[:256], weights.read(last, arch.width, arch.mlp_width))
    digest = hashlib.sha256(b"".join(part.float().numpy().tobytes() for part in sample))
    first_layer = Layer(arch, weights, 0, kernels.plain())
    hardware.release_free_memory()
    return Model(
        name=name,
        revision=revision_of(folder),
        fingerprint=digest.hexdigest()[:16],
        parameters=weights.parameters(arch.tied_head),
        network=network,
        first_layer=first_layer,
        tokenizer=tokenizer,
    )
