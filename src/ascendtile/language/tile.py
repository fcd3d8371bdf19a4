"""`T.tile`: the vector unit's operations on whole tiles."""

from typing import Any

from .calls import functions
from .misspellings import unknown_name

_FUNCTIONS = functions("tile.")
globals().update(_FUNCTIONS)
# Upstream's `exp` for a slice of columns, which every op here takes.
exp_experiment = _FUNCTIONS["exp"]
__all__ = [*_FUNCTIONS, "exp_experiment"]


def __getattr__(name: str) -> Any:
    raise unknown_name("T.tile.", name, _FUNCTIONS)
