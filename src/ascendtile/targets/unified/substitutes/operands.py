"""An instruction's arguments, read back as the views and numbers that they were made from."""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, DType

from ...basic.vector.views import RowValues, View


def params_of(instr: ir.Instr) -> dict[str, Any]:
    """The fields of all its parameter structs."""
    structs = (it for it in instr.args if isinstance(it, ir.Struct))
    return {name: ir.plain(value) for it in structs for name, value in zip(it.names, it.values, strict=True)}


def row_at(ref: ir.Ref, count: ir.Int) -> View:
    return View(ref.buffer, ref.offset, 1, count, count)


def tiles_of(instr: ir.Instr) -> list[Any]:
    """The operands of an elementwise instruction, which has a count, or else a mask, repeats and strides."""
    refs = [it for it in instr.args if isinstance(it, ir.Ref)]
    if not isinstance(params := instr.args[-1], ir.Struct):
        return [row_at(ref, params) for ref in refs]
    *_, mask, repeats, _ = instr.args
    tiles: list[Any] = []
    for ref, block_stride, repeat_stride in zip(
        refs, params.values, params.values[len(refs) :], strict=False
    ):
        per_block = ref.buffer.dtype.count_in(BLOCK_BYTES)
        view = View(ref.buffer, ref.offset, repeats, mask, ir.simplify(repeat_stride * per_block))
        tiles.append(view if block_stride else RowValues(view.part(cols=per_block)))
    return tiles


def retyped(ref: ir.Ref, dtype: DType) -> ir.Ref:
    """The same bytes, in any memory, as elements that are no wider."""
    buffer, parts = ref.buffer, ref.buffer.dtype.bits // dtype.bits
    shape = (ir.simplify(ir.product(buffer.stored_shape) * parts),)
    view = replace(buffer, shape=shape, dtype=dtype, base=buffer.root, address=None, padding=0, pitches=None)
    return replace(
        ref, buffer=view, offset=ir.simplify(ref.offset * parts), size=ir.simplify(ref.size * parts)
    )


def advanced(ref: ir.Ref, by: ir.Int, size: ir.Int) -> ir.Ref:
    return replace(ref, offset=ir.simplify(ref.offset + by), size=ir.simplify(size))


def most(value: ir.Int, limit: int) -> int:
    return int(max(min(ir.bounds(value)[1], limit), 1))
