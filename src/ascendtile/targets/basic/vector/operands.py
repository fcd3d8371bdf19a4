"""An elementwise op's arguments, as operands that `elementwise` can take."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.ir import Broadcast, Region, Value, cast
from ascendtile.passes.emitter import Emitter

from .rearranging.routes import copy_strided
from .repeats import fill_view, row_values
from .views import RowValues, Source, View, flat, line, matched

_MAX_BROADCAST_BYTES = 32768


@contextmanager
def operands(
    b: Emitter, dst: Region, *sources: Any, mixed: bool = False, scalar_dtype: DType | None = None
) -> Iterator[list[Any]]:
    """Yields `dst` and the sources as views of one shape. A scalar is cast to `dst`'s type by default."""
    for source in sources:
        if isinstance(source, Region | Broadcast) and source.dtype is not dst.dtype and not mixed:
            name = source.name if isinstance(source, Region) else source.region.name
            cause = f"{name} is {source.dtype}, but {dst.name} is {dst.dtype}"
            raise Error(Kind.TYPE, cause, remedy="convert one of them with T.copy or T.tile.cast")
    dtype = scalar_dtype or dst.dtype
    values = [s if isinstance(s, Region | Broadcast) else b.read_now(cast(s, dtype)) for s in sources]
    regions = [source for source in values if isinstance(source, Region)]
    as_matrix = any(isinstance(source, Broadcast) for source in values)
    with matched(b, [dst, *regions], as_matrix) as (target, *views):
        rest = iter(views)
        yield [target, *(next(rest) if isinstance(s, Region) else _other(b, s, target) for s in values)]


def _other(b: Emitter, source: Any, dst: View) -> Any:
    if not isinstance(source, Broadcast):
        return source
    values = flat(source.region)
    return broadcast_over(b, dst, values, source.per_row)


def broadcast_over(b: Emitter, dst: View, values: View, per_row: bool) -> Source:
    """A vector as an operand. For dense rows that are narrow or unaligned it is a tile, to run flat."""
    is_awkward = dst.rows != 1 and dst.is_dense and (dst.is_narrow or not dst.is_aligned)
    is_small = dst.max_rows * dst.max_cols * values.dtype.bytes <= _MAX_BROADCAST_BYTES
    if not (is_awkward and is_small and isinstance(dst.cols, int) and b.has_room()):
        return row_values(b, values) if per_row else values.repeated(dst.rows, dst.cols)
    tile = line(b, dst.max_rows * dst.cols, values.dtype, "broadcast").reshaped(dst.rows, dst.cols)
    copy_broadcast(b, tile, values, per_row)
    return tile


def copy_broadcast(b: Emitter, dst: View, values: View, per_row: bool) -> None:
    rows = View(values.buffer, values.offset, dst.rows, dst.cols, int(per_row))
    copy_strided(b, dst, rows, int(not per_row))


def is_tile(value: Any) -> bool:
    return isinstance(value, View | RowValues)


def flattened(operands: Sequence[Any]) -> list[Any]:
    """Each tile as one row, if all are dense. Scalars stay as they are."""
    if all(isinstance(it, View) and it.is_dense for it in operands if is_tile(it)):
        return [it.flat() if is_tile(it) else it for it in operands]
    return list(operands)


def splat(b: Emitter, like: View, value: Value) -> Source:
    """A scalar as a tile operand, for an instruction that has no scalar form."""
    block = line(b, like.per_block, like.dtype, "splat")
    fill_view(b, block, value)
    return RowValues(block.repeated(like.rows, like.per_block))
