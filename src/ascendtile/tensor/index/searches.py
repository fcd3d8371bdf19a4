"""Binary searches of sorted rows, as one gather for each step."""

from collections.abc import Callable, Sequence
from typing import Any

from ascendtile.hardware.dtypes import I32
from ascendtile.language import maths

from ..formulas import Tensor, compute


def search(shape: Sequence[int], length: int, is_before: Callable[[Any, Any], Any]) -> Tensor:
    """For each place `at` of `shape`, how many `j` below `length` satisfy `is_before(at, j)`.

    Those must be the first ones.
    """
    found, left = compute(shape, lambda *_: 0, I32, "search"), length + 1
    # The answer is among the `left` numbers from `found` on.
    while left > 1:
        half = left // 2

        def step(*at: Any, found: Tensor = found, half: int = half) -> Any:
            probe = maths.clamp(found[at] + (half - 1), 0, length - 1)
            return maths.if_then_else(is_before(at, probe), found[at] + half, found[at])

        found, left = compute(shape, step, I32, "search"), left - half
    return found
