"""Which elements of an output a kernel must write, given that a heavy format pads it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascendtile.device import arrays
from ascendtile.device.outputs import FreshOutput
from ascendtile.hardware import FRACTAL_ROWS

from .layouts import HEAVY_FORMATS, as_matrices, c0_of, sizes_of, why_not_stored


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
    if format == "FRACTAL_NZ":
        matrices: Any = as_matrices(shape)
        *batch, rows, cols = matrices
        return _broadcast(math.prod(batch), _split(cols, c0), 1, _split(rows, FRACTAL_ROWS))
    sizes: Any = (shape[1], shape[0], 1, 1) if origin == "ND" else sizes_of(shape, origin, "NCHW")
    n, c, h, w = sizes
    if format == "NC1HWC0":
        return _broadcast(n, _split(c, c0), h * w, np.zeros(1, bool))
    return _broadcast(1, _split(c, c0), h * w, _split(n, FRACTAL_ROWS))


def _split(size: int, width: int) -> np.ndarray:
    """The padding of an axis that is cut into pieces of `width`."""
    return (np.arange(size + -size % width) >= size).reshape(-1, width)


def _broadcast(outer: int, columns: np.ndarray, inner: int, rows: np.ndarray) -> np.ndarray:
    """Each heavy format has these axes: outer, pieces of columns, inner, rows, and the columns of a piece."""
    padding = columns[:, None, None, :] | rows.reshape(-1, 1)
    return np.broadcast_to(padding, (outer, len(columns), inner, rows.size, columns.shape[1])).ravel()
