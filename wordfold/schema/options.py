"""Which model to load, and how. Only whoever starts Wordfold chooses these, never a visitor."""

from dataclasses import dataclass

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MEMORY_CHOICES = ("on", "off")


@dataclass(frozen=True)
class ModelOptions:
    model: str = DEFAULT_MODEL
    adapter: str | None = None
    checkpoint: str | None = None
    device: str = "auto"
    precision: str = "auto"
    revision: str | None = None
    memory: str = "on"  # for a model that has one
