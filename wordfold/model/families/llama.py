from typing import Any

from wordfold.model.architecture import Biases
from wordfold.model.family import register_family
from wordfold.model.layer import Layer


@register_family("llama", "Llama and SmolLM2")
class LlamaLayer(Layer):
    @staticmethod
    def biases(config: Any) -> Biases:
        return Biases(qkv=config.attention_bias, out=config.attention_bias, mlp=config.mlp_bias)
