"""The works that time bare forward passes, without lanes, drafts or a queue."""

import statistics
import tempfile
from pathlib import Path

import torch

from wordfold.engine.engine import run_alone
from wordfold.engine.job import prefill
from wordfold.model.attention import Step
from wordfold.model.cache import KVCache
from wordfold.model.loading import Model
from wordfold.model.measures import kl_bits
from wordfold.model.network import Network
from wordfold.model.passes import Distribution, decode_steps

from . import llama_peer
from .race import Figures, Race, Runner, seconds

_SEQUENCES = 2  # a comparison's two answers
_STEPS_PER_REPEAT = 10
_LLAMA = "llama.cpp Q8_0"


def step_against_products(model: Model, ids: list[int], rows: int, race: Race) -> Figures:
    network = model.network
    as_large = torch.ones(_weight_bytes(model) // torch.float32.itemsize, device=network.device)
    first = _prefilled(network, ids, 1)
    steps = [Step(first.fork(), len(ids), len(ids), [row]) for row in range(rows)]
    arch = network.arch
    widths = (arch.width, arch.heads * arch.head_dim, arch.mlp_width)
    stream, attended, hidden = (torch.randn(rows, n, device=network.device) for n in widths)

    def products() -> None:
        for layer in network.layers:
            layer.qkv(stream), layer.out(attended), layer.up(stream), layer.down(hidden)
        network.head(stream).cpu()

    runners: dict[str, Runner] = {
        "reading the weights once": lambda _: 1000 * seconds(lambda: float(as_large.sum())),
        "its matrix products alone": lambda _: 1000 * seconds(products),
        "the step, with its measures": lambda _: 1000 * seconds(decode_steps, steps),
    }
    many = Race(_STEPS_PER_REPEAT * race.repeats, lambda _: None)
    return many(f"A step of {rows} rows, after {len(ids)} positions", "ms", runners)


def beside_llama_cpp(
    network: Network, folder: Path, ids: list[int], steps: int, race: Race
) -> list[Figures]:
    """Decoding alone, and with the reading of each sequence's prompt. Both are of the same runs."""
    wholes: dict[str, list[float]] = {"Wordfold": [], _LLAMA: []}

    def rate(name: str, reading_s: float, writing_s: float) -> float:
        wholes[name].append(reading_s + writing_s)
        return _SEQUENCES * steps / writing_s

    def ours(_: int) -> float:
        caches: list[KVCache] = []
        prompts = (_prefilled(network, ids, steps) for _ in range(_SEQUENCES))
        return rate("Wordfold", seconds(caches.extend, prompts), seconds(_decode, caches, steps))

    runners: dict[str, Runner] = {"Wordfold": ours}
    with tempfile.TemporaryDirectory() as scratch:
        if not (absent := llama_peer.why_absent(network.arch)):
            path, threads = Path(scratch, "q8.gguf"), torch.get_num_threads()
            llama_peer.write_gguf(folder, network.arch, path)
            runners[_LLAMA] = lambda _: rate(
                _LLAMA, *llama_peer.seconds(path, _SEQUENCES, len(ids), steps, threads)
            )
        decoding = race(f"Decoding two sequences: {steps} steps, no drafts", "tokens/s", runners)
    timed = {name: wholes[name].__getitem__ for name in runners}
    whole = race(f"The same, with reading {len(ids)} tokens for each", "s", timed)
    return [each | {"absent": {_LLAMA: absent} if absent else {}} for each in (decoding, whole)]


def mean_kl(exact: Network, rounded: Network, ids: list[int], answer: list[int]) -> float:
    caches = [_prefilled(network, ids[:-1], len(answer)) for network in (exact, rounded)]
    divergences = []
    for token in ids[-1:] + answer[:-1]:
        [one], [other] = (_step([cache], [token]) for cache in caches)
        divergences.append(float(kl_bits(one.logits.double(), other.logits.double())))
    return statistics.fmean(divergences)


def _weight_bytes(model: Model) -> int:
    network = model.network
    lookups = 0 if network.arch.tied_head else network.embeddings.numel()
    return (model.parameters - lookups) * network.kernel.weight_bytes


def _prefilled(network: Network, ids: list[int], room: int) -> KVCache:
    cache = KVCache(network, len(ids) + room)
    run_alone(prefill(network.tokens(ids), cache))
    return cache


def _step(caches: list[KVCache], tokens: list[int]) -> list[Distribution]:
    steps = [Step(c, c.length, c.length, [token]) for c, token in zip(caches, tokens, strict=True)]
    return [read.next for [read] in decode_steps(steps)]


def _decode(caches: list[KVCache], steps: int) -> None:
    tokens = list(range(len(caches)))
    for _ in range(steps):
        tokens = [predicted.top[0] for predicted in _step(caches, tokens)]
