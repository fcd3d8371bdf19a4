"""Random running sums, reductions of magnitudes, top-k of each row, and integer ops of several steps."""

from . import operands as o
from .draft import FLOATS, VECTOR_DTYPES
from .operands import Extent

_WORDS = ("int32", "int16", "int64")


def _matrix(d, dtype, may_vary):
    """A tile of a buffer that has two axes."""
    while len(sizes := o.extents(d, may_vary)) != 2 or len((tile := o.source(d, dtype, sizes)).starts) != 2:
        pass
    return tile


def cumsum(d):
    dtype, sizes = o.dtype_among(d, (*VECTOR_DTYPES, "bfloat16")), o.extents(d, False)
    src = o.source(d, dtype, sizes)
    dst = src if d.chance(0.3) else o.target(d, d.pick(dtype, dtype, "float32"), sizes)
    options = f"dim={-d.rng.randint(1, len(sizes))}, reverse={d.chance(0.4)}"
    o.produce(d, dst, f"T.cumsum({src}, {None if dst is src else dst}, {options})")


def reduce_magnitudes(d):
    src, axis, clear = _matrix(d, o.dtype_among(d, FLOATS), False), d.pick(0, 0, 1), d.chance(0.75)
    dst = (o.target if clear else o.source)(d, src.buffer.dtype, (src.extents[axis],))
    o.produce(d, dst, f"T.reduce_abs{d.pick('sum', 'max')}({src}, {dst}, dim={axis - 1}, clear={clear})")


def best_of_rows(d):
    src = _matrix(d, o.dtype_among(d, FLOATS), False)
    rows, cols = src.extents
    best = d.rng.randint(1, min(cols.most, d.pick(4, 40)))
    dst = o.target(d, src.buffer.dtype, (rows, Extent.of(2 * best)))
    count = d.pick(None, f"{best} + {o.index(d, cols.most - best, d.chance(0.4))}")
    o.produce(d, dst, f"T.tile.topk({dst}, {src}, {best}, {count}, dim=-1)")


def integer_op(d):
    dtype, sizes = o.dtype_among(d, _WORDS), o.extents(d)
    name = d.pick("floordiv", "floormod", "bitwise_lshift", "bitwise_rshift", "add", "sub", "mul", "max")
    left, right = o.source(d, dtype, sizes), d.pick(1, 2, 3, 7, 8, 40)
    if d.chance(0.6):
        # An odd number is no zero divisor.
        tile, right = o.source(d, dtype, sizes), o.target(d, dtype, sizes)
        o.produce(d, right, f"T.tile.bitwise_or({right}, {tile}, 1)")
    dst = o.target(d, dtype, sizes)
    o.produce(d, dst, f"T.tile.{name}({dst}, {left}, {right})")


WEIGHTS = {cumsum: 0.8, reduce_magnitudes: 0.5, best_of_rows: 0.5, integer_op: 1}
