"""Copies into L1, into the bias table, and out of L0C."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, DType, Memory, Pipe
from ascendtile.hardware.dtypes import BF16, F16, F32, I32
from ascendtile.hardware.support import supports
from ascendtile.ir import (
    Constant,
    Mode,
    Region,
    Struct,
    both,
    ceil_div,
    either,
    equal,
    product,
    round_up,
    same,
    simplify,
)
from ascendtile.ops.cube_checks import always_waits
from ascendtile.passes.emitter import Emitter

from ..instructions import constant, fields, struct
from ..planes import Plane, outer_axes, plane_of, planes
from .fractals import Matrix, fill_blocks, matrix_of

_MAX_SOURCE_PITCH = 65535
_FIXPIPE_MODES = {(F32, F32): None, (I32, I32): None, (F32, F16): "F322F16", (F32, BF16): "F322BF16"}
_BIAS_PAIRS = ((F32, F32), (F16, F32), (I32, I32))
_SCALE_OF_ONE = 0x3F800000


def load_l1(b: Emitter, dst: Region, src: Region) -> None:
    """What the loads leave out is cleared first, so that they need no barriers between them."""
    parts = _joined_planes if _joins_planes(dst, src) else _planes
    with parts(b, dst, src) as (tile, plane):
        # A load fills its last block with zeros.
        is_narrow = round_up(plane.cols, tile.buffer.fractal_cols) < tile.cols
        with b.when(either(plane.rows < tile.rows, is_narrow), is_rare=True):
            clear_matrix(b, tile)
    with b.unordered(Pipe.MTE2) if outer_axes(src) else nullcontext(), parts(b, dst, src) as (tile, plane):
        load_plane(b, tile, plane)


def _joins_planes(dst: Region, src: Region) -> bool:
    """Whether the planes of a tensor become the rows of one matrix, as the rows of an image do."""
    is_matrix = len(dst.extents) > 1 and all(extent == 1 for extent in dst.extents[:-2])
    rows = product(src.extents[:-1])
    return is_matrix and len(outer_axes(src)) == 1 and same(rows, dst.extents[-2])


@contextmanager
def _planes(b: Emitter, dst: Region, src: Region) -> Iterator[tuple[Matrix, Plane]]:
    with planes(b, src, dst) as (gm, local, inside):
        tile = matrix_of(b, local)
        yield tile, plane_of(b, gm, tile.rows, tile.cols, inside)


@contextmanager
def _joined_planes(b: Emitter, dst: Region, src: Region) -> Iterator[tuple[Matrix, Plane]]:
    (axis,) = outer_axes(src)
    rows = product(src.extents[axis + 1 : -1])
    with b.loop(src.extents[axis], "plane") as index:
        at = src.starts[axis] + index
        tile = matrix_of(b, dst).part(index * rows, rows, 0, dst.extents[-1])
        yield tile, plane_of(b, src.with_axis(axis, at, 1), rows, tile.cols, at < src.buffer.shape[axis])


def load_plane(b: Emitter, tile: Matrix, plane: Plane) -> None:
    """Load rows of GM into the corner of a window on L1."""
    with b.when(plane.is_filled):
        fits = simplify(plane.pitch <= _MAX_SOURCE_PITCH)
        if fits is not False:
            with b.when(fits):
                _load_rows(b, tile, plane, 0, plane.rows, plane.pitch)
        if fits is not True:
            with b.unless(fits), b.unordered(Pipe.MTE2), b.loop(plane.rows, "row") as row:
                _load_rows(b, tile, plane, row, 1, plane.cols)


def clear_matrix(b: Emitter, tile: Matrix) -> None:
    columns = ceil_div(tile.cols, tile.buffer.fractal_cols)
    runs, blocks = (tile.rows, columns) if tile.buffer.holds_biases else (columns, tile.rows)
    fill_blocks(b, tile.buffer, tile.offset, runs, blocks, simplify(max(tile.block_steps) - blocks))


def _load_rows(b: Emitter, tile: Matrix, plane: Plane, row: Any, rows: Any, pitch: Any) -> None:
    target, width = tile.part(row, rows, 0, plane.cols).ref(Mode.WRITE), tile.buffer.fractal_cols
    if (plane.cols, pitch, tile.block_steps[0]) == (width, width, 1):  # The rows lie as L1 has them.
        b.instr(Pipe.MTE2, "DataCopy", target, plane.ref(Mode.READ, row), simplify(rows * width))
        return
    params = struct(
        "Nd2NzParams",
        ndNum=1,
        nValue=rows,
        dValue=plane.cols,
        srcNdMatrixStride=0,
        srcDValue=pitch,
        dstNzC0Stride=tile.block_steps[1],
        dstNzNStride=tile.block_steps[0],
        dstNzMatrixStride=0,
    )
    b.instr(Pipe.MTE2, "DataCopy", target, plane.ref(Mode.READ, row), params)


def load_bias(b: Emitter, dst: Matrix, src: Matrix) -> None:
    """Load all of `dst`, in BT, from the rows at `src`'s origin."""
    source, target = src.buffer.dtype, dst.buffer.dtype
    pairs = _BIAS_PAIRS + ((BF16, F32),) * supports(b.chip.arch, "DataCopy into BT", BF16, F32)
    if (source, target) not in pairs:
        known = ", ".join(f"{given} as {held}" for given, held in pairs)
        raise Error(Kind.TYPE, f"the bias table cannot hold {source} as {target}", remedy=f"it holds {known}")
    unit = source.count_in(b.chip.arch.alignment(Memory.BT))
    cols = simplify(round_up(dst.cols, unit))
    if dst.col != 0:
        ends_row = dst.col + dst.cols >= dst.buffer.shape[-1]
        message = f"a copy into a part of {dst.buffer.name} must start and end at a multiple of {unit}"
        b.require(
            both(equal(dst.col % unit, 0), either(equal(dst.cols, cols), ends_row)), Kind.MISALIGNED, message
        )
    length = simplify(cols // source.count_in(b.chip.arch.bias_unit_bytes))
    params = struct("DataCopyParams", blockCount=1, blockLen=length, srcStride=0, dstStride=0)
    with b.loop(dst.rows, "row") as row:
        b.instr(
            Pipe.MTE1,
            "DataCopy",
            dst.part(row, 1, 0, cols).ref(Mode.WRITE),
            src.part(row, 1, 0, cols).ref(),
            params,
        )


def _has_new_fixpipe(b: Emitter) -> bool:
    return supports(b.chip.arch, "Fixpipe with FixpipeParamsArch3510")


def nz_stride(b: Emitter, blocks: Any, dtype: DType) -> Any:
    """The distance between Fixpipe's columns of fractals. The 950 counts it in elements."""
    return blocks * dtype.count_in(BLOCK_BYTES) if _has_new_fixpipe(b) else blocks


def fixpipe_params(b: Emitter, layout: str, **values: Any) -> Struct:
    newer = f"FixpipeParamsArch3510<AscendC::CO2Layout::{layout}>"
    return fields(newer if _has_new_fixpipe(b) else "FixpipeParamsV220", **values)


def fixpipe_options(source: DType, target: DType, relu: bool, unit_flag: Any = None) -> dict[str, Any]:
    """The parameters for what Fixpipe does to each element."""
    if (source, target) not in _FIXPIPE_MODES:
        cause = f"the chip cannot convert {source} to {target} on its way out of L0C"
        raise Error(Kind.TYPE, cause, remedy=f"store it as {source}, and convert it in UB")
    options: dict[str, Any] = {"reluEn": True} if relu else {}
    if unit_flag is not None:
        options["unitFlag"] = unit_flag
    if conversion := _FIXPIPE_MODES[source, target]:
        options["quantPre"] = Constant(f"QuantMode_t::{conversion}")
    return options


def copy_to_l1(b: Emitter, dst: Matrix, src: Matrix, unit_flag: Any = None) -> None:
    """It moves whole columns of fractals, and rounds them to 16-bit floats."""
    source, target = src.buffer.dtype, dst.buffer.dtype
    options: dict[str, Any] = {} if unit_flag is None else {"unitFlag": unit_flag}
    if source is I32:
        options["deqScalar"] = _SCALE_OF_ONE
    params = fixpipe_params(
        b,
        "NZ",
        nSize=round_up(src.cols, FRACTAL_ROWS),
        mSize=src.rows,
        srcStride=src.height,
        dstStride=nz_stride(b, dst.height, target),
        quantPre=Constant(f"QuantMode_t::{'DEQF16' if source is I32 else _FIXPIPE_MODES[source, target]}"),
        **options,
    )
    template, waits = (target.cpp, source.cpp, constant("CFG_NZ").name), always_waits(unit_flag)
    b.instr(
        Pipe.FIX, "Fixpipe", dst.ref(Mode.WRITE), src.ref(), params, template=template, has_unit_flags=waits
    )


def discard(b: Emitter, tile: Matrix, unit_flag: Any) -> None:
    """Fixpipe must write what it reads, so each column of fractals goes to the same scratch in L1."""
    sink = matrix_of(b, b.scratch((tile.height, FRACTAL_ROWS), F16, Memory.L1, "sink").whole())
    with b.loop(ceil_div(tile.cols, FRACTAL_ROWS), "panel") as panel:
        copy_to_l1(b, sink, tile.part(0, tile.rows, panel * FRACTAL_ROWS, FRACTAL_ROWS), unit_flag)


def copy_out(b: Emitter, dst: Region, src: Region, relu: bool, mode: Mode, unit_flag: Any = None) -> None:
    options = fixpipe_options(src.dtype, dst.dtype, relu, unit_flag)
    with planes(b, dst, src) as (gm, local, inside):
        tile = matrix_of(b, local)
        plane = plane_of(b, gm, tile.rows, tile.cols, inside)
        sizes = {"nSize": plane.cols, "mSize": plane.rows, "srcStride": tile.height, "dstStride": plane.pitch}
        with b.when(plane.is_filled):
            source = tile.part(0, plane.rows, 0, plane.cols).ref()
            params = fixpipe_params(b, "ROW_MAJOR", **sizes, **options)
            b.instr(
                Pipe.FIX, "Fixpipe", plane.ref(mode), source, params, has_unit_flags=always_waits(unit_flag)
            )
