"""The page under a path prefix, inside another site's frame."""

import json
from contextlib import closing
from urllib.parse import urlsplit

import httpx
from gradio.context import LocalContext
from playwright.sync_api import expect

from browser import visitor
from browser.proxy import PREFIX, proxying
from demo.server.launch import launch
from demo.server.operations import OPERATIONS

SANDBOX = "allow-downloads allow-forms allow-same-origin allow-scripts"
HUB, SPACE = "https://huggingface.co/", "https://someone-wordfold.hf.space/"
# The Hub's side of the handshake, as Gradio's client expects it.
HUB_PAGE = f"""<script>
addEventListener("message", ({{ data, source, origin, ports }}) => {{
    if (data === "supports-zerogpu-headers") source.postMessage(data, origin);
    if (data === "zerogpu-headers") ports[0].postMessage({{ "X-IP-Token": "a visitor's" }});
}});
</script><iframe src="{SPACE}" width=999 height=700></iframe>"""


def test_runs_links_uploads_and_downloads_work_there(browser, served, hold, slow_steps, tmp_path):
    blocks, upstream = launch(served.pool, "127.0.0.1", None, root_path=PREFIX)
    with closing(blocks), proxying(upstream) as (url, strays), browser.new_page() as host:
        framed = f'<iframe src="{url}{PREFIX}/" sandbox="{SANDBOX}" width=999 height=700></iframe>'
        (tmp_path / "course.html").write_text(f"<input id=pasted>{framed}")
        errors = []
        host.on("pageerror", lambda error: errors.append(error.stack))
        host.goto((tmp_path / "course.html").as_uri())
        [page] = host.main_frame.child_frames
        visitor.wait_for_page(page)
        visitor.type_prompt(page, visitor.PROMPT)
        release = hold("run")
        visitor.set_number(page, "max_new_tokens", 24)
        page.click("#wf-run")
        expect(visitor.status(page)).to_have_text("Writing…")  # so nothing on the way buffers
        release.set()
        expect(visitor.status(page)).to_contain_text("Done in")
        visitor.wait_for_plot(page, "entropy", "plot.data.length")
        link = visitor.link(page)
        assert link.startswith(f"{url}{PREFIX}/#")
        expect(page.locator("#wf-copied")).to_have_text("Copied.")
        host.press("#pasted", "ControlOrMeta+v")
        expect(host.locator("#pasted")).to_have_value(link)
        page.evaluate("document.execCommand = () => false")
        page.click("#wf-make-link")
        expect(page.locator("#wf-copied")).to_contain_text("copy the link below by hand")
        with host.expect_download() as started:
            page.get_by_role("button", name="Result as JSON").click()
        result = json.loads(started.value.path().read_bytes())
        with host.expect_download() as started:
            page.get_by_role("button", name="Offline page").click()
        assert visitor.PROMPT in started.value.path().read_text()

        visitor.open_example(page, "Code")
        # A saved result may be larger than any other request.
        visitor.upload(page, "open", "r.json", json.dumps(result).encode() + b" " * 6_000_000)
        expect(visitor.prompt_box(page)).to_have_value(visitor.PROMPT)
        visitor.open_example(page, "Code")
        visitor.follow(page, link)
        expect(visitor.prompt_box(page)).to_have_value(visitor.PROMPT)
        assert not errors and not strays


def test_in_the_hubs_frame_a_call_carries_the_visitors_quota(browser, served, monkeypatch):
    """Both hosts are mocks: the browser is offline, and the test answers every request."""
    tokens, run = [], OPERATIONS["run"]

    def noting_the_token(service, asked):
        headers = LocalContext.request.get().headers  # where `spaces` looks
        assert headers.get("x-gradio-user") == "app"
        tokens.append(headers.get("x-ip-token"))
        return run(service, asked)

    def answer(route):
        request = route.request
        if not request.url.startswith(SPACE):
            return route.fulfill(content_type="text/html", body=HUB_PAGE)
        headers = request.headers | {"Host": urlsplit(SPACE).netloc, "X-Forwarded-Proto": "https"}
        path, body = request.url.removeprefix(SPACE), request.post_data_buffer
        reply = space.request(request.method, path, headers=headers, content=body)
        kind = reply.headers.get("content-type")
        route.fulfill(status=reply.status_code, content_type=kind, body=reply.content)

    monkeypatch.setitem(OPERATIONS, "run", noting_the_token)
    space = httpx.Client(base_url=served.url, trust_env=False, timeout=60)
    with space, browser.new_page(offline=True) as hub:
        hub.route("**/*", answer)
        hub.goto(HUB)
        [page] = hub.main_frame.child_frames
        visitor.wait_for_page(page)
        visitor.run(page, 2)
    assert tokens == ["a visitor's"]
