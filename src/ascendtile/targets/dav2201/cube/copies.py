"""Copies into L1 and out of L0C."""

from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import BF16, F16, F32, I32
from ascendtile.ir import Constant, Mode, Region, ceil_div, either, simplify
from ascendtile.passes.emitter import Emitter

from ..instructions import fields, struct
from ..planes import Plane, plane_of, planes
from .fractals import Matrix, matrix_of, zero

_MAX_SOURCE_PITCH = 65535
_FIXPIPE_MODES = {(F32, F32): None, (I32, I32): None, (F32, F16): "F322F16", (F32, BF16): "F322BF16"}


def load_l1(b: Emitter, dst: Region, src: Region) -> None:
    with planes(b, src, dst) as (gm, local, inside):
        tile = matrix_of(b, local)
        plane = plane_of(b, gm, tile.rows, tile.cols, inside)
        with b.when(either(plane.rows < tile.rows, plane.cols < tile.cols)):
            clear_matrix(b, tile)
        with b.when(plane.is_filled):
            fits = simplify(plane.pitch <= _MAX_SOURCE_PITCH)
            if fits is not False:
                with b.when(fits):
                    _load_rows(b, tile, plane, 0, plane.rows, plane.pitch)
            if fits is not True:
                with b.unless(fits), b.loop(plane.rows, "row") as row:
                    _load_rows(b, tile, plane, row, 1, plane.cols)


def clear_matrix(b: Emitter, tile: Matrix) -> None:
    columns = ceil_div(tile.cols, tile.buffer.fractal_cols)
    zero(b, tile.buffer, tile.offset, columns, tile.rows, simplify(tile.height - tile.rows))


def _load_rows(b: Emitter, tile: Matrix, plane: Plane, row: Any, rows: Any, pitch: Any) -> None:
    params = struct(
        "Nd2NzParams",
        ndNum=1,
        nValue=rows,
        dValue=plane.cols,
        srcNdMatrixStride=0,
        srcDValue=pitch,
        dstNzC0Stride=tile.height,
        dstNzNStride=1,
        dstNzMatrixStride=0,
    )
    target = tile.part(row, rows, 0, plane.cols).ref(Mode.WRITE)
    b.instr(Pipe.MTE2, "DataCopy", target, plane.ref(Mode.READ, row), params)


def copy_out(b: Emitter, dst: Region, src: Region, relu: bool, mode: Mode) -> None:
    if (src.dtype, dst.dtype) not in _FIXPIPE_MODES:
        cause = f"the chip cannot convert {src.dtype} to {dst.dtype} on its way out of L0C"
        raise Error(Kind.TYPE, cause, remedy=f"store it as {src.dtype}, and convert it in UB")
    options: dict[str, Any] = {"reluEn": True} if relu else {}
    if conversion := _FIXPIPE_MODES[src.dtype, dst.dtype]:
        options["quantPre"] = Constant(f"QuantMode_t::{conversion}")
    with planes(b, dst, src) as (gm, local, inside):
        tile = matrix_of(b, local)
        plane = plane_of(b, gm, tile.rows, tile.cols, inside)
        sizes = {"nSize": plane.cols, "mSize": plane.rows, "srcStride": tile.height, "dstStride": plane.pitch}
        with b.when(plane.is_filled):
            source = tile.part(0, plane.rows, 0, plane.cols).ref()
            b.instr(
                Pipe.FIX, "Fixpipe", plane.ref(mode), source, fields("FixpipeParamsV220", **sizes, **options)
            )
