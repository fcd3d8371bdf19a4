"""`T.tile`: the vector unit's operations on whole tiles."""

from typing import Any

from .calls import functions
from .misspellings import unknown_name

_FUNCTIONS = functions("tile.")
globals().update(_FUNCTIONS)
__all__ = list(_FUNCTIONS)


def __getattr__(name: str) -> Any:
    raise unknown_name("T.tile.", name, _FUNCTIONS)
