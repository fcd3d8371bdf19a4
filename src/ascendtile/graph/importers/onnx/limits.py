"""Keeps a small file from taking all memory, or all day, as its loops and constants are written out."""

from typing import Any

from ascendtile.diagnostics import Error, Kind

from ...graph import MAX_NODES
from .arrays import to_array

MAX_COMPUTED_BYTES = 2 << 30
"""The memory that constant folding may use, beyond one copy of the model's own constants."""


class Limits:
    def __init__(self, weight_bytes: int) -> None:
        self._spare_bytes, self._spare_steps = MAX_COMPUTED_BYTES + weight_bytes, MAX_NODES

    def spend(self, steps: int) -> None:
        """Count nodes, or the iterations that will make them, against the limit."""
        self._spare_steps -= steps
        if self._spare_steps < 0:
            cause = f"with its functions and loops written out, the model has more than {MAX_NODES} nodes"
            raise Error(Kind.UNSUPPORTED, cause)

    def read(self, tensor: Any) -> Any:
        """The array of a tensor that the model holds."""
        array = to_array(tensor)
        self._spare_bytes += array.nbytes
        return array

    def reserve(self, size: int) -> None:
        """Count an array against the limit. Call this before making one that may be large."""
        self._spare_bytes -= size
        if self._spare_bytes < 0:
            cause = (
                f"the model's computed constants take more than the limit of {MAX_COMPUTED_BYTES >> 20} MiB"
            )
            raise Error(Kind.UNSUPPORTED, cause)
