"""What each subcommand does. torch is imported late, so that a refusal comes at once."""

import gc
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from wordfold.hub import helper
from wordfold.io.console import ProgressLine, harmless
from wordfold.io.parsing import decode_text
from wordfold.io.prompts.reader import kind_by_signature, read_file
from wordfold.io.prompts.rows import Choices
from wordfold.io.storage import as_line, check_writable, write_atomically
from wordfold.io.summary import is_summary, summarise, summary_csv
from wordfold.schema import limits
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.folds import reads_before_grouping
from wordfold.schema.options import EvaluationPlan, ModelOptions
from wordfold.schema.settings import FIELDS, Settings, check_number, check_text

from . import terminal
from .space import export_space

if TYPE_CHECKING:
    from wordfold.compare.service import Service


T = TypeVar("T")
_UTF32_BYTES = 4  # a character, in the widest encoding that is read
_TRAINING_RANGES = {
    "steps": (1, 10**9),
    "minutes": (0.001, 10**6),
    "seed": (0, 2**32 - 1),
    "lessons": (1, limits.FILE_ROWS),
    "batch_tokens": (16, 2**18),
    "learning_rate": (1e-7, 1),
}


def _options(args: Namespace) -> ModelOptions:
    return ModelOptions(**{field.name: getattr(args, field.name) for field in fields(ModelOptions)})


def _offered(args: Namespace) -> list[ModelOptions]:
    """A flag belongs to the --model before it or, if there is none, to the first."""
    models: list[dict[str, str]] = [{}]
    for name, value in args.model_flags:
        if name == "model" and "model" in models[-1]:
            models.append({})
        models[-1][name] = value
    return [ModelOptions(**own, device=args.device, precision=args.precision) for own in models]


def _settings(args: Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in FIELDS if getattr(args, name) is not None}
    if args.document is not None:
        given["document"] = _document(args)
    Settings.parse(given)
    return given


def _choices(args: Namespace) -> Choices:
    return Choices(**{field.name: getattr(args, field.name) for field in fields(Choices)})


def _tell(news: str) -> None:
    print(harmless(news), file=sys.stderr)


@contextmanager
def _starting(model: str) -> Iterator[None]:
    """For a command of one request, most of whose time would go to imports."""
    gc.disable()  # imports make many objects and little garbage
    try:
        with helper.running(model):
            yield
    finally:
        gc.freeze()  # or Python would walk them all, last of all on its way out
        gc.enable()


def _service(args: Namespace, for_groups_only: bool = False) -> "Service":
    from wordfold.compare.service import Service, load_folding

    progress = ProgressLine()

    def news(message: str) -> None:
        # Where no person watches, a refusal should be the only line.
        if sys.stderr.isatty() or not message.startswith("Loading"):
            progress(message)

    return Service(load_folding(_options(args), news, for_groups_only))


def _prompt(args: Namespace) -> Conversation:
    if args.prompt != "-":
        return Conversation.parse(args.prompt)
    if args.document == "-":
        raise Refusal("Standard input can give the prompt or the document, but not both.")
    return Conversation.parse(_text_in(sys.stdin.buffer, "Standard input", "prompt"))


def _document(args: Namespace) -> str:
    if args.document == "-":
        text = _text_in(sys.stdin.buffer, "Standard input", "document")
    else:
        try:
            with open(args.document, "rb") as file:
                text = _text_in(file, Path(args.document).name, "document")
        except OSError as error:
            raise Refusal(
                f"--document takes a file, and {quote(args.document)} can't be read: "
                f"{error.strerror}."
            ) from None
    if not text.strip():
        raise Refusal("The document is empty.")
    return check_text(text, "document")


