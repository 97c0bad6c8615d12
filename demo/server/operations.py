"""What the page and the API can ask of the model, each as a stream of small messages.

A stream yields None when it has no news, so that its reader can leave; closing it frees the rows.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any

from wordfold.compare.batch import Batch, sweep_point, sweep_settings
from wordfold.compare.service import Service
from wordfold.engine.engine import Engine
from wordfold.engine.job import Future
from wordfold.io.prompts.rows import row_from
from wordfold.io.summary import summarise
from wordfold.schema.errors import Refusal, WordfoldError
from wordfold.schema.result import LANES, SoFar
from wordfold.schema.settings import Settings, check_number

Message = dict[str, Any]
Stream = Generator[Message | None, None, None]
ROWS_AT_ONCE = 8


class _Deltas:
    """Sends a comparison as it is written, and no part of it twice.

    Each lane may go at its own speed, but a step must not change once a snapshot shows it.
    """

    def __init__(self) -> None:
        self._folded: Message = {}
        self._first = ""
        self._drift: float | None = None
        self._steps_sent = dict.fromkeys(LANES, 0)

    @property
    def has_begun(self) -> bool:
        return bool(self._folded)

    def since_last(self, so_far: SoFar) -> Message:
        delta: Message = {}
        if not self._folded:
            delta["folded"] = self._folded = dict(so_far.folded)
        steps = {lane: so_far.steps[lane][sent:] for lane, sent in self._steps_sent.items()}
        for lane in LANES:
            self._steps_sent[lane] += len(steps[lane])
        if any(steps.values()):
            delta["steps"] = steps
        elif so_far.first and not self._steps_sent["standard"] and so_far.first != self._first:
            delta["first"] = self._first = so_far.first
        if so_far.drift != self._drift:
            delta["drift"] = self._drift = so_far.drift
        return delta

    def rest_of(self, result: Message) -> Message:
        """The whole of it, if nothing has been sent."""
        sent = self._folded
        rest = {key: value for key, value in result.items() if (key, value) not in sent.items()}
        for lane in LANES:
            rest[lane] = result[lane] | {"steps": result[lane]["steps"][self._steps_sent[lane] :]}
        return rest


def _pause_s(engine: Engine, is_urgent: bool) -> float:
    """Each message costs the engine's thread some time, so a full class gets fewer."""
    return 0.1 if is_urgent else min(0.4, 0.1 + 0.02 * len(engine.running))


def _follow(service: Service, future: Future[Any], streaming: bool = False) -> Stream:
    engine, sent_place, sent_news, deltas = service.engine, 0, "", _Deltas()
    shared = len(engine.running) + len(engine.waiting) > 1
    with future:
        while not future.wait(_pause_s(engine, is_urgent=streaming and not deltas.has_begun)):
            news: Message = {}
            shared = shared or len(engine.running) > 1
            if (place := engine.place(future)) != sent_place:
                news["place"] = sent_place = place
            if (waits_for := future.job.news) != sent_news:
                news["loading"] = sent_news = waits_for
            if streaming and (so_far := future.job.snapshot()):
                news |= deltas.since_last(so_far)
            yield news or None
        result = future.result()
    if streaming:
        result = deltas.rest_of(_marked_as_shared(result) if shared else result)
    yield {"result": result}


def _marked_as_shared(result: Any) -> Any:
    """Its times were taken under a load that kept changing, so the page won't compare them."""
    if "timings" in result:
        result["timings"]["shared"] = True
    return result


def _check_same_model(service: Service, name: str, made_by: object) -> None:
    """A recorded or reopened result must not be mixed with another model's figures."""
    reads_groups = name not in ("attention", "overview")
    if isinstance(made_by, dict) and not service.folding.has_made(made_by, reads_groups):
        raise Refusal("Another model or adapter made this result. Press Run first, then try again.")


def groups(service: Service, asked: Message) -> Stream:
    return _follow(service, service.groups(asked.get("prompt"), asked.get("settings")))


