"""The installed plotly.js, without the kinds of chart that the page never draws.

No smaller build ships for Python. This one is a list of modules, each loaded by a call of its name,
and the last of them registers every kind of chart. Cutting it depends on how it was minified, and a
wrong cut would show only in the browser, so any build but the tested ones is sent whole.
"""

import hashlib
import re
from functools import cache

from plotly.offline import get_plotlyjs

# By SHA-256. Add the build of a newer Plotly once the browser tests pass with it cut.
_TESTED_BUILDS = {"4b29097454a18212a93c807946f475714bbc18c54cada8ae062589156330013f"}  # of 7.3.0
_DRAWN = re.compile(r'moduleType:"trace",name:"(bar|heatmap)"')  # scatter is part of the core
_PART = re.compile(r"(?<=;)(?=var [\w$]+=[\w$]+\(\([\w$]+,[\w$]+\)=>\{)")  # a few modules
_MODULE = re.compile(r"(?:var |,)([\w$]{2,})=[\w$]+\((?:\([\w$,]*\)|[\w$]+)=>\{")
_LOAD = re.compile(r"(?<![\w$.])([\w$]+)\(\)")
_REGISTERED = re.compile(r"(?<=\.register\(\[)(?:[\w$]+\(\),?)+(?=\]\))")


@cache
def plotly_js() -> str:
    """Returns the script that the page loads."""
    script = str(get_plotlyjs())
    is_tested = hashlib.sha256(script.encode()).hexdigest() in _TESTED_BUILDS
    return _cut(script) if is_tested else script


def _cut(script: str) -> str:
    head, *parts = _PART.split(script)
    home = {name: place for place, part in enumerate(parts) for name in _MODULE.findall(part)}

    def loaded_by(place: int) -> set[int]:
        return {home[name] for name in _LOAD.findall(parts[place]) if name in home}

    def only_drawn(listed: re.Match[str]) -> str:
        """A registered module only hands on the one that defines its chart."""
        return ",".join(
            f"{name}()"
            for name in _LOAD.findall(listed[0])
            if any(_DRAWN.search(parts[place]) for place in loaded_by(home[name]))
        )

    parts[-1] = _REGISTERED.sub(only_drawn, parts[-1])
    needed, waiting = set(), {len(parts) - 1}
    while waiting:
        needed.add(place := waiting.pop())
        waiting |= loaded_by(place) - needed
    return head + "".join(parts[place] for place in sorted(needed))
