"""Loads a model: its config, its kernel, the network, and the tokenizer."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from wordfold.hub import helper
from wordfold.hub.folders import EXPORTS, chosen_run, revision_of, use_model
from wordfold.hub.transformers_calls import complete_config
from wordfold.hub.weights import Weights, signature
from wordfold.io.console import Progress
from wordfold.kernels import compiled, linear, threads
from wordfold.kernels.device import choose_device, gpu_bytes, release_free_memory
from wordfold.kernels.linear import Kernel
from wordfold.model.architecture import Architecture, MemorySizes, unsupported_anywhere
from wordfold.model.layers import FAMILIES, Layer, load_layer, tensor_names
from wordfold.model.network import Memory, Network
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, first_line, quote
from wordfold.schema.options import ModelOptions
from wordfold.text.tokenizer import Token, Tokenizer

# Adapters and journals store the fingerprint, so these can never change.
_FINGERPRINTED_TOKENS, _FINGERPRINT_DIGITS = 256, 16

_WITH_MEMORY, _MEMORY_CONFIG = "llama_mac", "mac_module_config"
_USUAL_MEMORY = {"num_persistent": 16, "memory_size": 1024}


@dataclass(frozen=True)
class Model:
    name: str
    revision: str | None
    fingerprint: str  # of the weights, so that a copy in a folder is known for what it is
    signature: str  # of every tensor, and so changed by any tuning
    parameters: int
    network: Network
    first_layer: Layer  # float32 on the CPU: groups don't depend on the device or the precision
    tokenizer: Tokenizer

    @property
    def end_ids(self) -> frozenset[int]:
        return end_ids(self.network, self.tokenizer)

    @property
    def identity(self) -> str:
        """An adapter fits with the memory on or off, but the answers differ."""
        memory = self.network.memory
        return self.fingerprint + (memory.digest[:_FINGERPRINT_DIGITS] if memory else "")


def end_ids(network: Network, tokenizer: Tokenizer) -> frozenset[int]:
    return network.arch.end_ids | ({tokenizer.end_id} if tokenizer.end_id is not None else set())


def load_model(
    options: ModelOptions,
    progress: Progress = lambda _: None,
    for_groups_only: bool = False,
    adapt: Callable[[Kernel], Kernel] = lambda kernel: kernel,
) -> Model:
    """Groups need only the embeddings and the first layer; the rest then goes unchecked."""
    choose_device(options.device)  # a refusal comes before a download
    threads.limit_threads()
    name = chosen_run(options.model, progress)

    def load(folder: Path) -> Model:
        return _load_from(folder, name, options, progress, for_groups_only, adapt)

    return use_model(name, progress, options.revision, read_config, load)


def _load_from(
    folder: Path,
    name: str,
    options: ModelOptions,
    progress: Progress,
    for_groups_only: bool,
    adapt: Callable[[Kernel], Kernel],
) -> Model:
    arch = read_config(folder, name)
    progress(f"Loading {name}")
    weights = Weights(folder)
    body = weights.within(Memory.BODY) if arch.memory else weights
    matrices = () if for_groups_only else body.matrices()
    kernel = adapt(linear.suited_to(matrices, choose_kernel(options, arch)))
    stored_memory = Memory(arch.memory, arch.width, weights) if arch.memory else None
    memory = stored_memory if options.memory == "on" else None
    labels = enumerate(memory.labels if memory else (), arch.vocabulary)
    is_distilled = arch.memory is not None or folder.resolve().name in EXPORTS
    lead = [Token(id_, label, "memory") for id_, label in labels]
    tokenizer = Tokenizer(folder, name, is_distilled, lead)
    network = Network(arch, body, kernel, memory, inputs_only=for_groups_only)
    needless = tensor_names(arch, body).needless
    if not for_groups_only:
        weights.refuse_unread(needless)
        compiled.load()  # now, so that the first visitor doesn't wait for it
    fingerprint = _fingerprint(network, body)
    first_layer = load_layer(arch, body, 0, linear.plain())
    parameters = body.parameters(arch.tied_head, needless) + (memory.parameters if memory else 0)
    signed = signature(weights.samples.values())
    del weights, body, matrices  # pickled ones are held whole
    release_free_memory()
    return Model(
        name=name,
        revision=revision_of(folder),
        fingerprint=fingerprint,
        signature=signed,
        parameters=parameters,
        network=network,
        first_layer=first_layer,
        tokenizer=tokenizer,
    )


def choose_kernel(options: ModelOptions, arch: Architecture) -> Kernel:
    """Nothing is timed and no free memory is read, so a machine always makes the same choice."""
    device = choose_device(options.device)
    exact = linear.plain(device)
    if options.precision == "float32":
        return exact
    if options.precision == "bfloat16":
        is_packed = device == "cpu" and linear.works(linear.ONEDNN)
        return linear.ONEDNN if is_packed else linear.plain(device, torch.bfloat16)
    if device == "cpu" and linear.has_panels():
        return linear.PANELS
    if device == "cpu":
        return linear.FBGEMM if linear.works(linear.FBGEMM) else exact
    weights = estimated_bytes(arch, exact) * (2 if options.checkpoint else 1)
    fits = weights + limits.CACHE_BYTES + limits.RESERVE_CACHE_BYTES <= gpu_bytes(device)
    return exact if fits else linear.half_weights(device)


def estimated_bytes(arch: Architecture, kernel: Kernel) -> int:
    """Of a loaded model's weights. It errs on the high side."""
    attention = 2 * (arch.heads + arch.kv_heads) * arch.head_dim
    layer, table = arch.width * (attention + 3 * arch.mlp_width), arch.width * arch.vocabulary
    packed, exact = arch.layers * layer + table, layer + table  # the first layer and the embeddings
    return packed * kernel.weight_bytes + exact * torch.float32.itemsize


