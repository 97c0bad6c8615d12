"""The wordfold command: its arguments, and how it ends. commands.py does the work."""

import argparse
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from wordfold import __version__
from wordfold.io.console import harmless
from wordfold.io.storage import sole_writer
from wordfold.schema import limits
from wordfold.schema.errors import Refusal, Unwritable, WordfoldError
from wordfold.schema.folds import DEFAULT_FOLD, FOLDS
from wordfold.schema.options import DEFAULT_MODEL, HALVES, MEMORY_CHOICES, PRECISIONS
from wordfold.schema.settings import FIELDS, choices_of

from . import commands, space

_LONGEST_COMPLAINT = 300  # argparse quotes a bad argument whole
_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130  # exit statuses


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message[:_LONGEST_COMPLAINT]} (see {self.prog} --help)")


class _OfOneModel(argparse.Action):
    """Also notes the order, since a flag belongs to the --model before it."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        setattr(args, self.dest, value)
        args.model_flags = [*args.model_flags, (self.dest, value)]


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def stretches(text: str) -> list[list[int]]:
    return [sizes(stretch) for stretch in text.split("/")]


def _add_model_options(parser: argparse.ArgumentParser, command: str) -> None:
    add = parser.add_argument_group("model").add_argument
    own = partial(add, action=_OfOneModel)
    parser.set_defaults(model_flags=[], adapter=None, forecaster=None, checkpoint=None)
    source = "a Hub name, a folder or a folder of runs"
    picker = "; repeat it for a picker, each with its own flags after it"
    several = picker if command == "serve" else ""
    own("--model", default=DEFAULT_MODEL, help=f"{source}{several} (%(default)s)")
    own("--revision", help="a commit, tag or branch of a model on the Hub")
    own("--memory", default="on", choices=MEMORY_CHOICES, help="of a memory-as-context model")
    if command not in ("train", "calibrate"):
        own("--adapter", help=f"{source}, or none (the shipped one, if any)")
        own("--forecaster", metavar="FILE", help="from calibrate --out (the model's own)")
        own("--checkpoint", metavar="DIR", help="a fine-tuned grouped Qwen3, or a folder of runs")
    add("--device", default="auto", help="auto, cpu, cuda or mps (%(default)s)")
    precisions = "auto computes in float32; float32 also keeps the weights so; bfloat16 is coarse"
    add("--precision", default="auto", choices=PRECISIONS, help=precisions)


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a file (needed only where it is unclear)").add_argument
    add("--column", metavar="NAME", help="the prompts' column or JSON key; a letter will do")
    add("--context", metavar="NAME", help="the column whose text goes with each prompt, or none")
    add("--header", action=argparse.BooleanOptionalAction, help="whether it starts with a heading")
    add("--split", choices=("lines", "blocks"), help="what one prompt of a text file is")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or cp1251")


def _add_document(add: Callable[..., object]) -> None:
    text = "a text file that stands before the first question, or - for standard input"
    add("--document", metavar="FILE", help=text)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("settings").add_argument
    for name, field in FIELDS.items():
        flag = "--" + name.replace("_", "-")
        text = field["description"]
        default = field["default"]
        if default is False:
            add(flag, action="store_true", default=None, help=text)
        elif name == "groups":
            add(flag, type=sizes, metavar="1,2,1", help=text)
        elif name == "unfold":
            each = "give it once for each stretch, or part them with slashes"
            add(
                flag,
                type=stretches,
                action="extend",
                metavar="L,H,START,STOP",
                help=f"{text}; {each}",
            )
        elif name == "document":
            _add_document(add)
        elif name == "protect":
            add(flag, action="append", metavar="TEXT", help=f"{text}; give it once for each text")
        else:
            text += "; see below" if choices_of(name) else ""
            add(flag, type=type(default), help=f"{text} ({default!r})")
    parser.epilog = "\n\n".join(
        _listed(name, choices_of(name)) for name in FIELDS if choices_of(name)
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter


def _listed(kind: str, helps: dict[str, str]) -> str:
    width = max(map(len, helps))
    return "\n".join([f"{kind}s:", *(f"  {name:{width}}  {helps[name]}" for name in helps)])


def build_parser() -> argparse.ArgumentParser:
    about = "See what a language model saves, and loses, when its prompt is folded into groups."
    parser = _Parser(prog="wordfold", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"wordfold {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, settings: bool = False, model: bool = True) -> Any:
        sub = subparsers.add_parser(name, help=text, description=text, allow_abbrev=False)
        if model:
            _add_model_options(sub, name)
        if name in ("batch", "train", "calibrate", "eval"):
            _add_file_options(sub)
        if settings:
            _add_settings(sub)
        return sub.add_argument

    add = command("serve", "the page and its HTTP API")
    add("--host", help="the address to listen on (127.0.0.1)")
    add("--port", type=int, help="(the first free one from 7860)")
    add("--open", action="store_true", help="open the page in a browser")
    add("--share", action="store_true", help="also open a public link, through Gradio's tunnel")
    add("--root-path", metavar="PATH", help="the prefix under which a proxy serves it")
    budget = limits.MODEL_BYTES / 1e9
    add("--budget-gb", type=float, default=budget, help="for loaded models' weights (%(default)g)")

    for name, text in (
        ("run", "one comparison"),
        ("explain", "a comparison, the groups that changed its answer, and what mends it"),
        ("groups", "the groups alone"),
    ):
        add = command(name, text, settings=True)
        add("prompt", metavar="PROMPT", help="the text, or - for standard input")
        add("--json", action="store_true", help="print the whole result")
        if name == "run":
            add("--verbose", action="store_true", help="print each step's logits and top five")
        if name == "explain":
            add("--verbose", action="store_true", help="print every group, and what it holds")

    add = command("batch", "a comparison for each prompt of a file", settings=True)
    add("file", type=Path, metavar="FILE", help="text, CSV, TSV, Excel, JSON or JSON Lines")
    add("--out", type=Path, help="JSON Lines; the same command resumes it (standard output)")
    add("--summary", type=Path, metavar="CSV", help="also write one short row for each result")

    add = command("train", "train an adapter against the model's own answers")
    add("files", type=Path, nargs="*", metavar="FILE", help="prompts, to be used as they are")
    add("--passages", type=Path, nargs="+", default=[], metavar="FILE", help="plain text")
    add("--references", type=Path, nargs="+", default=[], metavar="FILE", help="for the scorer")
    add("--lessons", type=int, help="to write from the passages (3 × the batch's tokens)")
    add("--out", type=Path, default=Path("runs/adapter"), help="resumes if there (%(default)s)")
    add("--steps", type=int, help="in all, rounded up to 16s (2000, unless --minutes is given)")
    add("--minutes", type=float, help="stop after about this long")
    add("--batch-tokens", type=int, help="(768 on a CPU; on a GPU what fits, up to 32768)")
    add("--learning-rate", type=float, help="(0.001 at 32768 tokens, and less for fewer)")
    add("--seed", type=int, default=0)
    add("--start", metavar="DIR", help="an adapter to train further (a new one)")

    add = command("calibrate", "fit the cache fold's forecaster to the model's own answers")
    add("file", type=Path, nargs="?", metavar="FILE", help="prompts like yours (the shipped ones)")
    add("--out", type=Path, metavar="FILE", help="for --forecaster (it becomes the model's own)")
    add("--replace", action="store_true", help="overwrite the forecaster that is there")

    add = command("eval", "measure what grouping loses on a file of prompts")
    add("file", type=Path, metavar="FILE", help="prompts, with an answer where there is one")
    add("--fold", choices=tuple(FOLDS), default=DEFAULT_FOLD, help="(%(default)s)")
    _add_document(add)
    add("--compression", type=float, nargs="+", help="(1.25 1.5; for the other folds 2 4 8)")
    add("--only", nargs="+", metavar="RULE[/MERGE]", help="such as learned/trained drop")
    add("--half", choices=HALVES, help="one half of the file, split by passage")
    add("--limit", type=int, help="a seeded sample of this many prompts")
    add("--max-new-tokens", type=int, help="(64; more for a row that thinks)")
    add("--out", type=Path, help="keep each measurement here; the same command resumes it")
    add("--json", action="store_true")

    add = command("bench", "time Wordfold beside transformers and llama.cpp")
    add("--only", nargs="+", metavar="WORK", help="such as one, class or cache (all)")
    add("--questions", type=Path, nargs="+", metavar="FILE", help="real prompts (short ones)")
    add("--repeats", type=int, default=3, help="of each timing (%(default)s)")
    add("--visitors", type=int, default=30, help="in the class (%(default)s)")
    add("--json", action="store_true")

    add = command("export", "a saved result as a page or figures; a site; a Space", model=False)
    add("result", type=Path, nargs="?", metavar="RESULT", help="a result saved as JSON")
    add("--out", type=Path, help="a .html or .json file, or a folder for the page and figures")
    add("--pin", type=Path, nargs="+", default=[], metavar="RESULT", help="runs to show beside it")
    add("--site", type=Path, metavar="DIR", help="write the examples and the lesson as a site")
    add("--space", type=Path, metavar="DIR", help="write a Gradio Space, ready to upload")
    add("--hardware", choices=tuple(space.TORCH), help="of that Space (zerogpu)")
    add("--url", help="where the site or Space will be, for the picture in a link's preview")
    return parser


def _run(args: argparse.Namespace) -> int:
    resumed = args.out if args.command in ("batch", "train", "eval") else None
    try:
        with sole_writer(resumed, is_folder=args.command == "train"):
            return commands.COMMANDS[args.command](args) or 0
    except Unwritable as error:
        if args.command != "export" and not resumed:
            raise
        raise Refusal(f"{error} Once that is put right, the same command resumes.") from None


def main(arguments: list[str] | None = None) -> int:
    """Runs a command, and returns its exit status. `arguments` default to the script's own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        args = build_parser().parse_args(arguments)
        return _run(args)
    except BrokenPipeError:
        # Or Python would complain as it flushes the closed pipe on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except (WordfoldError, OSError, MemoryError) as error:
        message = str(error) or "Out of memory."
        if isinstance(error, OSError) and error.strerror:
            message = ": ".join(map(str, filter(None, [error.filename, error.strerror])))
        print("wordfold:", harmless(message).replace("\n", " "), file=sys.stderr)
        return _REFUSED
    except KeyboardInterrupt:
        return _INTERRUPTED


def main_and_exit() -> NoReturn:
    """Runs a command in a process that does nothing else, and ends it."""
    status = main()
    # Taking torch apart would add a tenth to the time of groups, which leaves nothing to tidy.
    if sys.argv[1:2] == ["groups"] and sys.stdout:
        with suppress(OSError):
            sys.stdout.flush()
            os._exit(status)
    sys.exit(status)


if __name__ == "__main__":
    main_and_exit()
