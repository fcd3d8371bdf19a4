"""Random statements that pick elements: masks, sorting and gathers."""

import math

from . import operands as o
from .draft import FLOATS, VECTOR_DTYPES
from .model import dtype_of
from .operands import Extent

_MOVABLE = (*VECTOR_DTYPES, "bfloat16")
_PERIODS = {"P0101": 2, "P1010": 2, "P0001": 4, "P0010": 4, "P0100": 4, "P1000": 4, "P1111": 1}


def _count(sizes):
    return math.prod(n.most for n in sizes)


def _line(d, dtype, count):
    return o.target(d, dtype, (Extent.of(count),))


def _tile_or_scalar(d, dtype, sizes):
    return o.source(d, dtype, sizes) if d.chance(0.6) else o.number(d, dtype)


def _mask(d, sizes):
    """A tile with a bit for each element."""
    *outer, cols = (n.most for n in sizes)
    shape = (*outer, cols // 8) if cols % 8 == 0 and d.chance(0.5) else (-(-_count(sizes) // 8),)
    extents = tuple(map(Extent.of, shape))
    if d.chance(0.15):
        return o.source(d, "uint8", extents)
    dtype = o.dtype_among(d, (*_MOVABLE, "int8", "uint8"))
    left, right = o.source(d, dtype, sizes), _tile_or_scalar(d, dtype, sizes)
    # The spare bits of a last byte mean nothing, so nothing else may read them.
    is_full = _count(sizes) % 8 == 0 and all(n.is_static for n in sizes)
    mask = o.target(d, "uint8", extents) if is_full else o.whole(d.allocate(shape, "uint8"))
    d.write(f'T.tile.compare({mask}, {left}, {right}, "{d.pick("EQ", "NE", "LT", "LE", "GT", "GE")}")')
    if is_full:
        d.fill(mask.buffer)
    return mask


def select(d):
    dtype, sizes = o.dtype_among(d, _MOVABLE), o.extents(d)
    chosen, other = o.source(d, dtype, sizes), _tile_or_scalar(d, dtype, sizes)
    dst, is_tile = o.target(d, dtype, sizes), isinstance(other, o.Window)
    mode = d.pick("TENSOR_TENSOR_MODE", "CMPMASK_SPR") if is_tile else "TENSOR_SCALAR_MODE"
    o.produce(d, dst, f'T.tile.select({dst}, {_mask(d, sizes)}, {chosen}, {other}, "VSEL_{mode}")')


def _sorted(d, dtype):
    """A tile of sorted pairs."""
    sizes = o.extents(d, False)
    src, most = o.source(d, dtype, sizes), min(_count(sizes), 256 if dtype == "bfloat16" else 2048)
    count = d.pick(most, most, d.rng.randint(1, most))
    if d.chance(0.5):
        dst = _line(d, dtype, 2 * count)
        o.produce(d, dst, f"T.tile.sort({dst}, {src}, {count})")
        return dst
    best = d.rng.randint(1, min(count, d.pick(8, 40)))
    dst, scores = _line(d, dtype, 2 * best), f"{best} + {o.index(d, count - best, d.chance(0.4))}"
    o.produce(d, dst, f"T.tile.topk({dst}, {src}, {best}, {scores})")
    return dst


def sort(d):
    if d.chance(0.75):
        _sorted(d, o.dtype_among(d, FLOATS))
        return
    lists = [_sorted(d, "float32") for _ in range(d.pick(2, 2, 3))]
    dst = _line(d, "float32", sum(_count(pairs.extents) for pairs in lists))
    o.produce(d, dst, f"T.tile.merge_sort({dst}, {', '.join(map(str, lists))})")


def _indices(d, sizes, most, unit):
    """A tile of multiples of `unit`, up to `most` of them."""
    src, places = o.source(d, "int32", sizes), o.target(d, "int32", sizes)
    d.write(f"T.tile.mul({places}, {src}, {d.pick(1, -1, 3, max(most // 4, 1))})")
    d.write(f"T.tile.max({places}, {places}, 0)")
    o.produce(d, places, f"T.tile.min({places}, {places}, {most})")
    if unit != 1:
        d.write(f"T.tile.mul({places}, {places}, {unit})")
    return places


def gather(d):
    dtype, sizes = o.dtype_among(d, _MOVABLE), o.extents(d, False)
    src, roll = o.source(d, dtype, o.extents(d, False)), d.rng.random()
    count, unit = _count(src.extents), dtype_of(dtype).itemsize
    if roll < 0.35:
        pattern = d.pick(*_PERIODS)
        dst = _line(d, dtype, max(count // _PERIODS[pattern], 1))
        text = f'gather_mask({dst}, {src}, "{pattern}")'
    elif roll < 0.55:
        dst = o.target(d, dtype, sizes)
        text = f"gather_mask({dst}, {src}, {_indices(d, sizes, count - 1, 1)})"
    else:
        dst, skipped = o.target(d, dtype, sizes), d.pick(0, 0, d.rng.randrange(count))
        base = f"{o.index(d, skipped, d.chance(0.5))} * {unit}"
        text = f"gather({dst}, {src}, {_indices(d, sizes, count - 1 - skipped, unit)}, {base})"
    o.produce(d, dst, f"T.tile.{text}")


WEIGHTS = {select: 2, sort: 1.2, gather: 1.2}
