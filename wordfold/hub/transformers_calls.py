"""What transformers and the Hub's cache are asked, as functions of plain data.

It is also the script of the helper process, so it imports nothing of Wordfold.
"""

import gc
import logging
import os
import pickle
import signal
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypedDict


class Templating(TypedDict):
    own_template: str | dict[str, str] | None  # a dict holds several, by name
    special_tokens: dict[str, str]


class TokenizerParts(TypedDict):
    stored: str  # as the tokenizers library writes one
    end_id: int | None
    start_id: int | None  # if one goes before a raw prompt
    byte_letters: dict[int, str]  # how a byte-level vocabulary spells each byte
    templating: Templating


def cached_folder(name: str, revision: str | None, patterns: list[str]) -> str | None:
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(
            name, revision=revision, allow_patterns=patterns, local_files_only=True
        )
    except (OSError, ValueError):
        return None


def cache_of(name: str) -> Path:
    """Returns the folder with a repository's `snapshots`, and the `refs` that name them."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")])).expanduser()


def unnamed_commits(name: str) -> list[str]:
    """Lists the cached commits that no branch or tag points at, the last fetched first."""
    folder = cache_of(name)
    try:
        named = {ref.read_text().strip() for ref in folder.glob("refs/**/*") if ref.is_file()}
        snapshots = sorted(folder.glob("snapshots/*/"), key=os.path.getmtime, reverse=True)
    except (OSError, ValueError):
        return []
    return [snapshot.name for snapshot in snapshots if snapshot.name not in named]


def complete_config(stated: dict[str, Any]) -> dict[str, Any]:
    """Checked, with the family's defaults, and under today's names."""
    from transformers import AutoConfig

    return dict(AutoConfig.for_model(**stated).to_dict())


def read_tokenizer(folder: str, is_distilled: bool) -> TokenizerParts:
    from transformers import AutoConfig, AutoTokenizer
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    # transformers doesn't know the type in a distilled model's config, and would warn of it.
    known = {"config": AutoConfig.for_model("llama")} if is_distilled else {}
    source = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **known)
    adds_start = source("a")["input_ids"][:1] == [source.bos_token_id]
    return {
        "stored": source.backend_tokenizer.to_str(),
        "end_id": source.eos_token_id,
        "start_id": source.bos_token_id if adds_start else None,
        "byte_letters": bytes_to_unicode(),
        "templating": {
            "own_template": source.chat_template,
            "special_tokens": source.special_tokens_map,
        },
    }


def apply_template(
    templating: Templating, template: str | None, messages: list[dict[str, str]], thinking: bool
) -> str:
    """Without a `template`, the model's own is used. Making text needs no vocabulary."""
    from transformers import PreTrainedTokenizerBase

    text = PreTrainedTokenizerBase(chat_template=templating["own_template"]).apply_chat_template(
        messages,
        chat_template=template,
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=thinking,
        **templating["special_tokens"],
    )
    return str(text)


def _import_without_torch() -> None:
    """Where transformers finds torch, it imports even its distributed training."""
    sys.modules["torch"] = None  # type: ignore[assignment]
    logging.disable(logging.WARNING)  # that torch is missing
    from transformers import AutoConfig, AutoTokenizer, LlamaConfig  # noqa: F401

    logging.disable(logging.NOTSET)


def _answer_calls(name: str = "", revision: str = "") -> None:
    """Reads (function, arguments) until the input ends, and answers each with (failure, value).

    While nobody asks yet, it reads the tokenizer of the model that is named.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # whoever started this ends it
    gc.disable()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not pass for an answer
    _import_without_torch()
    read_once = cache(read_tokenizer)
    functions = globals() | {read_tokenizer.__name__: read_once}
    with suppress(Exception):  # it fails again when it is asked for
        if name and (folder := cached_folder(name, revision, ["tokenizer*"])):
            is_whole = {"tokenizer.json", "tokenizer_config.json"} <= set(os.listdir(folder))
            if is_whole:  # or a download that is still to come would not be seen
                read_once(folder, False)
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            answer = pickle.dumps((None, functions[function](*arguments)))
        except Exception as error:
            answer = pickle.dumps((str(error).strip() or type(error).__name__, None))
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    _answer_calls(*sys.argv[1:])
