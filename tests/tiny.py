"""Tiny random models, saved as transformers saves real ones."""

import json
import time
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from wordfold.compare.service import Service, load_folding
from wordfold.schema.options import ModelOptions

STORED = Path(__file__).parent / "stored"  # written by a release; never regenerate these
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = "The quick brown fox jumps over the lazy dog, and then it sleeps under the old tree."
CACHE_METHODS = [
    ("learned", "trained"),
    ("random", "trained"),
    ("learned", "drop"),
    ("snapkv", "drop"),
    ("ada-snapkv", "drop"),
    ("streaming", "drop"),
]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
)


def make_tokenizer(template=TEMPLATE):
    backend = tokenizers.Tokenizer(models.BPE())
    backend.normalizer = normalizers.NFC()
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=310,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([STORY, "user assistant system\n\n"], trainer)
    backend.add_tokens(["<think>", "</think>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", chat_template=template
    )


def make_model(kind, seed=0, **changes):
    torch.manual_seed(seed)
    sizes = {
        "vocab_size": 312,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 8192,
        "initializer_range": 0.2,
        "eos_token_id": 2,
    }
    if kind == "gpt2":
        sizes |= {"max_position_embeddings": 1024, "bos_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:  # norms start at one and biases at zero, which would hide bugs
                parameter += 0.2 * torch.randn_like(parameter)
    return model.eval()


def save(model, folder, template=TEMPLATE, **options):
    model.save_pretrained(folder, **options)
    make_tokenizer(template).save_pretrained(folder)
    return str(folder)


def make_memory(equal_rows=False, persistent=3, rows=8, width=32):
    torch.manual_seed(1)
    stored = 3 * torch.randn(rows, width)
    return {
        "mac_module.persistent_memory": torch.randn(persistent, width),
        "mac_module.long_term_memory": stored[:1].repeat(rows, 1) if equal_rows else stored,
        "mac_module.mac_query.weight": 2 * torch.randn(width, width),
        "mac_module.mac_query.bias": 0.1 * torch.randn(width),
    }


def save_with_memory(llama, memory, folder, **changes):
    """As a memory-as-context model is exported."""
    make_tokenizer().save_pretrained(folder)
    body = {f"llama.{name}": tensor for name, tensor in llama.state_dict().items()}
    torch.save(body | memory, folder / "pytorch_model.bin")
    sizes = {"num_persistent": 3, "memory_size": 8, "alpha": 0.1}
    config = llama.config.to_dict() | {"model_type": "llama_mac", "mac_module_config": sizes}
    (folder / "config.json").write_text(json.dumps(config | changes))
    return str(folder)


def serve(model, threaded=False, **options):
    options = {"precision": "float32", "device": "cpu"} | options
    return Service(load_folding(ModelOptions(str(model), **options)), threaded)


def ids_of(result):
    return [token["id"] for token in result["tokens"]]


def matrix(attention):
    return torch.tensor([[weight or 0.0 for weight in row] for row in attention["weights"]])


def column(steps, name="entropy"):
    return [step[name] for step in steps]


def alone(service, prompt, settings):
    """The result on an engine of its own, with nothing to reuse."""
    return Service(service.folding, threaded=False).compare(prompt, settings).result()


def assert_same(one, other):
    for lane in ("standard", "grouped", "following"):
        assert column(one[lane]["steps"], "id") == column(other[lane]["steps"], "id")
        for name in ("entropy", "attention_entropy_diff"):
            expected = column(other[lane]["steps"], name)
            assert column(one[lane]["steps"], name) == pytest.approx(expected, abs=1e-4)
    assert one["agreement"]["kl_steps"] == pytest.approx(other["agreement"]["kl_steps"], abs=1e-4)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