def compare(service: Service, asked: Message) -> Stream:
    return _follow(service, service.compare(asked.get("prompt"), asked.get("settings")))


def run(service: Service, asked: Message) -> Stream:
    """The groups and the steps as they come, and then the rest of the result."""
    return _follow(
        service, service.compare(asked.get("prompt"), asked.get("settings")), streaming=True
    )


def explain(service: Service, asked: Message) -> Stream:
    """The explanation so far, whenever more has been tried, and then the whole result."""
    future, sent = service.explain(asked.get("prompt"), asked.get("settings")), None
    with closing(_follow(service, future)) as messages:
        for message in messages:
            so_far = None if message else future.job.snapshot()
            if so_far and so_far.explanation != sent:
                sent = so_far.explanation
                yield {"explanation": sent}
            else:
                yield message


def inside(service: Service, asked: Message) -> Stream:
    return _follow(
        service, service.insides(*map(asked.get, ("prompt", "settings", "answer", "group")))
    )


def attention(service: Service, asked: Message) -> Stream:
    given = map(asked.get, ("prompt", "settings", "layer", "head", "window"))
    return _follow(service, service.attention(*given))


def overview(service: Service, asked: Message) -> Stream:
    return _follow(service, service.overview(asked.get("prompt"), asked.get("settings")))


def answer_attention(service: Service, asked: Message) -> Stream:
    given = map(asked.get, ("prompt", "settings", "standard", "grouped", "forecaster"))
    return _follow(service, service.answer_attention(*given))


def sweep(service: Service, asked: Message) -> Stream:
    """This prompt's KL at each compression, under each rule and each way of merging."""
    if service.folding.checkpoint:
        raise Refusal("A checkpoint takes only its own groups, so there is nothing to sweep.")
    prompt, settings = asked.get("prompt"), Settings.parse(asked.get("settings"))
    swept = sweep_settings(settings, service.folding)
    service = service.keeping_prompts()
    jobs = [partial(service.comparison, prompt, each) for each in swept]
    # The first goes alone, so that the rest reuse its reading and its standard answer.
    for some in (jobs[:1], jobs[1:]):
        for outcome in service.in_order(some):
            if isinstance(outcome, WordfoldError):
                raise outcome
            yield outcome and {"point": sweep_point(outcome)}


def batch(service: Service, asked: Message) -> Stream:
    work = batch_of(service, asked)
    for result in work.results(range(len(work.rows))):
        yield result and {"row": _marked_as_shared(result), "summary": summarise(result)}


def batch_of(service: Service, asked: Message) -> Batch:
    given, settings = asked.get("rows"), asked.get("settings") or {}
    if not isinstance(given, list) or len(given) > ROWS_AT_ONCE:
        raise Refusal(f"rows must be a list of at most {ROWS_AT_ONCE} rows.")
    if not all(isinstance(row, dict) for row in given):
        raise Refusal("Each row must be an object.")
    Settings.parse(settings)
    lines = [check_number("line", row.get("line"), 1, 10**9, whole=True) for row in given]
    # The page's expected answer belongs to the page's own prompt.
    return Batch(service, list(map(row_from, lines, given)), settings | {"expected": None})


OPERATIONS: dict[str, Callable[[Service, Message], Stream]] = {
    operation.__name__: operation
    for operation in (
        *(groups, compare, run, sweep, batch),
        *(explain, inside, attention, overview, answer_attention),
    )
}


def operate(service: Service, name: str, asked: Message) -> Stream:
    """A failure is the last message, since an error may not cross from a forked worker."""
    try:
        _check_same_model(service, name, asked.get("made_by"))
        yield from OPERATIONS[name](service, asked)
    except WordfoldError as error:
        yield failure(error)


def alone(service: Service, name: str, asked: Message) -> Stream:
    """A forked worker has no engine thread, so the call drives an engine of its own."""
    return operate(Service(service.folding, threaded=False), name, asked)


def failure(error: WordfoldError) -> Message:
    return {"error": str(error), "kind": type(error).__name__}
