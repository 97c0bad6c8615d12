"""The page's ES modules, for a server to send one by one or for one document to hold them all."""

import base64
import posixpath
import re

from wordfold.report.bundle import WEB

# The start of an import or a re-export, and the relative path that it names.
_IMPORT = re.compile(r'^((?:import|export)\s[^;"]*?\bfrom )"(\.[^"]+)"', re.MULTILINE)


def sources(entry: str) -> dict[str, str]:
    """The entry and all that it imports, by their paths under `assets/web`."""
    found: dict[str, str] = {}
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found[name] = (WEB / name).read_text("utf-8")
            waiting += [_resolve(name, path) for _, path in _IMPORT.findall(found[name])]
    return found


def import_map(entry: str) -> dict[str, dict[str, str]]:
    """Maps each module's path to a data: URL of its source, so that nothing need be fetched."""
    return {"imports": {name: _data_url(name, source) for name, source in sources(entry).items()}}


def _resolve(importer: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), path))


def _data_url(name: str, source: str) -> str:
    # Nothing is relative to a data: URL, so each import names its entry in the map instead.
    mapped = _IMPORT.sub(lambda found: f'{found[1]}"{_resolve(name, found[2])}"', source)
    return "data:text/javascript;base64," + base64.b64encode(mapped.encode()).decode()
