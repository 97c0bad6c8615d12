"""Methods by name. The built-in ones are the files of one package; a user's are added at will."""

import importlib
import pkgutil
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from wordfold.base.errors import Refusal, quote

F = TypeVar("F")
NAME = re.compile("[a-z][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Method(Generic[F]):
    name: str
    help: str
    uses: tuple[str, ...] | None  # the settings that it reads; None if it didn't say
    run: F


class Registry(Generic[F]):
    def __init__(self, kind: str, package: str) -> None:
        self.kind, self._package = kind, package
        self._methods: dict[str, Method[F]] = {}
        self._searched = False
        self._lock = threading.RLock()

    def register(
        self, name: str, help: str, uses: tuple[str, ...] | None = None
    ) -> Callable[[F], F]:
        """A decorator. A name may be registered again, as a notebook cell may be run again."""
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise Refusal(
                f"Name a {self.kind} in small letters, digits and hyphens, not {quote(name)}."
            )

        def add(run: F) -> F:
            if not self._is_built_in(run):
                taken = self._all().get(name)
                if taken and self._is_built_in(taken.run):
                    raise Refusal(f"Wordfold has its own {self.kind} {name}: pick another name.")
            self._methods[name] = Method(name, help, uses, run)
            return run

        return add

    def __getitem__(self, name: str) -> Method[F]:
        return self._all()[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._all()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))

    def _is_built_in(self, run: F) -> bool:
        return str(getattr(run, "__module__", "")).startswith(f"{self._package}.")

    def _all(self) -> dict[str, Method[F]]:
        with self._lock:
            if not self._searched:
                for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
                    importlib.import_module(f"{self._package}.{module.name}")
                self._searched = True
        return self._methods
