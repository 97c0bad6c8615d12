"""The page's markup, styles and scripts. Every kind of page is built from these."""

import json
import posixpath
import re
import string
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader

from wordfold.io.storage import ASSETS

WEB = ASSETS / "web"
# A folder may import from those before it, and override their styles.
_FOLDERS = ("lib", "views", "teach", "live")
_TEMPLATES = Environment(loader=FileSystemLoader(WEB))
_SCRIPTS = """<script type="importmap">{import_map}</script>
<script type="application/json" id="wf-data">{data}</script>
<script type="module" async>
import {{ start }} from "{entry}";
start(JSON.parse(document.getElementById("wf-data").textContent));
</script>"""
_RELATIVE_IMPORT = re.compile(r'(?<= from ")\.[^"]+\.js(?=";$)', re.MULTILINE)
# Comments, which are mostly types, and indentation. Together they are a third of what is sent.
_FOR_READERS = re.compile(r"/\*\*.*?\*/|^ *//[^\n]*|^ +", re.MULTILINE | re.DOTALL)
# Unlike base64, text that is left as it is still compresses well.
_PLAIN_IN_A_DATA_URL = " " + string.punctuation.translate(str.maketrans("", "", "%#?"))


def markup(name: str) -> str:
    return _TEMPLATES.get_template(name).render()


def styles() -> str:
    return "\n".join(_files("*.css", _FOLDERS).values())


def _modules(last_folder: str) -> dict[str, str]:
    """Each ES module's source by its path, in this folder and those that it may import from."""
    return _files("*.js", _FOLDERS[: _FOLDERS.index(last_folder) + 1])


@cache
def _import_map(entry: str) -> dict[str, dict[str, str]]:
    """Maps each module's path to a data: URL of its source, so that nothing need be fetched."""
    sources = _modules(entry.partition("/")[0])
    return {"imports": {name: _data_url(name, source) for name, source in sources.items()}}


def scripts(entry: str, data: dict[str, Any]) -> str:
    """Returns tags that call the `start` which a module exports, as soon as they are parsed."""
    return _SCRIPTS.format(
        import_map=_inert_json(_import_map(entry)), data=_inert_json(data), entry=entry
    )


def _inert_json(value: Any) -> str:
    """JSON that can't end a script element or open a tag."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _files(pattern: str, folders: tuple[str, ...]) -> dict[str, str]:
    paths = [path for folder in folders for path in sorted((WEB / folder).rglob(pattern))]
    return {path.relative_to(WEB).as_posix(): path.read_text("utf-8") for path in paths}


def _data_url(name: str, source: str) -> str:
    """Nothing is relative to a data: URL, so each import is made to name its entry in the map."""
    folder = posixpath.dirname(name)
    mapped = _RELATIVE_IMPORT.sub(lambda path: posixpath.normpath(f"{folder}/{path[0]}"), source)
    named = f"{_FOR_READERS.sub('', mapped)}\n//# sourceURL={name}"
    return "data:text/javascript;charset=utf-8," + quote(named, _PLAIN_IN_A_DATA_URL)
