"""The copies by which one kind of core writes into the other's memory."""

from typing import Any

from ascendtile import ir
from ascendtile.hardware import FRACTAL_ROWS, Pipe
from ascendtile.ops.record import In, Out
from ascendtile.passes.emitter import Emitter

from ..basic.cube.copies import fixpipe_options, fixpipe_params
from ..basic.cube.fractals import Matrix, matrix_of
from ..basic.instructions import constant, struct
from ..basic.vector.views import flat, matrix

_TO_UB = ir.Static("AscendC::FixpipeConfig", (constant("CO2Layout::ROW_MAJOR").name, "true"))
_HALF_THE_ROWS, _HALF_THE_COLUMNS = 1, 2


def send_to_vectors(b: Emitter, dst: Out, first: In, second: In, enable_relu: bool) -> None:
    """One Fixpipe serves both vector cores, if they take two halves of a tile as it is."""
    options = fixpipe_options(first.dtype, dst.dtype, bool(enable_relu))
    rows, cols = dst.extents[-2:]
    one, other = (matrix_of(b, it).part(0, rows, 0, cols) for it in (first, second))

    def issue(tile: Matrix, **target: Any) -> None:
        sizes = {"nSize": tile.cols, "mSize": tile.rows, "srcStride": tile.height, "dstStride": cols}
        params = fixpipe_params(b, "ROW_MAJOR", **sizes, **options, **target)
        template = (dst.dtype.cpp, first.dtype.cpp, _TO_UB)
        b.instr(Pipe.FIX, "Fixpipe", flat(dst).ref(ir.Mode.WRITE), tile.ref(), params, template=template)

    if (
        not options
        and ir.same(other.offset - one.offset, rows * FRACTAL_ROWS)
        and ir.same(one.col, other.col)
    ):
        issue(one.part(0, 2 * rows, 0, cols), dualDstCtl=_HALF_THE_ROWS)
    elif (
        not options
        and ir.same(other.offset - one.offset, cols * one.height)
        and ir.same(one.base, other.base)
    ):
        issue(one.part(0, rows, 0, 2 * cols), dualDstCtl=_HALF_THE_COLUMNS)
    else:
        with b.unordered(Pipe.FIX):
            issue(one, subBlockId=False)
            issue(other, subBlockId=True)


def send_to_cube(b: Emitter, dst: Out, src: In) -> None:
    """The path keeps the order of blocks, so each call moves one column of fractals, or else one row."""
    target, width = matrix_of(b, dst), dst.buffer.fractal_cols
    source, columns = matrix(src), target.cols // width
    by_rows = target.rows < columns
    if by_rows:
        bursts = {"blockCount": columns, "blockLen": 1, "srcStride": 0, "dstStride": target.height - 1}
    else:
        gap = source.block_pitch - 1 if target.rows > 1 else 0
        bursts = {"blockCount": target.rows, "blockLen": 1, "srcStride": gap, "dstStride": 0}
    with b.unordered(Pipe.MTE3), b.loop(min(target.rows, columns), "part") as at:
        window = (at, 1, 0, target.cols) if by_rows else (0, target.rows, at * width, width)
        refs = target.part(*window).ref(ir.Mode.WRITE), source.part(*window).ref()
        b.instr(Pipe.MTE3, "DataCopy", *refs, struct("DataCopyParams", **bursts))
