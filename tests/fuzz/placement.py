"""Where a random kernel's buffers lie: at pinned addresses, over each other, or short of room."""

import math

from . import operands as o
from .draft import FLOATS, VECTOR_DTYPES, Line
from .model import dtype_of

_USABLE_UB = 196_352
_BLOCK = 32
_MAX_SHIFT = 2 * _BLOCK


def _rounded_up(size, unit):
    return -(-size // unit) * unit


def _room(buffer):
    """At least what a buffer takes, with any that are pinned over it."""
    if buffer.memory == "ub":
        return _rounded_up(buffer.bytes, _BLOCK) + _MAX_SHIFT
    *stages, rows, cols = buffer.shape
    elements = math.prod(stages) * _rounded_up(rows, 32) * _rounded_up(cols, 32)
    return elements * dtype_of(buffer.dtype).itemsize


def _pin(d, buffer):
    if buffer not in d.addresses:
        ends = (at + _room(other) for other, at in d.addresses.items() if other.memory == buffer.memory)
        d.addresses[buffer] = max(ends, default=0) + d.pick(0, 0, 1024)
    return d.addresses[buffer]


def pin_some(d):
    for buffer in d.buffers:
        if buffer not in d.views and d.chance(0.5):
            _pin(d, buffer)


def crowd(d):
    """Take up so much of UB that the other buffers must share theirs."""
    used = sum(_rounded_up(buffer.bytes, _BLOCK) for buffer in d.buffers if buffer.memory == "ub")
    room = int(used * d.pick(0.8, 1, 1.3, 2)) + d.pick(512, 2048, 4096, 8192)
    ballast = d.allocate((max(_USABLE_UB - room, _BLOCK) // _BLOCK * 8 + 1,), "int32")
    d.lines = [Line(0, f"{ballast.name}[0] = 0"), *d.lines, Line(0, f"{ballast.name}[0] = 1")]


def _equal_pair(d):
    """A buffer that holds values, and a new one of as many bytes; or None."""
    viewed = {*d.views, *d.views.values()}
    held = [b for b in d.filled if b.memory == "ub" and b.dtype in VECTOR_DTYPES and b not in viewed]
    held = [buffer for buffer in held if buffer.bytes % _BLOCK == 0 and buffer not in d.reserved]
    if not held:
        return None
    old = d.recent(held)
    row_bytes = old.shape[-1] * dtype_of(old.dtype).itemsize
    # Most small integers are no number as a float.
    dtype = d.pick(old.dtype, "int16", *["int32"] * 2 * (row_bytes % 4 == 0))
    if old.dtype in FLOATS and dtype != old.dtype:
        # The sign of a zero would show.
        d.write(f"T.tile.max({old.name}, {old.name}, 0.5)")
    d.dtypes += [dtype] * (dtype not in d.dtypes)
    return old, d.allocate((*old.shape[:-1], row_bytes // dtype_of(dtype).itemsize), dtype)


def reinterpret(d):
    if not (pair := _equal_pair(d)):
        return o.load(d, o.target(d, d.pick(*d.dtypes), o.extents(d)))
    d.views[pair[1]] = pair[0]
    d.fill(pair[1])
    return o.store(d, o.whole(pair[1])) if d.chance(0.3) else None


def overlay(d):
    """A buffer takes over the bytes of another. No statement has both, as no op expects them to overlap."""
    # With `threads=2`, where a row lies depends on whether its buffer is shared out.
    if d.threads == 2 or not (pair := _equal_pair(d)):
        return reinterpret(d)
    (old, new), shift = pair, d.pick(0, 0, 0, _BLOCK, _MAX_SHIFT)
    d.addresses[new] = _pin(d, old) + shift
    d.retire(old)
    d.retire(new)
    if shift or d.chance(0.3):
        o.load(d, o.whole(new))
    return d.fill(new)


WEIGHTS = {reinterpret: 1.2, overlay: 1.2}
