"""The two jobs that write no answer: the groups alone, and any layer's attention."""

import torch

from wordfold.compare.folding import Folding, Request
from wordfold.engine.jobs import Job, Routine, chunks
from wordfold.grouping.heatmap import heatmap
from wordfold.model.cache import Cache, bytes_per_position
from wordfold.schema.result import GroupsResult, LayerAttention


class Grouping(Job[GroupsResult]):
    def __init__(self, folding: Folding, request: Request) -> None:
        self.folding, self.request = folding, request

    def run(self) -> Routine[GroupsResult]:
        yield from ()  # a generator that asks for no pass
        return self.folding.fold(self.request)[1]


class AttentionMap(Job[LayerAttention]):
    """Any layer's attention over the prompt's tokens, for one head or their mean."""

    def __init__(self, folding: Folding, request: Request, layer: int, head: int | None) -> None:
        self.network, self.ids = folding.model.network, request.prompt.ids
        self.layer, self.head = layer, head
        self.positions = len(self.ids)
        map_bytes = self.positions**2 * torch.float32.itemsize
        self.cache_bytes = self.positions * bytes_per_position(self.network) + map_bytes

    def run(self) -> Routine[LayerAttention]:
        cache = Cache(self.network, len(self.ids))
        attention = torch.zeros(len(self.ids), len(self.ids))
        for chunk in chunks(cache, self.network.tokens(self.ids)):
            start, chunk.watch = cache.length, self.layer
            output = yield chunk
            weights = output.scores.softmax(-1)  # [heads, the chunk's tokens, tokens so far]
            rows = weights.mean(0) if self.head is None else weights[self.head]
            attention[start : cache.length, : cache.length] = rows
        return {**heatmap(attention, masked=True), "layer": self.layer, "head": self.head}
