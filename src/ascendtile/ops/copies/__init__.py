"""`T.copy` and `T.tile.atomic_add`: which engine serves each pair of memories."""

from collections.abc import Mapping

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Arch, Memory, Pipe
from ascendtile.hardware.dtypes import I8, I16, I32
from ascendtile.ir import Call, Mode, Region, Value, product, proves, show

from ..dtypes import ALL_FLOATS
from ..emitter import Emitter
from ..lowering.converting import convert
from ..lowering.fractals import matrix_of, zero
from ..lowering.operand_loads import load_operand
from ..lowering.views import first_elements, is_contiguous, matched
from ..record import Anything, Out, op
from . import cube_side, vector_side
from .geometry import check_whole_shapes, resolve_points

GM, UB, L1, L0A, L0B, L0C = Memory.GM, Memory.UB, Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C


def path_of(call: Call) -> tuple[Memory, Memory]:
    return call["src"].memory, call["dst"].memory


def _pipe(call: Call, arch: Arch) -> Pipe:
    source, target = path = path_of(call)
    if path not in arch.copy_pipes:
        onward = [str(end) for start, end in (*arch.copy_pipes, *arch.copies_through_gm) if start is source]
        remedy = f"from {source}, data can go to {', '.join(onward)}" if onward else ""
        raise Error(Kind.UNSUPPORTED, f"the chip has no copy from {source} to {target}", remedy=remedy)
    return arch.copy_pipes[path]


def _copy_effects(call: Call) -> Mapping[str, Mode]:
    # A short load is padded, so it leaves nothing of what the tile held.
    src, dst = call["src"], call["dst"]
    fills = dst.memory is not UB or src.memory is GM or not proves(src.size < dst.size)
    return {"dst": Mode.WRITE if fills else Mode.UPDATE}


def _require_same_dtype(src: Region, dst: Region) -> None:
    if src.dtype is not dst.dtype:
        cause = f"a copy from {src.memory} to {dst.memory} cannot convert {src.dtype} to {dst.dtype}"
        raise Error(Kind.TYPE, cause, remedy="convert with a copy within UB")


@op("copy", _pipe, memory=None, prepare=resolve_points, effects=_copy_effects)
def copy(
    b: Emitter,
    src: Anything,
    dst: Anything,
    enable_relu: bool = False,
    transpose: bool = False,
    pad_value: Anything = None,
) -> None:
    """Copy a tile. An element such as `A[i, j]` stands for the tile that begins there.

    What lies outside a GM tensor's rows and columns is not stored, and loads as `pad_value`, or else 0.
    Only a `pad_value` that is given [enters a maximum or a minimum](compiling.md#tails); in L1 it must be 0.
    The rest of a [matrix in L1](compiling.md#parts-of-a-matrix-in-l1) is kept, or reads as zero.
    Between the cube and a UB tile of half the rows or columns, each vector core has its own half.
    Copies within UB and out of L0C convert the dtype. `enable_relu` applies out of L0C, and `transpose`
    from L1 to L0.
    """
    path = src.memory, dst.memory
    _check_options(path, enable_relu, transpose, pad_value)
    if src.memory is not L0C and path != (UB, UB):
        _require_same_dtype(src, dst)
    if src.memory is L1:
        load_operand(b, matrix_of(b, dst), matrix_of(b, src), bool(transpose))
        return
    check_whole_shapes(src, dst)
    if path == (UB, UB):
        _copy_within_ub(b, dst, src)
    elif path == (GM, UB):
        vector_side.load(b, dst, src, 0 if pad_value is None else pad_value)
    elif path == (UB, GM):
        vector_side.store(b, dst, src, Mode.WRITE)
    elif path == (GM, L1):
        cube_side.load(b, dst, src)
    else:
        cube_side.drain(b, dst, src, bool(enable_relu), Mode.WRITE)


@op("clear_l1", Pipe.MTE2, memory=L1, public=False)
def clear_l1(b: Emitter, dst: Out) -> None:
    """Zero one matrix of an L1 buffer, or the whole buffer."""
    if dst.is_whole:
        zero(b, dst.buffer, 0, 1, product(dst.buffer.stored_shape) * dst.dtype.bytes // BLOCK_BYTES)
    else:
        cube_side.clear(b, matrix_of(b, dst))


def _check_options(
    path: tuple[Memory, Memory], relu: bool, transpose: bool, pad_value: "Value | None"
) -> None:
    ignored = {
        "enable_relu": relu and path[0] is not L0C,
        "transpose": transpose and path[0] is not L1,
        "pad_value": path[1] is L1 and pad_value not in (None, 0),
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
        raise Error(
            Kind.SHAPE, f"cannot copy between shapes {show(larger.extents)} and {show(smaller.extents)}"
        )
    return first_elements(larger, smaller.size)


def _atomic_pipe(call: Call, arch: Arch) -> Pipe:
    if path_of(call) not in ((UB, GM), (L0C, GM)):
        source, target = path_of(call)
        raise Error(
            Kind.UNSUPPORTED, f"an atomic add goes from UB or L0C to GM, not from {source} to {target}"
        )
    return _pipe(call, arch)


@op(
    "tile.atomic_add",
    _atomic_pipe,
    memory=None,
    dtypes=(*ALL_FLOATS, I8, I16, I32),
    prepare=resolve_points,
    effects=lambda call: {"dst": Mode.ATOMIC},
)
def atomic_add(b: Emitter, dst: Anything, src: Anything) -> None:
    """Add a tile of UB or L0C to GM, atomically. The geometry is that of `T.copy`."""
    b.instr(Pipe.S, f"SetAtomicAdd<{dst.dtype.cpp}>")
    if src.memory is UB:
        _require_same_dtype(src, dst)
        vector_side.store(b, dst, src, Mode.ATOMIC)
    else:
        cube_side.drain(b, dst, src, False, Mode.ATOMIC)
    b.instr(Pipe.S, "SetAtomicNone")
