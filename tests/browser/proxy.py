"""A school's web server, which passes on only what is under one prefix."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PREFIX = "/tools/wordfold"
_OWN_HEADERS = ("connection", "transfer-encoding")


@contextmanager
def proxying(upstream):
    """Gives its address, and the paths outside the prefix that were asked for."""
    strays = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(PREFIX):
                strays.append(self.path)
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, headers = self.path.removeprefix(PREFIX).lstrip("/"), dict(self.headers)
            with (
                suppress(OSError, httpx.TransportError),  # either side may leave first
                client.stream(self.command, path, headers=headers, content=body) as reply,
            ):
                self.send_response_only(reply.status_code)
                for name, value in reply.headers.items():
                    if name not in _OWN_HEADERS:
                        self.send_header(name, value)
                self.end_headers()
                for part in reply.iter_raw():
                    self.wfile.write(part)

        do_POST = do_GET

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with (
        httpx.Client(base_url=upstream, trust_env=False, timeout=None) as client,
        Server(("127.0.0.1", 0), Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", strays
        finally:
            server.shutdown()
