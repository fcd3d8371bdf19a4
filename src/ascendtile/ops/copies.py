"""`T.copy` and `T.tile.atomic_add`, which move tiles between memories."""

from collections.abc import Mapping
from functools import cache

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Memory, Pipe
from ascendtile.hardware.arch import CopyPath
from ascendtile.hardware.dtypes import I8, I16, I32
from ascendtile.ir import Call, Int, Load, Mode, Region, proves, show

from .cube_checks import with_unit_flag
from .dtypes import ALL_FLOATS
from .record import Anything, Arena, Count, In, MaybeCount, Out, op


def path_of(call: Call) -> tuple[Memory, Memory]:
    return call["src"].memory, call["dst"].memory


def is_load(call: Call) -> bool:
    """Whether a copy brings a tile from GM, or from L1 into L0."""
    return call["src"].memory in (Memory.GM, Memory.L1)


@cache
def _within_a_core(arch: Arch) -> tuple[CopyPath, ...]:
    return tuple(path for path in arch.copy_pipes if len(set(map(arch.owner, path)) - {None}) == 1)


def _pipe(call: Call, arch: Arch) -> Pipe:
    source, target = path = path_of(call)
    if path not in (own := _within_a_core(arch)):
        onward = [str(end) for start, end in (*own, *arch.copies_between_cores) if start is source]
        remedy = f"from {source}, data can go to {', '.join(onward)}" if onward else ""
        raise Error(Kind.UNSUPPORTED, f"the chip has no copy from {source} to {target}", remedy=remedy)
    return arch.copy_pipes[path]


def _resolve_points(call: Call) -> Call:
    """Give a point such as `A[i, j]` the extents of the other side."""
    src, dst = call["src"], call["dst"]
    for value in (src, dst):
        if not isinstance(value, Region | Load):
            cause = f"T.{call.op.name} takes buffers, slices or elements, not {show(value)}"
            raise Error(Kind.ARGUMENT, cause)
    if isinstance(src, Load):
        src = _around(src, dst.extents if isinstance(dst, Region) else (1,))
    if isinstance(dst, Load):
        dst = _around(dst, src.extents)
    return call.with_args(src=src, dst=dst)


def _around(point: Load, extents: tuple[Int, ...]) -> Region:
    rank = len(point.indices)
    if extents[-1] == 1 and any(extent != 1 for extent in extents[:-rank]):
        extents = tuple(extent for extent in extents if extent != 1)
    return Region(point.buffer, point.indices, ((1,) * rank + extents)[-rank:])


def _copy_effects(call: Call) -> Mapping[str, Mode]:
    # A short load is padded, so it leaves nothing of what the tile held.
    src, dst = call["src"], call["dst"]
    fills = dst.memory is not Memory.UB or src.memory is Memory.GM or not proves(src.size < dst.size)
    return {"dst": Mode.WRITE if fills else Mode.UPDATE}


@op(
    "copy",
    _pipe,
    memory=None,
    prepare=lambda call: with_unit_flag(_resolve_points(call)),
    effects=_copy_effects,
    is_transfer=True,
    keeps_zeros=True,
    takes_stored_dtypes=True,
)
def copy(
    src: Anything,
    dst: Anything,
    enable_relu: bool = False,
    transpose: bool = False,
    pad_value: Anything = None,
    tmp: Arena = None,
    unit_flag: MaybeCount = None,
    real_k: MaybeCount = None,
    real_n: MaybeCount = None,
) -> None:
    """Copy a tile. An element such as `A[i, j]` stands for the tile that begins there.

    What lies outside a GM tensor's rows and columns is not stored, and loads as `pad_value`, or else 0.
    Only a `pad_value` that is given [enters a maximum or a minimum](compiling.md#tails); in L1 it must be 0.
    The rest of a [matrix in L1](compiling.md#parts-of-a-matrix-in-l1) is kept, or reads as zero.
    Between the cube and a UB tile of half the rows or columns, each vector core has its own half.
    Copies within UB and out of L0C convert the dtype. `enable_relu` and
    [`unit_flag`](products.md#unit-flags) apply out of L0C; `transpose`, and
    [`real_k` and `real_n`](products.md#run-time-sizes), from L1 to L0.
    """


@op("send_to_vectors", Pipe.FIX, memory=None, public=False)
def send_to_vectors(dst: Out, first: In, second: In, enable_relu: bool) -> None:
    """Copy a tile of L0C to `dst` in each vector core's UB. The rows of `dst` hold whole fractals."""


@op("send_to_cube", Pipe.MTE3, memory=None, public=False)
def send_to_cube(dst: Out, src: In) -> None:
    """Copy rows of whole blocks from UB to the cube core's L1."""


@op("clear_l1", Pipe.MTE2, memory=Memory.L1, takes_stored_dtypes=True, public=False)
def clear_l1(dst: Out) -> None:
    """Zero one matrix of an L1 buffer, or the whole buffer."""


@op("clear_l1_beyond", Pipe.MTE2, memory=Memory.L1, public=False)
def clear_l1_beyond(dst: Out, rows: Count, cols: Count) -> None:
    """Zero each matrix of `dst` beyond its first rows and columns, which a load must fill next."""


def _atomic_pipe(call: Call, arch: Arch) -> Pipe:
    if path_of(call) not in ((Memory.UB, Memory.GM), (Memory.L0C, Memory.GM)):
        source, target = path_of(call)
        cause = f"an atomic add goes from UB or L0C to GM, not from {source} to {target}"
        raise Error(Kind.UNSUPPORTED, cause)
    return _pipe(call, arch)


@op(
    "tile.atomic_add",
    _atomic_pipe,
    memory=None,
    dtypes=(*ALL_FLOATS, I8, I16, I32),
    prepare=_resolve_points,
    effects=lambda call: {"dst": Mode.ATOMIC},
    is_transfer=True,
)
def atomic_add(dst: Anything, src: Anything) -> None:
    """Add a tile of UB or L0C to GM, atomically. The geometry is that of `T.copy`."""
