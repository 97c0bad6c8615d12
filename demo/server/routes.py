"""The page's own routes, for its files and links. They need no model and store nothing."""

import json
import uuid
from typing import Any, cast

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from wordfold.compare.verdicts import is_right, judged_afresh
from wordfold.io.prompts.rows import check_columns
from wordfold.io.results import make_link, open_link, open_result
from wordfold.io.summary import summarise, summary_csv
from wordfold.report.export import result_page
from wordfold.schema import limits
from wordfold.schema.errors import Refusal
from wordfold.schema.result import LANES, AnsweredRow, GroupsResult
from wordfold.schema.settings import Settings, check_number, check_text

from . import static
from .guard import Handler, json_body, refusing
from .pool import ModelPool
from .uploads import preview, rows_of

_LONGEST_FILE_NAME = 100


def _json(value: Any) -> Response:
    return Response(json.dumps(value), media_type="application/json")


def _file_name(request: Request) -> str:
    return request.query_params.get("name", "The file")[-_LONGEST_FILE_NAME:]


def _opened(data: bytes, name: str) -> GroupsResult:
    return judged_afresh(open_result(data, name))


async def _open(request: Request) -> Response:
    return _json(await run_in_threadpool(_opened, await request.body(), _file_name(request)))


async def _open_row(request: Request) -> Response:
    """One answered line of a file of results, with its summary."""
    result = await run_in_threadpool(_opened, await request.body(), _file_name(request))
    if "agreement" not in result:
        raise Refusal(f"{_file_name(request)} has no answers.")
    line = check_number("line", result.get("line", 1), 1, 10**9, whole=True)
    check_columns(result.get("columns"))
    row = cast(AnsweredRow, {**result, "line": line})
    return _json({"row": row, "summary": summarise(row)})


async def _export(request: Request) -> Response:
    result = await run_in_threadpool(_opened, await request.body(), "The result")
    return Response(result_page(result), media_type="application/octet-stream")


async def _rows(request: Request) -> Response:
    upload = await request.body(), _file_name(request), request.query_params
    return _json(await run_in_threadpool(rows_of, *upload))


async def _preview(request: Request) -> Response:
    upload = await request.body(), _file_name(request), request.query_params
    return _json(await run_in_threadpool(preview, *upload))


async def _summary(request: Request) -> Response:
    rows = (await json_body(request)).get("rows")
    if not isinstance(rows, list) or not all(isinstance(r, dict) for r in rows):
        raise Refusal("rows must be a list of objects.")
    if len(rows) > limits.UPLOAD_ROWS:
        raise Refusal(f"There are more rows than the limit of {limits.UPLOAD_ROWS}.")
    return Response(summary_csv(rows), media_type="text/csv")


async def _judge(request: Request) -> Response:
    asked = await json_body(request)
    references = Settings.parse({"expected": asked.get("expected")}).references
    opening, answers = check_text(asked.get("opening", ""), "opening"), asked.get("answers")
    if not isinstance(answers, list) or len(answers) > len(LANES):
        raise Refusal("answers must be a list with a text for each lane.")
    texts = [check_text(answer, "answer") for answer in answers] if references else []
    prompt = check_text(asked.get("prompt", ""), "prompt")
    marks = (is_right(text, references, opening, prompt) for text in texts)
    return _json(await run_in_threadpool(lambda: list(marks)))


async def _make_link(request: Request) -> Response:
    asked = await json_body(request)
    return _json(make_link(*map(asked.get, ("prompt", "settings", "model"))))


async def _open_link(request: Request) -> Response:
    return _json(open_link((await json_body(request)).get("payload")))


def page_routes(pool: ModelPool) -> list[Route]:
    posted: dict[str, Handler] = {
        "open": _open,
        "open-row": _open_row,
        "export": _export,
        "rows": _rows,
        "preview": _preview,
        "summary": _summary,
        "judge": _judge,
        "make-link": _make_link,
        "open-link": _open_link,
    }

    launch = uuid.uuid4().hex  # so that a page can tell a restart from a lost network

    async def status(_: Request) -> Response:
        return _json(pool.status() | {"launch": launch})

    return [
        *(Route(f"/page/{name}", refusing(how), methods=["POST"]) for name, how in posted.items()),
        Route("/page/status", status),
        static.ROUTE,
    ]