def _text_in(file: BinaryIO, name: str, what: str) -> str:
    most = _UTF32_BYTES * (limits.PROMPT_CHARACTERS + 1)  # one more for a byte-order mark
    data = file.read(most + 1)
    if kind := kind_by_signature(data):
        raise Refusal(f"{name} is {kind}. Save the {what} as plain text.")
    if len(data) > most:
        raise Refusal(
            f"The {what} is too long: the limits are {limits.PROMPT_CHARACTERS:,} characters "
            f"and {limits.PROMPT_TOKENS:,} tokens."
        )
    return decode_text(data, name)


def _show(args: Namespace, data: T, describe: Callable[[T], str]) -> None:
    print(json.dumps(data) if args.json else harmless(describe(data)))


def serve(args: Namespace) -> None:
    if args.port is not None:
        check_number("--port", args.port, 1, 65535, whole=True)
    check_number("--budget-gb", args.budget_gb, 0, 10**6, whole=False)
    if args.root_path and not args.root_path.startswith(("/", "http://", "https://")):
        raise Refusal("--root-path must start with a slash, as /wordfold does, or be a whole URL.")
    from .server.launch import serve
    from .server.pool import ModelPool

    pool = ModelPool(_offered(args), ProgressLine(), args.budget_gb * 1e9)
    serve(pool, args.host, args.port, args.open, args.root_path, args.share)


def _one_request(args: Namespace, for_groups_only: bool = False) -> Any:
    prompt, settings = _prompt(args), _settings(args)
    with _starting(args.model):
        service = _service(args, for_groups_only)
        submit = service.compare if args.command == "run" else getattr(service, args.command)
        future = submit(prompt, settings)
    return future.result()


def run(args: Namespace) -> None:
    _show(args, _one_request(args), partial(terminal.describe_comparison, verbose=args.verbose))


def explain(args: Namespace) -> None:
    _show(args, _one_request(args), partial(terminal.describe_explanation, verbose=args.verbose))


def groups(args: Namespace) -> None:
    for_groups_only = not reads_before_grouping(vars(args))
    _show(args, _one_request(args, for_groups_only), terminal.describe_groups)


def batch(args: Namespace) -> int:
    settings, file = _settings(args), read_file(args.file, _choices(args))
    rows = file.rows()
    if args.out and args.out.suffix.lower() == ".csv":
        raise Refusal("--out takes JSON Lines; for a CSV, use --summary.")
    if args.summary:
        _check_summary(args.summary, args.out)
    from wordfold.compare.batch import Batch

    _tell(file.describe())
    work, progress = Batch(_service(args), rows, settings), ProgressLine()
    if args.expected and work.has_references:
        _tell("--expected is not used: each row is judged against its own reference alone.")
    summaries = []
    for result in work.write(args.out, progress) if args.out else work.with_progress(0, progress):
        if not args.out:
            print(as_line(result).decode(), end="", flush=True)
        summaries.append(summarise(result))
        if "error" in result:
            _tell(f"{rows[0].unit.capitalize()} {result['line']}: {result['error']}")
    if args.summary:
        write_atomically(args.summary, summary_csv(summaries))
    _tell(terminal.describe_batch(summaries, work.service.folding.model.name))
    return 1 if any("error" in row for row in summaries) else 0


def _check_summary(summary: Path, out: Path | None) -> None:
    if out and out.resolve() == summary.resolve():
        raise Refusal("--out and --summary must be different files.")
    check_writable(summary)
    if summary.exists() and not (is_summary(summary.read_bytes()) and out and out.exists()):
        raise Refusal(f"{summary} exists and is never overwritten: choose another name.")


