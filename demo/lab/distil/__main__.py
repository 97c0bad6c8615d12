"""python -m wordfold.demo.lab.distil OUT --passages FILE... --prompts FILE...

It writes OUT/forecaster.safetensors as it goes. The answered documents are kept there too.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random

import torch

from wordfold.fold.cache import store
from wordfold.fold.cache.forecaster import Forecaster2, Sizes
from wordfold.io.prompts.reader import read_good_prompts
from wordfold.io.storage import write_atomically
from wordfold.model.loading import Model
from wordfold.schema.options import DEFAULT_MODEL
from wordfold.train.synthesis import passages_in

from ..on_device import load_on_device
from .documents import DocumentWriter
from .lessons import (
    Answered,
    Exchange,
    Frame,
    Lesson,
    answered,
    batches_of,
    lessons_from,
)
from .training import Batch, Trainer, examine

_LEARNING_RATE, _CORRECTIONS_RATE, _WEIGHT_DECAY = 0.002, 0.0005, 0.02
_DROPOUT = 0.03
_WARM_UP_STEPS = 40
_NEED_ALONE = 0.2  # the share of the time before the KL joins in
_HELD_OUT, _EXAM_BATCHES, _EXAMS = 0.1, 40, 6
_USUAL_TOKENS = 250


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--passages", type=Path, nargs="+", required=True)
    parser.add_argument("--prompts", type=Path, nargs="+", required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--documents", type=int, default=13_000)
    parser.add_argument("--minutes", type=float, default=10, help="of training")
    options = parser.parse_args(arguments)

    torch.set_float32_matmul_precision("high")
    model = load_on_device(options.model)
    documents = documents_for(model, options)
    Random(0).shuffle(documents)
    held_out = int(_HELD_OUT * len(documents))
    exam = exam_of(documents[:held_out])
    forecaster = new_forecaster(model, exam)
    for facts in train(model, forecaster, documents[held_out:], 60 * options.minutes):
        print(facts, examine(model.network, forecaster, exam), flush=True)
        data = store.serialize(forecaster, model.name, model.signature, **facts)
        write_atomically(options.out / "forecaster.safetensors", data)


def documents_for(model: Model, options: argparse.Namespace) -> list[Answered]:
    path = options.out / "documents.pt"
    if not path.exists():
        writer = DocumentWriter(
            model, passages_in(_texts(options.passages)), _texts(options.prompts)
        )
        options.out.mkdir(parents=True, exist_ok=True)
        torch.save(answered(model, writer.write(options.documents)), path)
        torch.cuda.empty_cache()
    with torch.serialization.safe_globals([Answered, Exchange, Frame]):
        return list(torch.load(path))


def _texts(paths: list[Path]) -> list[str]:
    return [row.conversation.prompt for path in paths for row in read_good_prompts(path)]


def exam_of(documents: list[Answered]) -> list[list[Lesson]]:
    """Takes the fullest batches of texts that aren't short, half of them for each fold."""
    batches = batches_of(list(lessons_from(documents, Random(0))), Random(0))
    batches.sort(key=lambda each: len(each) * min(len(each[0].text), _USUAL_TOKENS), reverse=True)
    after = [each for each in batches if each[0].sees_question]
    before = [each for each in batches if not each[0].sees_question]
    return after[: _EXAM_BATCHES // 2] + before[: _EXAM_BATCHES // 2]


def new_forecaster(model: Model, samples: list[list[Lesson]]) -> Forecaster2:
    network = model.network
    sizes = Sizes(
        heads=network.arch.layers * network.arch.kv_heads,
        head_dim=network.arch.head_dim,
        question_channels=64,
        rank=6,
        channels=160,
        depth=3,
        is_distilled=True,
    )
    forecaster = Forecaster2(sizes).to(network.device)
    for forecast, lessons in (
        (forecaster.question, samples[0]),
        (forecaster.document, samples[-1]),
    ):
        batch = Batch(network, lessons)
        forecast.start_from(batch.seen, batch.needs.mean((0, 2)))
        forecast.dropout.p = _DROPOUT
    return forecaster


def train(
    model: Model, forecaster: Forecaster2, documents: list[Answered], seconds: float
) -> Iterator[dict[str, int]]:
    """Yields how much it has read, whenever an exam is due and at the end."""
    forecasts = [*forecaster.question.parameters(), *forecaster.document.parameters()]
    groups = [
        {"params": forecasts, "highest": _LEARNING_RATE},
        {"params": list(forecaster.corrections.parameters()), "highest": _CORRECTIONS_RATE},
        {"params": [forecaster.powers, forecaster.documents_part], "highest": _CORRECTIONS_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True)
    trainer = Trainer(forecaster, optimizer)
    facts = {"steps": 0, "prompts": 0, "tokens": 0}
    started = time.monotonic()
    next_exam = _NEED_ALONE
    for lessons in _endless_batches(documents):
        done = (time.monotonic() - started) / seconds
        if done >= 1:
            break
        if done >= next_exam:
            next_exam += 1 / _EXAMS
            yield facts
        facts["steps"] += 1
        facts["prompts"] += len(lessons)
        facts["tokens"] += sum(len(each.text) for each in lessons)
        for group in optimizer.param_groups:
            group["lr"] = group["highest"] * min(facts["steps"] / _WARM_UP_STEPS, 1 - done)
        trainer.step(Batch(model.network, lessons), distils=done >= _NEED_ALONE)
    yield facts


def _endless_batches(documents: list[Answered]) -> Iterator[list[Lesson]]:
    for epoch in count():
        rng = Random(epoch)
        yield from batches_of(list(lessons_from(documents, rng)), rng)


if __name__ == "__main__":
    main()
