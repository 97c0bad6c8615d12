from typing import Any

from wordfold.model.architecture import Biases
from wordfold.model.family import register_family
from wordfold.model.layer import Layer


@register_family("qwen2", "Qwen2 and Qwen2.5")
class Qwen2Layer(Layer):
    @staticmethod
    def biases(config: Any) -> Biases:
        return Biases(qkv=True)
