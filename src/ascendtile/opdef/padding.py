"""Which elements of an output a kernel must write, given that a heavy format pads it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascendtile.device import arrays
from ascendtile.device.outputs import FreshOutput
from ascendtile.hardware import FRACTAL_ROWS

from .layouts import HEAVY_FORMATS, as_panels, c0_of, why_not_stored


def fresh_output(tensor: Any, origin_shape: Sequence[Any], origin: str, format: str) -> FreshOutput:
    """A new output to check for unwritten elements. If its padding is unknown, no element is checked."""
    array, shape = arrays.view(tensor, "an output"), tuple(origin_shape)
    size = math.prod(array.shape)
    if array.device != "cpu" or format == origin or math.prod(shape) >= size:
        return FreshOutput(array)
    is_known = format in HEAVY_FORMATS and not why_not_stored(shape, origin, format)
    padding = _padding(shape, origin, format, c0_of(array.dtype)) if is_known else None
    return FreshOutput(
        array, padding if padding is not None and padding.size == size else np.ones(size, bool)
    )


def _padding(shape: Any, origin: str, format: str, c0: int) -> np.ndarray:
    """True for the padding, in the order of `layouts.stored_shape`."""
    outer, inner, rows, cols = as_panels(shape, origin, format)
    across = _split(cols, c0)
    down = _split(rows, 1 if format == "NC1HWC0" else FRACTAL_ROWS).reshape(-1, 1)
    padding = across[:, None, None, :] | down
    return np.broadcast_to(padding, (outer, len(across), inner, len(down), c0)).ravel()


def _split(size: int, width: int) -> np.ndarray:
    """The padding of an axis that is cut into pieces of `width`."""
    return (np.arange(size + -size % width) >= size).reshape(-1, width)
