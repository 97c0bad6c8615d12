"""llama.cpp's speed on the same weights at Q8_0, if it is installed."""

import importlib.util
import json
import shutil
import subprocess
from pathlib import Path

from safetensors.torch import load_file

from wordfold.hub.weights import Weights
from wordfold.model.architecture import Architecture
from wordfold.schema.errors import WordfoldError

_PROGRAM = "llama-batched-bench"
_Q8_BLOCK = 32


def why_absent(arch: Architecture) -> str | None:
    if arch.memory or arch.kind == "gpt2":
        return "this model can't be converted for it"
    if not shutil.which(_PROGRAM):
        return f"{_PROGRAM} is not on the PATH"
    if arch.width % _Q8_BLOCK or arch.mlp_width % _Q8_BLOCK:
        return f"Q8_0 needs widths that are multiples of {_Q8_BLOCK}"
    return None if importlib.util.find_spec("gguf") else "the gguf package is not installed"


def write_gguf(folder: Path, arch: Architecture, path: Path) -> None:
    """For timing only: it has no vocabulary, and its RoPE pairs are not reordered."""
    import gguf

    writer = gguf.GGUFWriter(path, arch.kind)
    writer.add_block_count(arch.layers)
    writer.add_context_length(arch.positions)
    writer.add_embedding_length(arch.width)
    writer.add_feed_forward_length(arch.mlp_width)
    writer.add_head_count(arch.heads)
    writer.add_head_count_kv(arch.kv_heads)
    writer.add_key_length(arch.head_dim)
    writer.add_value_length(arch.head_dim)
    writer.add_layer_norm_rms_eps(arch.norm_eps)
    writer.add_vocab_size(arch.vocabulary)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[arch.kind.upper()], arch.layers)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for file in Weights.files_in(folder):
        for name, tensor in load_file(file).items():
            renamed = str(names.get_name(name, try_suffixes=(".weight", ".bias")))
            array = tensor.float().numpy()
            if array.ndim == 2:
                writer.add_tensor(renamed, gguf.quantize(array, q8), raw_dtype=q8)
            else:
                writer.add_tensor(renamed, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds(
    path: Path, sequences: int, context: int, steps: int, threads: int
) -> tuple[float, float]:
    """Of reading, and of writing."""
    flags = {"-m": path, "-npl": sequences, "-npp": context, "-ntg": steps, "-t": threads}
    flags |= {"-c": 2048, "--output-format": "jsonl"}
    command = [_PROGRAM, *(str(part) for flag in flags.items() for part in flag)]
    done = subprocess.run(command, capture_output=True, text=True)
    for line in (done.stdout + done.stderr).splitlines():
        if '"speed_tg"' in line:
            figures = json.loads(line[line.index("{") :])
            return float(figures["t_pp"]), float(figures["t_tg"])
    raise WordfoldError(f"{_PROGRAM} failed: {done.stderr.strip()[-200:]}")
