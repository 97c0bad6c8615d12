"""A small Hub on this machine, so that huggingface_hub raises what it really would."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

MAIN = "a" * 40
ROUTES = (
    r"/api/models/(?P<name>[^/]+/[^/]+)(/(?P<what>revision|tree)/(?P<revision>[^/]+))?",
    r"/(?P<name>[^/]+/[^/]+)/(?P<what>resolve)/(?P<revision>[^/]+)/(?P<file>.+)",
)


@dataclass
class Repo:
    commits: dict = field(default_factory=dict)  # of {file name: bytes}
    gated: bool = False
    latest: str = MAIN
    branches: dict = field(default_factory=dict)  # besides main, each with its commit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.downloaded, self.broken = {}, [], False
        self.errors = {}  # for a file's name: the status and the message that it gets

    def publish(self, name, files, commit=MAIN, gated=False, is_latest=False):
        """`files` is a folder, or {file name: bytes}."""
        if not isinstance(files, dict):
            files = {path.name: path.read_bytes() for path in Path(files).iterdir()}
        self.repos.setdefault(name, Repo(gated=gated)).commits[commit] = files
        if is_latest:
            self.repos[name].latest = commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        found = next(filter(None, (re.fullmatch(route, path) for route in ROUTES)), None)
        if self.server.broken or not found:
            return self._answer(400 if found else 404)
        if not (repo := self.server.repos.get(found["name"])):
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        branches = repo.branches | {None: repo.latest, "main": repo.latest}
        commit = branches.get(found["revision"], found["revision"])
        if commit not in repo.commits:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        files = repo.commits[commit]
        if found["what"] == "resolve":
            return self._send_file(repo, commit, found["file"])
        if found["what"] == "tree":
            listing = [
                {"type": "file", "path": name, "size": len(data), "oid": _digest(data)}
                for name, data in files.items()
            ]
        else:
            siblings = [{"rfilename": name} for name in files]
            listing = {"id": found["name"], "sha": commit, "siblings": siblings}
        return self._answer(200, body=json.dumps(listing).encode())

    do_HEAD = do_GET

    def log_message(self, *_):
        """Quiet."""

    def _send_file(self, repo, commit, name):
        if repo.gated:  # its list of files is public, and the files are not
            return self._answer(401, {"X-Error-Code": "GatedRepo"})
        if name in self.server.errors:
            status, message = self.server.errors[name]
            return self._answer(status, {"X-Error-Message": message})
        if name not in repo.commits[commit]:
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        data = repo.commits[commit][name]
        if self.command == "GET":
            self.server.downloaded.append(name)
        return self._answer(200, {"X-Repo-Commit": commit, "ETag": _digest(data)}, data)

    def _answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


def _digest(data):
    return hashlib.sha1(data).hexdigest()
