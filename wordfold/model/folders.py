"""What a folder holds: a whole model, a folder of distillation runs, or something else."""

from collections.abc import Collection
from pathlib import Path

from wordfold.base.console import Progress
from wordfold.base.errors import Refusal
from wordfold.base.runs import latest
from wordfold.model.weights import Weights

EXPORTS = ("vllm_mac_model", "vllm_llama_model")  # of one run, the preferred first
PEFT_CONFIG = "adapter_config.json"


def is_whole(folder: Path) -> bool:
    weights = Weights.files_in(folder)
    needed = [folder / "config.json", *weights]
    has_vocabulary = any(folder.glob("tokenizer.*")) or (folder / "merges.txt").exists()
    return has_vocabulary and bool(weights) and all(path.exists() for path in needed)


def chosen_run(name: str, progress: Progress) -> str:
    """The latest run's export, if `name` is a run or a folder of them; otherwise `name`."""
    folder = Path(name).expanduser()
    if not folder.is_dir() or (folder / "config.json").exists():
        return name
    is_a_run = any((folder / export).is_dir() for export in EXPORTS)
    runs = [folder] if is_a_run else [*folder.glob("distil_*/"), *folder.glob("runs/distil_*/")]
    if not runs:
        return name
    exports = {export: run.name for run in runs if (export := _export_of(run))}
    if not exports:
        raise Refusal(f"{folder} holds no run with a complete {' or '.join(EXPORTS)}.")
    chosen = str(Path(name) / latest(exports, "config.json").relative_to(folder))
    progress(f"Using the model {chosen}")
    return chosen


def refuse_other_formats(name: str, files: Collection[str]) -> None:
    """`files` are the names of what a folder or a repository holds."""
    if any(file.startswith(("model.safetensors", "pytorch_model.bin")) for file in files):
        return
    if PEFT_CONFIG in files:
        raise Refusal(
            f"{name} holds only a PEFT adapter, not a whole model. Merge it into its base model "
            "with PEFT's merge_and_unload, save that, and give --model the folder."
        )
    if any(file.lower().endswith(".gguf") for file in files):
        raise Refusal(
            f"{name} holds only GGUF weights, which are for llama.cpp. "
            "Give --model the original that it was converted from."
        )


def _export_of(run: Path) -> Path | None:
    return next((run / export for export in EXPORTS if is_whole(run / export)), None)
