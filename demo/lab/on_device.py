"""Loads a model for training that keeps a GPU busy."""

from collections.abc import Callable

from wordfold.kernels.linear import Kernel
from wordfold.model.loading import Model, load_model
from wordfold.schema.options import ModelOptions


def load_on_device(name: str, adapt: Callable[[Kernel], Kernel] = lambda kernel: kernel) -> Model:
    """Also moves the two tables that a pass would otherwise wait to fetch from the CPU."""
    model = load_model(ModelOptions(name, precision="float32"), adapt=adapt)
    network = model.network
    network.inputs = network.inputs.to(network.device)
    network.arch.rope_frequencies.data = network.arch.rope_frequencies.to(network.device)
    return model
