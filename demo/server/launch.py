"""Starts the page and its API."""

import os
import sys
import time

import gradio as gr
from starlette.middleware import Middleware

from wordfold.report import bundle
from wordfold.schema.errors import Refusal, first_line

from .api import THREADS, Api
from .front_page import PICTURE_ROUTE, FrontPage
from .guard import Guard, Throttle
from .page import build_page
from .pool import ModelPool
from .routes import page_routes
from .zero_gpu import on_zero_gpu

_A_DAY_S = 86_400


def launch(
    pool: ModelPool,
    host: str | None,
    port: int | None,
    open_browser: bool = False,
    root_path: str | None = None,
    share: bool = False,
) -> tuple[gr.Blocks, str]:
    # Gradio would otherwise rebuild a table of up to 10,000 past events after every call.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", "1000000")
    os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", "500")
    throttle = Throttle()
    api = Api(pool, throttle)
    page, first_screen = build_page(pool, api)
    # The system's fonts: Gradio's default theme would fetch its own from another host.
    theme = gr.themes.Base(
        primary_hue="blue", neutral_hue="slate", font=["system-ui"], font_mono=["monospace"]
    )
    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            root_path=root_path and root_path.rstrip("/"),
            inbrowser=open_browser,
            # Left unset, Gradio opens a public tunnel by itself in a hosted notebook.
            share=share or os.environ.get("GRADIO_SHARE", "").lower() == "true",
            prevent_thread_lock=True,
            quiet=True,
            theme=theme,
            favicon_path=bundle.WEB / "icon.svg",
            footer_links=["api", "settings"],
            run_history=False,
            ssr_mode=False,
            enable_monitoring=False,
            max_threads=THREADS,
            state_session_capacity=500,
            app_kwargs={
                "routes": [*api.routes(), *page_routes(pool), PICTURE_ROUTE],
                "middleware": [Middleware(Guard, throttle), Middleware(FrontPage, first_screen)],
            },
        )
    except OSError as error:
        raise Refusal(f"Can't listen there; try another --port. {first_line(error)[:70]}") from None
    return page, url


def serve(
    pool: ModelPool,
    host: str | None,
    port: int | None,
    open_browser: bool,
    root_path: str | None = None,
    share: bool = False,
) -> None:
    if on_zero_gpu():
        pool.load()
    page, url = launch(pool, host, port, open_browser, root_path, share)
    print(f"Wordfold is at {url}", file=sys.stderr, flush=True)
    if page.share_url:
        print(f"Anyone can use it at {page.share_url}", file=sys.stderr, flush=True)
    try:
        if not on_zero_gpu():
            pool.load()
        print("The model is ready", file=sys.stderr, flush=True)
        while True:
            time.sleep(_A_DAY_S)  # unlike waiting on a lock, this ends at Ctrl-C on Windows too
    finally:
        page.close(verbose=False)