def train(args: Namespace) -> None:
    if not args.files and not args.passages:
        raise Refusal("Give train some prompt files, or --passages to write lessons from.")
    if args.lessons is not None and not args.passages:
        raise Refusal("--lessons says how many to write from --passages, and there are none.")
    for name, (low, high) in _TRAINING_RANGES.items():
        if (value := getattr(args, name)) is not None:
            check_number("--" + name.replace("_", "-"), value, low, high, isinstance(low, int))
    from wordfold.fold.input.store import find_adapter
    from wordfold.model.loading import load_model
    from wordfold.train.kernels import differentiable
    from wordfold.train.recipe import Budget, Recipe
    from wordfold.train.run import Run
    from wordfold.train.sources import Sources

    sources = Sources(args.files, args.passages, _choices(args), args.references)
    progress = ProgressLine()
    model = load_model(_options(args), progress, adapt=differentiable)
    start = find_adapter(args.start or "none", model, progress)
    _tell("\n".join(sources.how_read))
    choices = args.seed, args.lessons, args.batch_tokens, args.learning_rate
    run = Run(model, sources, Recipe.suiting(model.network, *choices), args.out, progress, start)
    print(run.train(Budget.of(args.steps, args.minutes)))


def calibrate(args: Namespace) -> None:
    file = read_file(args.file, _choices(args)) if args.file else None
    rows = file.good_rows() if file else None
    from wordfold.fold.cache.source import ForecasterSource, own_prompts
    from wordfold.model.loading import load_model

    if file:
        _tell(file.describe())
    progress = ProgressLine()
    model = load_model(_options(args), progress)
    prompts = own_prompts(model, rows, progress) if rows else None
    path = ForecasterSource.of(model, None, progress).calibrate(prompts, args.out, args.replace)
    usage = "Give it as --forecaster" if args.out else "This model uses it until it is deleted"
    print(f"Saved the forecaster as {path}. {usage}.")


def evaluate(args: Namespace) -> None:
    given = {each.name: getattr(args, each.name) for each in fields(EvaluationPlan)}
    if args.document is not None:
        given["document"] = _document(args)
    plan = EvaluationPlan(**given)
    if args.checkpoint:
        raise Refusal("eval compares grouping rules, and a checkpoint takes only its own.")
    file = read_file(args.file, _choices(args))
    rows = file.good_rows()
    from wordfold.compare import figures

    service = _service(args)
    _tell(file.describe())
    report = figures.evaluate(service, rows, plan, args.out, ProgressLine())
    _show(args, report | {"file": args.file.name}, figures.table)


def bench(args: Namespace) -> None:
    from .lab.bench.workload import USUAL_QUESTIONS, WORKS, Plan, draw_questions

    check_number("--repeats", args.repeats, 1, 100, whole=True)
    check_number("--visitors", args.visitors, 1, limits.QUEUED_REQUESTS, whole=True)
    if args.checkpoint:
        raise Refusal("bench has no peer for a checkpoint; leave --checkpoint out.")
    files = args.questions or [USUAL_QUESTIONS]
    questions = {path.name: draw_questions(path, args.repeats) for path in files}
    plan = Plan(args.only or WORKS, args.repeats, args.visitors, questions)
    from .lab.bench.race import table
    from .lab.bench.suite import bench

    report = bench(_options(args), plan, ProgressLine())
    _show(args, report, table)


def export(args: Namespace) -> None:
    is_one_thing = sum(map(bool, (args.result, args.site, args.space))) == 1
    if not is_one_thing or (not args.result and (args.out or args.pin)):
        raise Refusal("Give export either a saved RESULT, --site DIR or --space DIR.")
    if args.hardware and not args.space:
        raise Refusal("--hardware is for --space.")
    if args.url and args.result:
        raise Refusal("--url is for --site and --space.")
    from wordfold.report.export import export_result

    from .teaching.site import export_site

    paths: Iterable[Path]
    if args.space:
        paths = [export_space(args.space, args.hardware or "zerogpu", args.url)]
    elif args.site:
        paths = export_site(args.site, args.url)
    else:
        paths = export_result(args.result, args.out, args.pin)
    for path in paths:
        print(path, flush=True)
    if not args.result and not args.url:
        print("For a picture in a link's preview, give its address in --url.", file=sys.stderr)


COMMANDS: dict[str, Callable[[Namespace], int | None]] = {
    **{each.__name__: each for each in (serve, run, explain, groups, batch, train, bench, export)},
    "calibrate": calibrate,
    "eval": evaluate,
}
