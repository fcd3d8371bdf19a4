"""Sums, maxima and minima along one axis of a tile."""

from collections.abc import Mapping
from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.ir import Call, Expr, Int, Mode, Region, minimum, product, proves, same, show, simplify

from .checks import ArgumentError, require_choice, require_dtype, require_room
from .dtypes import ALL_FLOATS
from .emitter import Emitter
from .lowering.folding import MAX, MIN, SUM, Reduction, reduce_into
from .lowering.views import long_axes, matrix
from .record import Anything, In, Out, op

_BY_NAME = {"reduce_sum": SUM, "reduce_max": MAX, "reduce_min": MIN}


def _lower(b: Emitter, how: Reduction, buffer: Region, out: Region, dim: int, clear: bool) -> None:
    require_dtype(out, *ALL_FLOATS)
    if len(buffer.extents) < 3 or buffer.extents[0] == 1:
        reduce_into(b, how, out, matrix(buffer), dim == -1, clear)
        return
    count = buffer.extents[1 if dim == -1 else 2]
    require_room(b, out, buffer.extents[0] * count)
    with b.loop(buffer.extents[0], "plane") as plane:
        source = matrix(buffer.with_axis(0, simplify(buffer.starts[0] + plane), 1))
        reduce_into(b, how, _plane_of(out, buffer.extents[0], plane, count), source, dim == -1, clear)


def _plane_of(out: Region, planes: Int, plane: Int, count: Int) -> Region:
    if len(out.extents) == 1:
        return out.with_axis(0, simplify(out.starts[0] + plane * count), count)
    axis = long_axes(out)[0]
    if not same(out.extents[axis], planes):
        raise ArgumentError(Kind.SHAPE, f"{show(out)} needs a row for each of the {show(planes)} planes")
    return out.with_axis(axis, simplify(out.starts[axis] + plane), 1)


def _axis(buffer: Region, dim: object) -> int:
    """-1 to reduce each row, 0 to reduce each column. On three axes, upstream's 0 and 1 name the last two."""
    rank = len(buffer.extents)
    axes = {1: {0: -1, -1: -1}, 2: {0: 0, -2: 0, 1: -1, -1: -1}, 3: {-2: 0, 2: -1, -1: -1}}.get(rank)
    if axes is None:
        raise ArgumentError(Kind.SHAPE, f"a reduction takes up to three axes, but {show(buffer)} has {rank}")
    if rank == 3 and buffer.extents[0] == 1:
        axes |= {0: 0, 1: -1}
    if type(dim) is not int or dim not in axes:
        cause = f"cannot reduce axis {show(dim)} of {show(buffer)}, which has shape {show(buffer.extents)}"
        raise ArgumentError(Kind.ARGUMENT, cause, remedy=f"use one of {', '.join(map(str, sorted(axes)))}")
    return axes[dim]


def _window(buffer: Region, real_shape: object) -> Region:
    """The corner of the tile that `real_shape` names; 0 stands for a whole axis."""
    if not isinstance(real_shape, tuple | list) or len(real_shape) != 2:
        raise ArgumentError(Kind.ARGUMENT, "real_shape must be a list of the rows and columns to reduce")
    for axis, extent in zip((-1, -2), reversed(real_shape), strict=True):
        if type(extent) is not int and not (isinstance(extent, Expr) and extent.dtype.is_integer):
            raise ArgumentError(Kind.ARGUMENT, f"real_shape must hold integers, not {show(extent)}")
        whole = buffer.extents[axis] if -axis <= len(buffer.extents) else 1
        if proves(extent < 0) or proves(extent > whole):
            cause = f"real_shape {show(tuple(real_shape))} does not fit in shape {show(buffer.extents)}"
            raise ArgumentError(Kind.SHAPE, cause)
        if extent != 0 and -axis <= len(buffer.extents):
            buffer = buffer.with_axis(axis, buffer.starts[axis], simplify(minimum(extent, whole)))
    return buffer


