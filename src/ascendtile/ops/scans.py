"""Running sums along an axis of a tile."""

from ascendtile.diagnostics import Kind
from ascendtile.hardware.dtypes import BOOL, F32, I8, I16, I32, I64, U8, U16, U32
from ascendtile.ir import Call, Mode, show

from .checks import ArgumentError, differ, require_dtype
from .dtypes import ALL_FLOATS
from .record import In, InOut, MaybeInOut, op

_COUNTS = (I16, U16, I32, U32)


def _prepare(call: Call) -> Call:
    """Afterwards there is a `dst`, and `dim` is not negative."""
    src, dim = call["src"], call["dim"]
    dst, rank = src if call["dst"] is None else call["dst"], len(src.extents)
    if type(dim) is not int or not -rank <= dim < rank:
        cause = f"cannot sum along axis {show(dim)} of {show(src)}, which has shape {show(src.extents)}"
        raise ArgumentError(Kind.ARGUMENT, cause, remedy=f"use an axis from {-rank} to {rank - 1}")
    shapes = [[tile.extents[axis] for axis in tile.long_axes] for tile in (dst, src)]
    if len(shapes[0]) != len(shapes[1]) or any(map(differ, *shapes)):
        cause = f"{dst.name} has shape {show(dst.extents)}, but {src.name} has {show(src.extents)}"
        raise ArgumentError(Kind.SHAPE, cause)
    require_dtype(dst, *ALL_FLOATS, *(() if src.dtype.is_float else _COUNTS))
    return call.with_args(dst=dst, dim=dim % rank)


@op(
    "cumsum",
    dtypes=(*ALL_FLOATS, *_COUNTS, I8, U8, BOOL),
    prepare=_prepare,
    effects=lambda call: {"dst": Mode.WRITE},
    rows=lambda call: None if call["dim"] in call["src"].long_axes[:1] else ("src", "dst"),
    needs_zero_padding=lambda call: bool(call["reverse"]),
)
def cumsum(src: In, dst: MaybeInOut = None, dim: int = 0, reverse: bool = False) -> None:
    """Each element plus all those before it along axis `dim`, or with `reverse` all those after it.

    Without `dst`, it works in place. It adds up in float32, in pairs, or in int32 for a `dst` of 16-bit or
    32-bit integers, which wrap. `dst` may have another dtype than `src`.
    """


@op("tile.scan", dtypes=(F32, I32, I64), public=False)
def scan(tile: InOut, dim: int, operator: str) -> None:
    """Combine each element with all those before it along `dim`, by `+`, `*`, `max`, `min` or `logaddexp`."""
