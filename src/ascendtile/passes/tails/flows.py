"""Along which axes an op's result is padding wherever all its operands are."""

from collections.abc import Iterator
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops import op_of
from ascendtile.ops.lowering.views import long_axes

REDUCTIONS = ("reduce", "reduce_sum", "reduce_max", "reduce_min")


class Operand(NamedTuple):
    region: ir.Region
    axes: dict[int, int]
    """For each axis of the result that it follows, its own. Along the others it is the same throughout."""


class Flow(NamedTuple):
    dst: ir.Region
    operands: tuple[Operand, ...] | None
    """None if every element of the result counts, whatever it comes from."""


def flows_of(stmt: ir.Stmt) -> Iterator[Flow]:
    """One for each on-chip tile that the statement writes."""
    written = [
        r for r, mode in ir.own_accesses(stmt) if mode is not ir.Mode.READ and r.memory is not Memory.GM
    ]
    for region in written:
        operands = _operands(stmt, region) if isinstance(stmt, ir.Call) and region is written[0] else None
        yield Flow(region, None if operands is None or None in operands else tuple(filter(None, operands)))


def _operands(call: ir.Call, dst: ir.Region) -> list[Operand | None] | None:
    name, axes = call.op.name, long_axes(dst)
    updates = any(region is dst and mode is ir.Mode.UPDATE for region, mode in call.regions())
    own = [_paired(dst, axes)] * updates
    if name == "copy":
        follows = call["pad_value"] is None and not ir.proves(call["src"].size > dst.size)
        return [_paired(call["src"], axes[::-1] if call["transpose"] else axes)] if follows else None
    if name in REDUCTIONS:
        return [*own, _reduced(call, axes)]
    if name in ("gemm_v0", "mma"):
        return [*own, *_factors(call, len(dst.starts))]
    if name == "tile.transpose":
        return [_paired(call["src"], axes[::-1])]
    if name == "tile.broadcast" and call["axis"] is not None:
        return [_spread(ir.Spread(call["src"], call["axis"] == 1), dst)]
    if name.startswith("tile.row_expand"):
        return [_paired(call["src0"], axes)]
    if name == "tile.broadcast" or _is_elementwise(call):
        tiles = [tile for tile in call.args[1:] if isinstance(tile, ir.Region | ir.Spread)]
        return [*own, *(_spread(t, dst) if isinstance(t, ir.Spread) else _alike(t, dst) for t in tiles)]
    return None


def _is_elementwise(call: ir.Call) -> bool:
    op = op_of(call)
    return bool(op.row_operands(call)) and (
        op.reference is not None or op.name in ("tile.cast", "tile.spread")
    )


def _paired(region: ir.Region, axes: list[int]) -> Operand | None:
    own = long_axes(region)
    return Operand(region, dict(zip(axes, own, strict=True))) if len(own) == len(axes) else None


def _alike(region: ir.Region, dst: ir.Region) -> Operand | None:
    operand = _paired(region, long_axes(dst))
    pairs = operand.axes.items() if operand else ()
    return operand if all(ir.same(dst.extents[a], region.extents[b]) for a, b in pairs) else None


def _spread(spread: ir.Spread, dst: ir.Region) -> Operand | None:
    if spread.region.size == 1:
        return Operand(spread.region, {})
    axes = long_axes(dst)
    return _paired(spread.region, axes[:-1] if spread.per_row else axes[-1:])


def reduced_axis(call: ir.Call) -> int:
    rank = len(call["buffer"].starts)
    return rank - 1 if call["dim"] == -1 else rank - 2


def _reduced(call: ir.Call, axes: list[int]) -> Operand | None:
    src = call["buffer"]
    return _paired(src.with_axis(reduced_axis(call), 0, 1), axes)


def _factors(call: ir.Call, rank: int) -> Iterator[Operand | None]:
    """The rows of a product follow those of A, and its columns those of B."""
    for name, axis in (("A", -2), ("B", -1)):
        is_flipped = call.op.name == "gemm_v0" and call[f"transpose_{name}"]
        own = len(call[name].starts) + (-3 - axis if is_flipped else axis)
        yield Operand(call[name], {rank + axis: own}) if min(own, rank + axis) >= 0 else None