def _result_size(buffer: Region, dim: int) -> Any:
    *planes, rows, cols = (1, *buffer.extents)
    return simplify(product([*planes, rows if dim == -1 else cols]))


def _prepare(call: Call) -> Call:
    """Afterwards `buffer` is just what is reduced, and `dim` is -1 or 0."""
    buffer, out, real_shape = call["buffer"], call["out"], call["real_shape"]
    dim = _axis(buffer, call["dim"])
    if not isinstance(call["clear"], bool):
        raise ArgumentError(Kind.ARGUMENT, "`clear` must be True or False")
    if real_shape is not None:
        buffer = _window(buffer, real_shape)
    size = _result_size(buffer, dim)
    may_be_longer = real_shape is not None or len(buffer.extents) == 3 or not out.is_whole
    if proves(out.size < size) or (isinstance(size, int) and proves(out.size > size) and not may_be_longer):
        cause = f"reducing {show(buffer)} gives {show(size)} results, but {show(out)} has {show(out.size)}"
        raise ArgumentError(Kind.SHAPE, cause, remedy="the source comes first, then the result")
    return call.with_args(buffer=buffer, dim=dim, real_shape=None)


def _prepare_with_positional(call: Call) -> Call:
    """`clear` and `real_shape` may follow `dim` in either order."""
    named = {"clear" if isinstance(value, bool) else "real_shape": value for value in call["args"]}
    is_repeated = ("real_shape" in named and call["real_shape"] is not None) or (
        "clear" in named and call["clear"] is not True
    )
    if is_repeated or len(named) < len(call["args"]):
        raise ArgumentError(Kind.ARGUMENT, f"T.{call.op.name} takes `clear` and `real_shape` once each")
    return _prepare(call.with_args(args=(), **named))


def _prepare_by_name(call: Call) -> Call:
    require_choice("reduction", call["reduce_type"], _BY_NAME)
    return _prepare(call)


def _effects(call: Call) -> Mapping[str, Mode]:
    replaced = call["clear"] is True and proves(_result_size(call["buffer"], call["dim"]) >= call["out"].size)
    return {"out": Mode.WRITE if replaced else Mode.UPDATE}


def _rows(call: Call) -> tuple[str, ...] | None:
    buffer = call["buffer"]
    keeps_first_axis = len(buffer.extents) == 3 or (len(buffer.extents) == 2 and call["dim"] == -1)
    return ("buffer", "out") if keeps_first_axis else None


_RECORD: dict[str, Any] = {"dtypes": ALL_FLOATS, "effects": _effects, "rows": _rows}
_OPTIONS = """

`dim` is -1 for a result per row, and 0 for one per column. `clear=False` combines with what `out` holds.
`real_shape=[rows, columns]` reduces only that corner."""


def _define(name: str, text: str) -> None:
    def lower(
        b: Emitter,
        buffer: In,
        out: Out,
        dim: int = -1,
        *args: Anything,
        clear: bool = True,
        real_shape: Anything = None,
    ) -> None:
        _lower(b, _BY_NAME[name], buffer, out, dim, clear)

    lower.__doc__ = text + _OPTIONS
    op(name, prepare=_prepare_with_positional, **_RECORD)(lower)


_define("reduce_sum", "The sum along an axis. It adds up in float32.")
_define("reduce_max", "The greatest element along an axis.")
_define("reduce_min", "The least element along an axis.")


@op("reduce", prepare=_prepare_by_name, **_RECORD)
def reduce(
    b: Emitter,
    buffer: In,
    out: Out,
    reduce_type: str,
    dim: int,
    real_shape: Anything = None,
    clear: bool = True,
) -> None:
    """The reduction that `reduce_type` names: "reduce_sum", "reduce_max" or "reduce_min"."""
    _lower(b, _BY_NAME[reduce_type], buffer, out, dim, clear)
