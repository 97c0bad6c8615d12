"""The grouping rules and the decoders that a request may name. A user's are added at will.

The built-in ones import no torch, so that settings are checked at once and without a model.
"""

import importlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from wordfold.schema.errors import Refusal, quote

F = TypeVar("F", bound=Callable[[Any], Any])
NAME = re.compile("[a-z][a-z0-9_-]{0,39}")
# The rules that only the cache fold has. They never merge, and need no forecaster.
EVICTING_RULES = {
    "snapkv": "a control for the cache fold: each head keeps what the last tokens attend to",
    "ada-snapkv": "a control for the cache fold: as snapkv, but a layer's heads share their slots",
}


@dataclass(frozen=True)
class Method:
    help: str
    uses: tuple[str, ...] | None  # the settings that it reads; None if it didn't say
    run: Callable[[Any], Any]


class Registry(Mapping[str, Method]):
    def __init__(self, kind: str, built_in: str, reserved: Collection[str] = ()) -> None:
        """Importing the module `built_in` registers Wordfold's own. No one may take `reserved`."""
        self.kind = kind
        self._built_in = built_in
        self._reserved = reserved
        self._methods: dict[str, Method] = {}

    def register(
        self, name: str, help: str, uses: tuple[str, ...] | None = None
    ) -> Callable[[F], F]:
        """A decorator. A name may be registered again, as a notebook cell may be run again."""
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise Refusal(
                f"Name a {self.kind} in small letters, digits and hyphens, not {quote(name)}."
            )

        def add(run: F) -> F:
            if not self._is_built_in(run) and self._is_taken(name):
                raise Refusal(f"Wordfold has its own {self.kind} {name}: pick another name.")
            self._methods[name] = Method(help, uses, run)
            return run

        return add

    def __getitem__(self, name: str) -> Method:
        return self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))

    def __len__(self) -> int:
        return len(self._all())

    def _is_taken(self, name: str) -> bool:
        return name in self._reserved or (name in self and self._is_built_in(self[name].run))

    def _is_built_in(self, run: object) -> bool:
        return getattr(run, "__module__", None) == self._built_in

    def _all(self) -> dict[str, Method]:
        importlib.import_module(self._built_in)
        return self._methods


RULES = Registry("rule", "wordfold.fold.input.rules", reserved=EVICTING_RULES)
DECODERS = Registry("decoder", "wordfold.decode.decoders")
register_rule, register_decoder = RULES.register, DECODERS.register
