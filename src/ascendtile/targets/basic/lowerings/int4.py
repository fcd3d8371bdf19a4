"""int4 outside the cube. The chip moves it only as bytes, and converts it only to and from float16."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import F16, I4, I8
from ascendtile.ops.shapes import is_contiguous, start_of
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from ..vector.converting import ROUNDINGS


def as_bytes(b: Emitter, region: ir.Region) -> ir.Region:
    """A tile of int4 as a tile of int8, with half as many columns."""
    buffer, col, cols = region.buffer, region.starts[-1], region.extents[-1]
    message = f"int4 is packed in pairs, so a tile of {region.name} must start and end on an even column"
    b.require(ir.both(ir.equal(col % 2, 0), ir.equal(cols % 2, 0)), Kind.MISALIGNED, message)
    # The stored shape keeps the padding that int4 has in L1.
    *outer, length = buffer.stored_shape
    view = replace(
        buffer, shape=(*outer, ir.simplify(length // 2)), dtype=I8, base=buffer.root, address=None, spare=0
    )
    rank = len(view.shape)
    starts = (0, *region.starts[:-1], ir.simplify(col // 2))[-rank:]
    return ir.Region(view, starts, (1, *region.extents[:-1], ir.simplify(cols // 2))[-rank:])


def cast_int4(b: Emitter, dst: ir.Region, src: ir.Region, mode: str, count: ir.Int) -> None:
    if {src.dtype, dst.dtype} != {I4, F16}:
        cause = f"the chip converts int4 only to and from float16, not {src.dtype} to {dst.dtype}"
        raise Error(Kind.TYPE, cause, remedy="convert by way of a tile of float16")
    if src.buffer.root is dst.buffer.root:
        raise Error(
            Kind.UNSUPPORTED,
            "int4 cannot be converted in place",
            remedy="give the result a buffer of its own",
        )
    b.require(ir.equal(count % 2, 0), Kind.SHAPE, "int4 is packed in pairs, so the count must be even")
    rounding = mode if dst.dtype is I4 and mode in ROUNDINGS else "CAST_NONE"
    target, source = _run(b, dst, count, ir.Mode.WRITE), _run(b, src, count, ir.Mode.READ)
    b.instr(Pipe.V, "Cast", target, source, constant(f"RoundMode::{rounding}"), count)


def _run(b: Emitter, tile: ir.Region, count: ir.Int, mode: ir.Mode) -> ir.Ref:
    if not is_contiguous(tile):
        cause = f"a cast of int4 takes whole rows or a part of one, not {ir.show(tile)}"
        raise Error(Kind.UNSUPPORTED, cause, remedy="loop over its rows")
    start, block = start_of(tile), tile.dtype.count_in(BLOCK_BYTES)
    message = f"in a cast of int4, the tile of {tile.name} must start at a multiple of {block} elements"
    b.require(ir.equal(start % block, 0), Kind.MISALIGNED, message)
    b.require(count <= tile.size, Kind.SHAPE, f"the count is greater than the tile of {tile.name}")
    return ir.Ref(tile.buffer, start, count, mode)