def _fingerprint(network: Network, weights: Weights) -> str:
    """Of a part of the first tensor and one of the last, which is quick and tells tunings apart."""
    names = tensor_names(network.arch, weights)
    last = weights.read_unchecked(f"{names.layers}.{network.arch.layers - 1}.{names.last_matrix}")
    sample = (network.embeddings[:_FINGERPRINTED_TOKENS], last)
    digest = hashlib.sha256(b"".join(part.float().numpy().tobytes() for part in sample))
    return digest.hexdigest()[:_FINGERPRINT_DIGITS]


def read_config(folder: Path, name: str) -> Architecture:
    stated = _read_json(folder / "config.json", name)
    memory = _memory_sizes(stated, name)
    if memory:
        stated["model_type"] = "llama"
    if stated.get("model_type") not in FAMILIES:
        raise Refusal(
            f"Unsupported model {name}: its model_type is {stated.get('model_type')!r}, "
            f"and Wordfold runs {', '.join(sorted([*FAMILIES, _WITH_MEMORY]))}."
        )
    try:
        config = SimpleNamespace(**helper.call(complete_config, stated))
    except Exception as error:
        raise Refusal(f"The config of {name} is not valid: {first_line(error)}") from error
    family = FAMILIES[config.model_type]
    feature = family.unsupported(config) or unsupported_anywhere(config)
    if feature:
        raise Refusal(f"Unsupported model {name}: Wordfold doesn't implement {feature}.")
    generation = folder / "generation_config.json"
    listed = [stated, _read_json(generation, name) if generation.exists() else {}]
    end_ids = frozenset(id_ for source in listed for id_ in _end_ids(source))
    return replace(family.architecture(config), end_ids=end_ids, memory=memory)


def _read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise Refusal(f"The model {name} has no {path.name}.") from None
    except (ValueError, TypeError):
        raise Refusal(f"{path} is damaged: delete it and download the model again.") from None


def _end_ids(config: dict[str, Any]) -> list[int]:
    listed = config.get("eos_token_id")
    return [listed] if isinstance(listed, int) else listed or []


def _memory_sizes(stated: dict[str, Any], name: str) -> MemorySizes | None:
    kind, given = stated.get("model_type"), stated.get(_MEMORY_CONFIG)
    if kind != _WITH_MEMORY and (kind != "llama" or given is None):
        return None
    if not isinstance(given, dict | None):
        raise Refusal(f"The config of {name} is not valid: {_MEMORY_CONFIG} must be an object.")
    sizes = _USUAL_MEMORY | (given or {})
    for key, least in (("num_persistent", 0), ("memory_size", 1)):
        if type(sizes[key]) is not int or sizes[key] < least:
            raise Refusal(
                f"The config of {name} is not valid: {_MEMORY_CONFIG}.{key} must be a whole "
                f"number from {least}, not {quote(sizes[key])}."
            )
    return MemorySizes(sizes["num_persistent"], sizes["memory_size"])
