"""Forked processes that do the CPU's part of each step ahead of time. They never use the GPU."""

import gc
import multiprocessing
import os
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wordfold.fold.input.merge import Layout
from wordfold.fold.input.scorer import describe_tokens
from wordfold.train.batches import Batch
from wordfold.train.examples import Floats
from wordfold.train.scorer_fit import copying
from wordfold.train.trainer import draw_groups

Drawn = tuple[Layout, Floats]  # a batch's groups, and each example's weight
_DRAWERS, _DESCRIBERS = 3, 6
_NICENESS = 5  # the process that feeds the GPU comes first


@dataclass(frozen=True)
class Inherited:
    """What a worker has from the fork, and so is never sent."""

    batches: list[Batch]
    directions: Tensor  # by token id, on the CPU
    marks: Tensor  # the same


_inherited: Inherited  # set in each worker


class Workers:
    def __init__(self, inherited: Inherited) -> None:
        gc.freeze()  # or a worker's collections would walk, and so copy, all the examples
        # Two pools, so that no drawing waits behind the descriptions of a whole epoch.
        self._drawers = _pool(_DRAWERS, inherited)
        self._describers = _pool(_DESCRIBERS, inherited)

    def draw(self, number: int, log_risks: Floats, step: int) -> Future[Drawn]:
        return self._drawers.submit(_draw, number, log_risks, step)

    def describe(self, number: int) -> Future[tuple[Floats, Floats]]:
        """A batch's features for the scorer, and how surely the answers copied each token."""
        return self._describers.submit(_describe, number)

    def close(self) -> None:
        self._drawers.shutdown(cancel_futures=True)
        self._describers.shutdown(cancel_futures=True)


def _pool(size: int, inherited: Inherited) -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _begin, (inherited,))
    pool.submit(os.getpid).result()  # forks now, before there is garbage on the GPU to inherit
    return pool


def _begin(inherited: Inherited) -> None:
    global _inherited
    _inherited = inherited
    torch.set_num_threads(1)
    os.nice(_NICENESS)


def _draw(number: int, log_risks: Floats, step: int) -> Drawn:
    batch = _inherited.batches[number]
    rng = np.random.default_rng(step)
    # Attention shares need the model, a prompt at a time.
    joined, weights = draw_groups(batch, log_risks, rng, by_attention=0)
    return Layout.of(batch.ids, joined, batch.lengths), weights


def _describe(number: int) -> tuple[Floats, Floats]:
    batch = _inherited.batches[number]
    ids = torch.from_numpy(batch.ids[batch.user])
    lengths = [len(example.user) for example in batch.examples]
    features = describe_tokens(ids, _inherited.directions[ids], _inherited.marks[ids], lengths)
    copied = torch.cat([copying(example) for example in batch.examples])
    return features.half().numpy(), copied.numpy()
