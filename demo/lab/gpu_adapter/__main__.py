"""python -m wordfold.demo.lab.gpu_adapter OUT --prompts FILE… --passages FILE… --references FILE…

It writes the adapter into the new folder OUT when it ends. A file named twice counts twice.
"""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch

from wordfold.fold.input.store import save_adapter
from wordfold.kernels.linear import Kernel, plain
from wordfold.schema.errors import Refusal
from wordfold.schema.options import DEFAULT_MODEL
from wordfold.train.kernels import compile_layers
from wordfold.train.recipe import CPU_BATCH, Budget, Recipe
from wordfold.train.sources import Sources

from ..on_device import load_on_device
from .corpus import write_examples
from .teacher import PackedTeacher
from .training import Trainer

_GPU_BATCH = 16_384
_RECOMPILATIONS = 64  # a layer is compiled with and without gradients, corrections and so on
_say = partial(print, flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--prompts", type=Path, nargs="+", required=True)
    parser.add_argument("--passages", type=Path, nargs="+", required=True)
    parser.add_argument("--references", type=Path, nargs="+", required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--volumes", type=int, default=3, help="four take all the prompts")
    parser.add_argument("--lessons", type=int, default=20_000, help="written for each volume")
    parser.add_argument("--minutes", type=float, default=10, help="of training")
    parser.add_argument("--steps", type=int, help="ends the training sooner")
    parser.add_argument("--learning-rate", type=float, help="the default follows from the batch")
    options = parser.parse_args(arguments)
    for name in ("volumes", "lessons", "minutes", "steps", "learning_rate"):
        value = getattr(options, name)
        if value is not None and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0.")
    try:
        make_adapter(options)
    except Refusal as refusal:
        parser.exit(2, f"{refusal}\n")


def make_adapter(options: argparse.Namespace) -> None:
    if options.out.exists():
        raise Refusal(f"{options.out} is there already; name a new folder.")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    sources = Sources(options.prompts, options.passages, references=options.references)
    model = load_on_device(options.model, _for_flash)
    network = model.network
    if network.memory:
        raise Refusal(f"{model.name} has a memory; use `wordfold train` for it.")
    torch.set_float32_matmul_precision("high")
    torch._dynamo.config.recompile_limit = _RECOMPILATIONS
    compile_layers(network)

    is_on_gpu = network.device.startswith("cuda")
    batch_tokens = _GPU_BATCH if is_on_gpu else CPU_BATCH
    lessons = options.volumes * options.lessons
    recipe = Recipe.suiting(network, 0, lessons, batch_tokens, options.learning_rate)
    references = sources.references(model, recipe, _say)
    teacher = PackedTeacher(model, batch_tokens)
    examples = write_examples(teacher, sources, options.volumes, options.lessons, _say)
    teacher.release_cache()

    trainer = Trainer(teacher, recipe, examples, references)
    for done in trainer.train(Budget(options.steps, 60 * options.minutes)):
        _say(f"{min(done, 1):.0%}: step {trainer.steps:,}, KL {trainer.recent_kl():.3f} bits")
    results = {
        "training_kl_bits_last": trainer.recent_kl(),
        "training_minutes": trainer.seconds / 60,
        "lessons": len(examples),
        "tokens": trainer.tokens,
        "device": torch.cuda.get_device_name(network.device) if is_on_gpu else network.device,
    }
    facts = {
        "data": sources.describe(),
        "recipe": asdict(recipe),
        "steps": trainer.steps,
        "results": results,
    }
    save_adapter(options.out, trainer.adapter, model, facts)


def _for_flash(kernel: Kernel) -> Kernel:
    dtype = torch.bfloat16 if kernel.device.startswith("cuda") else torch.float32
    return plain(kernel.device, dtype)


if __name__ == "__main__":
    main()
