"""`T.copy` and `T.tile.atomic_add`, for each pair of memories."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Memory, Pipe
from ascendtile.ir import Mode, Region, Value, product, proves, show
from ascendtile.ops import copies as records
from ascendtile.ops.record import Anything, Out
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..cube.copies import clear_matrix, copy_out, load_l1
from ..cube.fractals import matrix_of, zero
from ..cube.operand_loads import load_operand
from ..planes import check_whole_shapes
from ..vector.converting import convert
from ..vector.copies import load_ub, store_ub
from ..vector.views import first_elements, matched
from .registry import lowers


def _require_same_dtype(src: Region, dst: Region) -> None:
    if src.dtype is not dst.dtype:
        cause = f"a copy from {src.memory} to {dst.memory} cannot convert {src.dtype} to {dst.dtype}"
        raise Error(Kind.TYPE, cause, remedy="convert with a copy within UB")


@lowers(records.copy)
def copy(
    b: Emitter, src: Anything, dst: Anything, enable_relu: bool, transpose: bool, pad_value: Anything
) -> None:
    path = src.memory, dst.memory
    _check_options(path, enable_relu, transpose, pad_value)
    if src.memory is not Memory.L0C and path != (Memory.UB, Memory.UB):
        _require_same_dtype(src, dst)
    if src.memory is Memory.L1:
        load_operand(b, matrix_of(b, dst), matrix_of(b, src), bool(transpose))
        return
    check_whole_shapes(src, dst)
    if path == (Memory.UB, Memory.UB):
        _copy_within_ub(b, dst, src)
    elif path == (Memory.GM, Memory.UB):
        load_ub(b, dst, src, 0 if pad_value is None else pad_value)
    elif path == (Memory.UB, Memory.GM):
        store_ub(b, dst, src, Mode.WRITE)
    elif path == (Memory.GM, Memory.L1):
        load_l1(b, dst, src)
    else:
        copy_out(b, dst, src, bool(enable_relu), Mode.WRITE)


@lowers(records.clear_l1)
def clear_l1(b: Emitter, dst: Out) -> None:
    if dst.is_whole:
        zero(b, dst.buffer, 0, 1, product(dst.buffer.stored_shape) * dst.dtype.bytes // BLOCK_BYTES)
    else:
        clear_matrix(b, matrix_of(b, dst))


def _check_options(
    path: tuple[Memory, Memory], relu: bool, transpose: bool, pad_value: "Value | None"
) -> None:
    ignored = {
        "enable_relu": relu and path[0] is not Memory.L0C,
        "transpose": transpose and path[0] is not Memory.L1,
        "pad_value": path[1] is Memory.L1 and pad_value not in (None, 0),
    }
    for name, is_ignored in ignored.items():
        if is_ignored:
            raise Error(Kind.UNSUPPORTED, f"a copy from {path[0]} to {path[1]} has no `{name}`")


def _copy_within_ub(b: Emitter, dst: Region, src: Region) -> None:
    if proves(src.size < dst.size):
        dst = _leading(dst, src)
    elif proves(src.size > dst.size):
        src = _leading(src, dst)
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
