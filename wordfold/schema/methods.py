"""The grouping rules and the decoders that a request may name.

Their files import no torch, so that settings are checked at once and without a model.
"""

from collections.abc import Callable
from typing import Any

from wordfold.base.registry import Registry

RULES: Registry[Callable[[Any], Any]] = Registry("rule", "wordfold.grouping.rules")
DECODERS: Registry[Callable[[Any], Any]] = Registry("decoder", "wordfold.decoding.decoders")
register_rule = RULES.register
register_decoder = DECODERS.register
