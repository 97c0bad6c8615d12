"""The one core behind the page, the HTTP API and the command line."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from demo.core import cores, hardware, limits
from demo.core.adapter_store import find_adapter
from demo.core.checkpoint import Checkpoint
from demo.core.comparison import Comparison
from demo.core.engine import Engine
from demo.core.errors import Refusal, WordfoldError
from demo.core.folding import Folding
from demo.core.hub import Progress
from demo.core.jobs import AttentionMap, Grouping, Job, Result
from demo.core.model import load_model
from demo.core.options import ModelOptions
from demo.core.reuse import Reuse
from demo.core.settings import check_number
from demo.core.ticket import Ticket


class Service:
    """Each request is checked at once, then queued; its ticket gives the result."""

    def __init__(self, folding: Folding, threaded: bool = True) -> None:
        self.folding, self.reuse = folding, Reuse()
        self.engine = Engine(threaded, cores.has_two_cores(folding.model.network.device))
        if threaded:
            cores.release_threads()

    def comparison(self, prompt: object, settings: object = None) -> Comparison:
        return Comparison(self.folding, self.folding.request(prompt, settings), self.reuse)

    def compare(self, prompt: object, settings: object = None) -> Ticket:
        return self.engine.submit(self.comparison(prompt, settings))

    def groups(self, prompt: object, settings: object = None) -> Ticket:
        return self.engine.submit(Grouping(self.folding, self.folding.request(prompt, settings)))

    def attention(self, prompt: object, settings: object, layer: Any, head: Any) -> Ticket:
        arch = self.folding.model.network.arch
        layer = check_number("layer", layer, 0, arch.layers - 1, whole=True)
        head = None if head is None else check_number("head", head, 0, arch.heads - 1, whole=True)
        request = self.folding.request(prompt, settings)
        return self.engine.submit(AttentionMap(self.folding, request, layer, head))

    def in_order(
        self, makers: Iterable[Callable[[], Job]], at_once: int = limits.RUNNING_REQUESTS
    ) -> Iterator[Result | WordfoldError | None]:
        """Run many jobs side by side, and yield each outcome in order.

        While waiting it yields None now and then, so that the caller can leave.
        """
        window: deque[Ticket | WordfoldError] = deque()
        remaining = iter(makers)
        try:
            while True:
                while len(window) < at_once and (make := next(remaining, None)):
                    try:
                        window.append(self.engine.submit(make()))
                    except WordfoldError as error:
                        window.append(error)
                if not window:
                    return
                first = window[0]
                while isinstance(first, Ticket) and not first.wait(0.2):
                    yield None
                window.popleft()
                yield first.outcome if isinstance(first, Ticket) else first
        finally:
            for ticket in window:
                if isinstance(ticket, Ticket):
                    ticket.cancel()


def load_folding(options: ModelOptions, progress: Progress = lambda _: None) -> Folding:
    if options.checkpoint and options.adapter not in (None, "none"):
        raise Refusal("--adapter can't be used with --checkpoint: it would change its input.")
    kernel = hardware.choose_kernel(options.device, options.precision)
    model = load_model(options.model, kernel, progress)
    if options.checkpoint:
        checkpoint = Checkpoint(options.checkpoint, model)
        progress(f"Using the checkpoint {checkpoint.folder}")
        return Folding(model, checkpoint=checkpoint)
    adapter = find_adapter(options.adapter, model)
    if adapter and options.adapter:
        progress(f"Using the adapter {adapter.folder}")
    return Folding(model, adapter)
