"""`functools.cached_property`, as it is from Python 3.12."""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that all instances share, which a fork can leave held for ever."""

        def __init__(self, func: Any) -> None:
            super().__init__(func)
            self.lock = nullcontext()
