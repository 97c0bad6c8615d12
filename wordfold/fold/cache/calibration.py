"""Fits a forecaster to what a model was seen to need."""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wordfold.fold.cache.forecast.document import DocumentForecast
from wordfold.fold.cache.forecast.features import Features
from wordfold.fold.cache.forecast.question import QuestionForecast
from wordfold.fold.cache.forecaster import Forecaster2, Sizes
from wordfold.fold.cache.observation import Decoder, Observation, observe, rows_to_observe
from wordfold.schema import limits
from wordfold.schema.errors import Refusal

_LEARNING_RATE = 0.005
_LOSS_SCALE = 8000  # which brings a usual prompt's gradient near the length at which it is clipped
_SHARE_OF_FITTING = 0.2  # of the time: an estimate, for the progress bar
_REPEATED_PART = 0.8  # of a document's need. The rest is what its question needed.


class Example(NamedTuple):
    seen: Features
    need: Tensor  # [heads, tokens]


class _Plan(NamedTuple):
    epochs: int
    weight_decay: float


_QUESTION_PLAN = _Plan(epochs=8, weight_decay=0.02)
_DOCUMENT_PLAN = _Plan(epochs=12, weight_decay=0.05)


def calibrate(
    decoder: Decoder, prompts: Sequence[list[int]]
) -> Generator[float, None, Forecaster2]:
    """Yields the share that is done, after each small piece of the work."""
    observations: list[Observation] = []
    total = sum(map(rows_to_observe, prompts))
    done = 0
    for rows in observe(decoder, prompts, observations):
        done += rows
        yield (1 - _SHARE_OF_FITTING) * done / total
    if len(observations) < min(len(prompts), limits.FEWEST_CALIBRATION_PROMPTS) / 2:
        raise Refusal(
            f"The model answered only {len(observations)} of the {len(prompts)} prompts, and "
            "ended the others at once. That is too little to calibrate on."
        )
    return (yield from fit(observations))


def fit(observations: list[Observation]) -> Generator[float, None, Forecaster2]:
    measured = [(each.seen.value_lengths, each.answered, each.repeated) for each in observations]
    if not all(numbers.isfinite().all() for own in measured for numbers in own):
        raise Refusal(
            "No forecaster was made: the model's attention is not finite. "
            "Its weights may be damaged, or too large for the dtype that it was loaded in."
        )
    heads, _, head_dim = observations[0].seen.values[0].shape
    forecaster = Forecaster2(Sizes(heads, head_dim))

    answered = [Example(each.seen, each.answered) for each in observations]
    fits = [
        _regress(forecaster.question, answered, _QUESTION_PLAN),
        _regress(forecaster.document, _documents(observations), _DOCUMENT_PLAN),
    ]
    epochs = _QUESTION_PLAN.epochs + _DOCUMENT_PLAN.epochs
    for done, _ in enumerate((epoch for each in fits for epoch in each), 1):
        yield 1 - _SHARE_OF_FITTING * (1 - done / epochs)
    return forecaster.eval().requires_grad_(False)


def _documents(observations: list[Observation]) -> list[Example]:
    """Treats each prompt as a document, which is both asked about and repeated.

    A repetition keeps other heads busy than a question does. So it only says which tokens
    a head needs, and the questions say how much.
    """
    asked = sum(each.asked.sum(1, keepdim=True) for each in observations)
    repeated = torch.stack([each.repeated.sum(1, keepdim=True) for each in observations]).sum(0)
    scale = asked / repeated.clamp_min(1e-12)
    return [
        Example(each.document, torch.lerp(each.asked, scale * each.repeated, _REPEATED_PART))
        for each in observations
    ]


def _regress(
    forecast: QuestionForecast | DocumentForecast,
    examples: list[Example],
    plan: _Plan,
) -> Iterator[None]:
    """Fits by Tweedie regression with a power of 1.5, and yields after each epoch.

    That aims at the mean, so a rare large need counts in full. Yet it also heeds the small
    needs, among which the cut-off falls.
    """

    def loss_on(example: Example) -> Tensor:
        root: Tensor = (forecast(example.seen) / 2).exp()
        return (root + example.need / root).sum() / _LOSS_SCALE

    @torch.no_grad()
    def total_loss() -> float:
        forecast.eval()
        return sum(float(loss_on(each)) for each in examples)

    mean_need = torch.stack([each.need.mean(1) for each in examples]).mean(0)
    forecast.start_from([each.seen for each in examples], mean_need)
    unfitted_loss = total_loss()
    forecast.train()
    optimizer = torch.optim.AdamW(forecast.parameters(), weight_decay=plan.weight_decay, fused=True)
    steps = plan.epochs * len(examples)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps)
    for epoch in range(1, plan.epochs + 1):
        with torch.enable_grad(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(epoch)
            for index in torch.randperm(len(examples)).tolist():
                optimizer.zero_grad()
                loss_on(examples[index]).backward()
                if torch.nn.utils.clip_grad_norm_(forecast.parameters(), 1).isfinite():
                    optimizer.step()
                    schedule.step()
        yield
    if not total_loss() < unfitted_loss:
        raise Refusal(
            "No forecaster was made: the fit forecasts no better than it did at its start."
        )
