"""`T.copy` and `T.tile.atomic_add`, for each pair of memories."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Memory, Pipe
from ascendtile.hardware.dtypes import FLOAT8, I4, I8, STORED
from ascendtile.ir import Barrier, Mode, Region, both, maximum, product, proves, round_up, show, simplify
from ascendtile.ops import copies as records
from ascendtile.ops.record import Anything, Arena, Count, MaybeCount, Out
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..cube.copies import clear_matrix, copy_out, load_bias, load_l1
from ..cube.fractals import fill_blocks, matrix_of
from ..cube.operand_loads import load_operand
from ..planes import check_whole_shapes
from ..vector.converting import convert
from ..vector.copies import load_ub, store_ub
from ..vector.views import first_elements, matched
from .int4 import as_bytes, cast_int4
from .registry import lowers


def _require_same_dtype(src: Region, dst: Region) -> None:
    if src.dtype is not dst.dtype:
        cause = f"a copy from {src.memory} to {dst.memory} cannot convert {src.dtype} to {dst.dtype}"
        raise Error(Kind.TYPE, cause, remedy="convert with a copy within UB")


@lowers(records.copy)
def copy(
    b: Emitter,
    src: Anything,
    dst: Anything,
    enable_relu: bool,
    transpose: bool,
    pad_value: Anything,
    tmp: Arena,
    unit_flag: MaybeCount,
    real_k: MaybeCount,
    real_n: MaybeCount,
) -> None:
    """`fit_operands` has cut a tile in L0 to `real_k` and `real_n`."""
    path = src.memory, dst.memory
    _check_options(
        src,
        dst,
        enable_relu=enable_relu or None,
        transpose=transpose or None,
        pad_value=None if pad_value == 0 else pad_value,
        unit_flag=unit_flag,
        real_k=real_k,
        real_n=real_n,
    )
    if dst.memory is Memory.BT:
        load_bias(b, matrix_of(b, dst), matrix_of(b, src))
        return
    if src.memory is not Memory.L0C and path != (Memory.UB, Memory.UB):
        _require_same_dtype(src, dst)
    if src.memory is Memory.L1:
        load_operand(b, matrix_of(b, dst), matrix_of(b, src), bool(transpose))
        return
    check_whole_shapes(src, dst)
    if src.dtype is dst.dtype is I4:
        src, dst = as_bytes(b, src), as_bytes(b, dst)
    elif src.dtype is dst.dtype and src.dtype in FLOAT8:
        src, dst = _as_int8(src), _as_int8(dst)
    if path == (Memory.UB, Memory.UB):
        _copy_within_ub(b, dst, src)
    elif path == (Memory.GM, Memory.UB):
        load_ub(b, dst, src, 0 if pad_value is None else pad_value)
    elif path == (Memory.UB, Memory.GM):
        store_ub(b, dst, src, Mode.WRITE)
    elif path == (Memory.GM, Memory.L1):
        load_l1(b, dst, src)
    else:
        copy_out(b, dst, src, bool(enable_relu), Mode.WRITE, unit_flag)


def _as_int8(region: Region) -> Region:
    return replace(region, buffer=replace(region.buffer, dtype=I8, base=region.buffer.root, address=None))


@lowers(records.clear_l1_beyond)
def clear_l1_beyond(b: Emitter, dst: Out, rows: Count, cols: Count) -> None:
    with ExitStack() as loops:
        for axis, extent in enumerate(dst.extents[:-2]):
            dst = dst.with_axis(axis, dst.starts[axis] + loops.enter_context(b.loop(extent, "plane")), 1)
        whole, (height, width) = matrix_of(b, dst), dst.buffer.stored_shape[-2:]
        top = b.let("top", maximum(rows, 0))
        # A load fills its last block with zeros.
        left = b.let("left", round_up(maximum(cols, 0), dst.buffer.fractal_cols))
        below = whole.part(top, simplify(height - top), 0, width)
        beside = whole.part(0, top, left, simplify(width - left))
        for part, is_left in ((below, top < whole.rows), (beside, both(left < whole.cols, top > 0))):
            with b.when(is_left, is_rare=True):
                clear_matrix(b, part)
                # Hand-written sync knows nothing of the clear, and a later load may fill this part.
                if not b.auto_sync:
                    b.add(Barrier(Pipe.MTE2))


@lowers(records.clear_l1)
def clear_l1(b: Emitter, dst: Out) -> None:
    if dst.is_whole:
        fill_blocks(b, dst.buffer, 0, 1, dst.dtype.bytes_of(product(dst.buffer.stored_shape)) // BLOCK_BYTES)
    else:
        clear_matrix(b, matrix_of(b, dst))


def _check_options(src: Region, dst: Region, **given: Any) -> None:
    to_l0 = dst.memory in (Memory.L0A, Memory.L0B)
    applies = {
        "enable_relu": src.memory is Memory.L0C,
        "transpose": to_l0,
        "pad_value": dst.memory is not Memory.L1 and dst.dtype not in STORED,
        "unit_flag": src.memory is Memory.L0C,
        "real_k": to_l0,
        "real_n": dst.memory is Memory.L0B,
    }
    for name, value in given.items():
        if value is not None and not applies[name]:
            what = f" of {dst.dtype}" if dst.dtype in STORED else ""
            raise Error(Kind.UNSUPPORTED, f"a copy{what} from {src.memory} to {dst.memory} has no `{name}`")


def _copy_within_ub(b: Emitter, dst: Region, src: Region) -> None:
    if proves(src.size < dst.size):
        dst = _leading(dst, src)
    elif proves(src.size > dst.size):
        src = _leading(src, dst)
    if I4 in (src.dtype, dst.dtype):
        cast_int4(b, dst, src, "CAST_RINT", dst.size)
        return
    with matched(b, [dst, src]) as (target, source):
        convert(b, target, source)


def _leading(larger: Region, smaller: Region) -> Region:
    """The corner of `larger` that matches `smaller`."""
    rank = len(larger.extents)
    extents = ((1,) * rank + smaller.extents)[-rank:]
    corner = Region(larger.buffer, larger.starts, extents)
    fits = not any(proves(a > b) for a, b in zip(extents, larger.extents, strict=True))
    if fits and corner.size == smaller.size:
        return corner
    if not is_contiguous(larger):
        cause = f"cannot copy between shapes {show(larger.extents)} and {show(smaller.extents)}"
        raise Error(Kind.SHAPE, cause)
    return first_elements(larger, smaller.size)


@lowers(records.atomic_add)
def atomic_add(b: Emitter, dst: Anything, src: Anything) -> None:
    b.instr(Pipe.S, "SetAtomicAdd", template=(dst.dtype.cpp,))
    if src.memory is Memory.UB:
        _require_same_dtype(src, dst)
        store_ub(b, dst, src, Mode.ATOMIC)
    else:
        copy_out(b, dst, src, False, Mode.ATOMIC)
    b.instr(Pipe.S, "SetAtomicNone")
