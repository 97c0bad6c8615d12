"""A training run on disk: its prompts, its saved state, and the adapter that it leaves."""

import hashlib
import io
import itertools
import random
import shutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from wordfold.base.console import Progress
from wordfold.base.errors import Refusal
from wordfold.base.storage import write_atomically
from wordfold.files.prompts import Row
from wordfold.merging.store import StoredAdapter, read_card, save_adapter
from wordfold.model.model import Model
from wordfold.model.tokenizer import Prompt
from wordfold.schema.settings import Settings
from wordfold.training.trainer import Recipe, Trainer

LONGEST_PROMPT = 256  # tokens, with the template; a longer one costs more and teaches little more
_STATE = "state.pt"


def train(
    model: Model,
    files: list[Path],
    rows: dict[Path, list[Row]],
    out: Path,
    recipe: Recipe,
    steps: int,
    minutes: float | None,
    progress: Progress,
    start: StoredAdapter | None = None,
) -> Path:
    """Train in whole rounds, to `steps` in all or for `minutes`; returns the adapter's folder."""
    deadline = time.monotonic() + 60 * minutes if minutes else float("inf")
    pools = {path: _usable_prompts(model, path, rows[path], progress) for path in rows}
    data = [_describe(path, len(pool), files.count(path)) for path, pool in pools.items()]
    identity = {
        "model": model.fingerprint,
        "data": data,
        "recipe": asdict(recipe),
        "starting adapter": start.digest if start else None,
    }
    # Files take turns, so that a small one counts as much as a large one.
    turns = {path: _shuffled_forever(pool, recipe.seed) for path, pool in pools.items()}
    prompts = (next(turns[path]) for path in itertools.cycle(files))
    trainer = Trainer(model, prompts, recipe, start.module if start else None)
    seconds = _resume(trainer, out, identity)
    if trainer.steps:
        progress(f"Resuming {out} at step {trainer.steps}")
    while trainer.steps < steps:
        began = time.monotonic()
        for _ in trainer.run_round():
            recent = statistics.fmean(trainer.losses[-64:])
            progress(f"Step {trainer.steps} of {steps}: KL {recent:.3f} bits")
        took = time.monotonic() - began
        seconds += took
        buffer = io.BytesIO()
        torch.save({"identity": identity, "seconds": seconds, **trainer.state()}, buffer)
        write_atomically(out / _STATE, buffer.getvalue())
        if time.monotonic() + took > deadline:
            break
    folder = out / f"step-{trainer.steps}"
    shutil.rmtree(folder, ignore_errors=True)
    results = {
        "training_kl_bits_first": statistics.fmean(trainer.losses[:16]),
        "training_kl_bits_last": statistics.fmean(trainer.losses[-64:]),
        "training_minutes": seconds / 60,
    }
    facts = {"data": data, "recipe": asdict(recipe), "steps": trainer.steps, "results": results}
    if start:
        facts["started_from"] = read_card(start.folder)
    save_adapter(folder, trainer.average, model, facts)
    return folder


def _usable_prompts(model: Model, path: Path, rows: list[Row], progress: Progress) -> list[Prompt]:
    prompts = (model.tokenizer.encode(row.conversation, Settings()) for row in rows)
    usable = [p for p in prompts if len(p.user) > 1 and len(p.tokens) <= LONGEST_PROMPT]
    progress(f"{path.name}: {len(usable):,} of {len(rows):,} prompts are short enough to train on")
    if not usable:
        raise Refusal(f"{path.name} has no prompt of 2 to {LONGEST_PROMPT} tokens.")
    return usable


def _describe(path: Path, prompts: int, turns: int) -> dict[str, Any]:
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"file": path.name, "sha256": digest, "prompts": prompts, "turns": turns}


def _shuffled_forever(pool: list[Prompt], seed: int) -> Iterator[Prompt]:
    rng = random.Random(seed)
    while True:
        yield from rng.sample(pool, len(pool))


def _resume(trainer: Trainer, out: Path, identity: dict[str, Any]) -> float:
    """Returns the seconds already spent."""
    if not (out / _STATE).exists():
        if any(out.glob("step-*")):
            raise Refusal(f"{out} holds adapters but no {_STATE} to resume; choose another --out.")
        return 0.0
    try:
        state = torch.load(out / _STATE, map_location="cpu", weights_only=True)
    except Exception as error:
        raise Refusal(f"{out / _STATE} is damaged; choose another --out.") from error
    for key, value in identity.items():
        if state["identity"].get(key) != value:
            raise Refusal(f"{out} holds a run with a different {key}; choose another --out.")
    trainer.restore(state)
    return float(state["seconds"])
