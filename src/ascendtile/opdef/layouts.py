"""The shape in which each format stores a tensor."""

import math

from ascendtile.hardware import FRACTAL_ROWS
from ascendtile.ir import ceil_div

from .dims import Dim, Shape

NAMED_FORMATS = ("NCHW", "NHWC", "HWCN", "CHWN")
"""Plain formats, whose letters name the axes."""
PLAIN_FORMATS = ("ND", *NAMED_FORMATS)
HEAVY_FORMATS = ("NC1HWC0", "FRACTAL_NZ", "FRACTAL_Z")

# The axes that a tensor of rank 0 to 3 has, unless its entry's reshapeType names others.
_SHORT_AXES = {"NCHW": ("", "C", "CH", "CHW"), "NHWC": ("", "C", "HW", "HWC"), "HWCN": ("", "C", "CN", "WCN")}


def c0_of(dtype: str) -> int:
    """The width of the innermost axis of a heavy format."""
    return 32 if dtype in ("int8", "uint8", "bool") else 16


def sizes_of(shape: Shape, format: str, order: str) -> Shape:
    """The sizes of a tensor in a named format, for the letters of `order`."""
    return tuple(shape[format.index(letter)] for letter in order)


def with_all_axes(shape: Shape, format: str, present: str | None) -> Shape | None:
    """A short shape in a named format with its missing axes as 1; None if it is unclear which it has."""
    if present == "FORBIDDEN" or format not in _SHORT_AXES or len(shape) > 3:
        return None
    axes = present if present and len(present) >= len(shape) else _SHORT_AXES[format][len(shape)]
    sizes: dict[str, Dim] = dict(zip(axes, shape, strict=False))
    return tuple(sizes.get(letter, 1) for letter in format)


def as_matrices(shape: Shape) -> Shape:
    """The shape that FRACTAL_NZ sees: a vector is one column."""
    return shape if len(shape) > 1 else (*shape, 1, 1)[:2]


def as_panels(shape: Shape, origin: str, format: str) -> Shape:
    """A heavy format stores (outer, panels, inner, rows, C0). Gives outer, inner, and the unpadded matrix."""
    if format == "FRACTAL_NZ":
        *batch, rows, cols = as_matrices(shape)
        return math.prod(batch), 1, rows, cols
    n, c, h, w = (shape[1], shape[0], 1, 1) if origin == "ND" else sizes_of(shape, origin, "NCHW")
    return (n, 1, h * w, c) if format == "NC1HWC0" else (1, h * w, n, c)


def why_not_stored(shape: Shape, origin: str, format: str) -> str | None:
    """Why a tensor of this shape and origin format cannot be held in `format`; None if it can."""
    if format in ("ND", "FRACTAL_NZ", origin) or (
        format == "FRACTAL_Z" and (origin, len(shape)) == ("ND", 2)
    ):
        return None
    if format not in PLAIN_FORMATS + HEAVY_FORMATS:
        return f"there is no conversion to {format}"
    if origin == "ND":
        return f"an ND tensor has no named axes, so it cannot become {format}"
    return None if len(shape) == 4 else f"a tensor of rank {len(shape)} cannot become {format}"


def stored_shape(shape: Shape, origin: str, format: str, dtype: str) -> Shape:
    """Split axes are padded with zeros at their ends."""
    c0 = c0_of(dtype)
    if format in ("ND", origin):
        return shape
    if format in NAMED_FORMATS:
        return sizes_of(shape, origin, format)
    if format == "FRACTAL_NZ":
        *batch, rows, cols = as_matrices(shape)
        return (*batch, ceil_div(cols, c0), ceil_div(rows, FRACTAL_ROWS), FRACTAL_ROWS, c0)
    n, c, h, w = (shape[1], shape[0], 1, 1) if origin == "ND" else sizes_of(shape, origin, "NCHW")
    if format == "NC1HWC0":
        return n, ceil_div(c, c0), h, w, c0
    return ceil_div(c, c0) * h * w, ceil_div(n, FRACTAL_ROWS), FRACTAL_ROWS, c0
