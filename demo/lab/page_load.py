"""Measures the page: the bytes that it takes, and the time until its first example is drawn.

Usage: python -m wordfold.demo.lab.page_load URL. It needs the `test` extra, and Chrome or Chromium.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import httpx
from playwright.sync_api import Browser, Page, sync_playwright

from wordfold.io.console import markdown_table
from wordfold.report.figures import find_browser

_VISITORS, _REPEATS = 30, 3
# Lighthouse's slow 4G.
_SLOW = {"offline": False, "latency": 150, "downloadThroughput": 2e5, "uploadThroughput": 9.4e4}
_SENT = """() => performance.getEntries().filter((entry) => "transferSize" in entry)
    .map(({ name, transferSize }) => [name, transferSize])"""


class Visit(NamedTuple):
    groups_s: float
    plots_s: float
    sent: dict[str, int]  # bytes by address, until then


def visit(page: Page, url: str) -> Visit:
    page.goto("about:blank")
    start, times = time.perf_counter(), []
    page.goto(url, wait_until="commit")
    for drawn in (".wf-group", "#wf-heatmap-plot .main-svg"):
        page.wait_for_selector(drawn, timeout=0)
        times.append(time.perf_counter() - start)
    return Visit(times[0], times[1], dict(page.evaluate(_SENT)))


def slowly(browser: Browser, url: str) -> list[Visit]:
    """A first visit, and one in a new tab."""
    with browser.new_context() as context:
        visits = []
        for page in (context.new_page(), context.new_page()):
            context.new_cdp_session(page).send("Network.emulateNetworkConditions", _SLOW)
            visits.append(visit(page, url))
            page.wait_for_load_state("networkidle", timeout=0)
        return visits


def in_a_crowd(browser: Browser, url: str, addresses: list[str]) -> Visit:
    """The others only fetch the files, since thirty browsers would measure this machine."""

    def fetch_all(client: httpx.Client) -> None:
        for address in addresses:
            with client.stream("GET", address) as reply:
                list(reply.iter_raw())

    clients = [httpx.Client(trust_env=False, timeout=None) for _ in range(_VISITORS - 1)]
    with browser.new_context() as context, ThreadPoolExecutor(len(clients)) as pool:
        page = context.new_page()
        others = pool.map(fetch_all, clients)
        own = visit(page, url)
        list(others)
    return own


def _row(name: str, visits: Any) -> list[str]:
    groups, plots, sent = zip(*visits, strict=True)
    megabytes = statistics.median(sum(each.values()) for each in sent) / 1e6
    times = (f"{statistics.median(each):.1f} s" for each in (groups, plots))
    return [name, f"{megabytes:.2f} MB", *times]


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=find_browser())
        first, again = zip(*(slowly(chromium, sys.argv[1]) for _ in range(_REPEATS)), strict=True)
        crowd = [in_a_crowd(chromium, sys.argv[1], list(first[0].sent)) for _ in range(_REPEATS)]
    rows = {"Slow 4G": first, "Slow 4G, again": again, f"One of {_VISITORS}": crowd}
    head = ["Visit", "Sent", "Groups and answers", "Plots"]
    print(markdown_table([head, *(_row(*each) for each in rows.items())]))
