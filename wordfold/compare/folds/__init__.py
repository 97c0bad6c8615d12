"""Each fold is the module of its name, whose `FOLD` is its subclass of `Fold`."""

from importlib import import_module

from wordfold.compare.fold import Fold
from wordfold.compare.reuse import Reuse
from wordfold.fold.folding import Folding


def fold_named(name: str) -> type[Fold]:
    fold: type[Fold] = import_module(f"{__name__}.{name}").FOLD
    return fold


def fold_for(folding: Folding, reuse: Reuse, prompt: object, settings: object) -> Fold:
    """Checks a request, and returns the fold that it asks for."""
    request = folding.tokenize(prompt, settings)
    return fold_named(request.settings.fold)(folding, reuse, request)
