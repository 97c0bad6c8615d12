"""The rules and the decoders that a request may name. Users add their own with the decorators.

The built-in ones import no torch, so that settings are checked at once and without a model.
"""

import importlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from wordfold.schema.errors import Refusal, quote

F = TypeVar("F", bound=Callable[[Any], Any])
NAME = re.compile("[a-z][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Method:
    help: str
    uses: tuple[str, ...] | None  # the settings that it reads; None if it didn't say
    run: Callable[[Any], Any]

    def says_it_uses(self, name: str) -> bool:
        return name in (self.uses or ())


class Registry(Mapping[str, Method]):
    """The methods of one kind, by name."""

    def __init__(self, kind: str, built_in: str) -> None:
        """`kind` is the setting that names one. Importing the module `built_in` registers ours."""
        self.kind = kind
        self._built_in = built_in
        self._methods: dict[str, Method] = {}
        _REGISTRIES.append(self)

    def register(
        self, name: str, help: str, uses: tuple[str, ...] | None = None
    ) -> Callable[[F], F]:
        """Returns a decorator. A name may be registered again, as a notebook cell may be rerun."""
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise Refusal(
                f"Name a {self.kind} in small letters, digits and hyphens, not {quote(name)}."
            )

        def add(run: F) -> F:
            if not self._is_ours(run) and is_built_in(self.kind, name):
                raise Refusal(f"Wordfold has its own {self.kind} {name}: pick another name.")
            self._methods[name] = Method(help, uses, run)
            return run

        return add

    def has_built_in(self, name: str) -> bool:
        return name in self and self._is_ours(self[name].run)

    def __getitem__(self, name: str) -> Method:
        return self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))

    def __len__(self) -> int:
        return len(self._all())

    def _is_ours(self, run: object) -> bool:
        return getattr(run, "__module__", None) == self._built_in

    def _all(self) -> dict[str, Method]:
        importlib.import_module(self._built_in)
        return self._methods


def is_built_in(kind: str, name: str) -> bool:
    """Says whether Wordfold has a method of this name, for any fold."""
    return any(each.kind == kind and each.has_built_in(name) for each in _REGISTRIES)


_REGISTRIES: list[Registry] = []
RULES = Registry("rule", "wordfold.fold.input.rules")
CACHE_RULES = Registry("rule", "wordfold.fold.cache.rules")
DECODERS = Registry("decoder", "wordfold.decode.decoders")

register_rule = RULES.register
register_cache_rule = CACHE_RULES.register
register_decoder = DECODERS.register
