"""The table from each op to its lowering."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ascendtile.ops import Op

F = TypeVar("F", bound=Callable[..., None])

LOWERINGS: dict[Op, Callable[..., None]] = {}


def lowers(op: Op, *variant: Any) -> Callable[[F], F]:
    """Registers a lowering. One that serves several ops gets the `variant` as its first arguments."""

    def register(lowering: F) -> F:
        LOWERINGS[op] = partial(lowering, *variant)
        return lowering

    return register
