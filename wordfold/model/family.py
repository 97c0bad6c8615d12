"""A model family is a kind of layer, registered under its config's model_type."""

from wordfold.base.registry import Registry
from wordfold.model.architecture import Architecture, TensorNames
from wordfold.model.kernels import Kernel
from wordfold.model.layer import Layer
from wordfold.model.weights import Weights

FAMILIES: Registry[type[Layer]] = Registry("model family", "wordfold.model.families")
register_family = FAMILIES.register


def tensor_names(arch: Architecture, weights: Weights) -> TensorNames:
    return FAMILIES[arch.kind].run.tensor_names(weights)


def load_layer(arch: Architecture, weights: Weights, index: int, kernel: Kernel) -> Layer:
    prefix = f"{tensor_names(arch, weights).layers}.{index}."
    return FAMILIES[arch.kind].run(arch, weights, prefix, kernel)
