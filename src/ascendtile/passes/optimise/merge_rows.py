"""Merges a loop that works row by row into ops on whole tiles.

for r in range(32):
    tile.sub(x[r, :], x[r, :], peak[r])   ->   tile.sub(x, x, per_row(peak))
"""

from dataclasses import replace
from itertools import groupby
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Memory
from ascendtile.ops import Role, copies, op_of
from ascendtile.ops.record import Rows

from ..check_indices import DataIndices
from ..context import Context
from ..options import PassConfigKey
from ..printing import print_only


class _NotRowwise(Exception):
    pass


def merge_rows(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    is_data = DataIndices(kernel)

    def merge(loop: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not (isinstance(loop, ir.For) and isinstance(loop.extent, int) and loop.extent > 1):
            return loop
        try:
            merged = _Merger(loop, is_data).statements()
        except _NotRowwise:
            if PassConfigKey.MERGE_ROWS in context.options.demanded and _works_row_by_row(loop):
                cause = (
                    "these rows depend on each other, are not aligned, or have an op that cannot be merged"
                )
                context.hold_back(PassConfigKey.MERGE_ROWS, loop.span, cause, "write the ops on whole tiles")
            return loop
        context.applied.add(PassConfigKey.MERGE_ROWS)
        context.remark("merge_rows", loop.span, f"these {loop.extent} rows are done together")
        return merged

    wanted = context.wants(PassConfigKey.MERGE_ROWS)
    return kernel.with_body(ir.map_statements(kernel.body, merge)) if wanted else kernel


def _works_row_by_row(loop: ir.For) -> bool:
    """Whether an op writes the row of a tile in UB that the loop's counter names."""
    calls = (stmt for stmt in loop.body if isinstance(stmt, ir.Call))
    written = (region for call in calls for region, mode in call.regions() if mode is not ir.Mode.READ)
    rows = (it for it in written if it.memory is Memory.UB and it.extents[:-1] == (1,))
    return any(ir.same(row.starts[0], loop.var) for row in rows)


def _require(condition: object) -> None:
    if not condition:
        raise _NotRowwise


class _Merger:
    def __init__(self, loop: ir.For, is_data: DataIndices) -> None:
        self.var, self.count, self.is_data = loop.var, loop.extent, is_data
        lets = (stmt for stmt in loop.body if isinstance(stmt, ir.Let) and stmt.var.definition is not None)
        names: dict[ir.Var, Any] = {stmt.var: stmt.var.definition for stmt in lets}
        body = [stmt for stmt in loop.body if not (isinstance(stmt, ir.Let) and stmt.var in names)]
        printing = print_only(loop.body)
        _require(all(isinstance(stmt, ir.Call) or stmt in printing for stmt in body))
        self.steps: list[ir.Stmt] = []
        """The calls, and between them a loop for each run of statements that only print."""
        for prints, run in groupby(body, printing.__contains__):
            stmts = ir.substitute(tuple(run), names)
            self.steps += [replace(loop, body=stmts)] if prints else stmts
        self.calls = [step for step in self.steps if isinstance(step, ir.Call)]
        declared = ir.declared_in(loop.body)
        _require(self.calls or not printing)
        _require(all(ir.variables(step) & declared <= ir.declared_in((step,)) for step in self.steps))

    def statements(self) -> ir.Block:
        found = list(ir.accesses(tuple(self.calls)))
        for written in (region for region, mode in found if mode is not ir.Mode.READ):
            # Each iteration must keep to its own row of whatever is written, or their order would matter.
            axis = self._axis(written)
            _require(axis is not None)
            for other in (region for region, _ in found if region.buffer.root is written.buffer.root):
                _require(other.buffer is written.buffer and self._axis(other) == axis)
                _require(ir.same(other.starts[axis], written.starts[axis]))  # type: ignore[index]
        return tuple(map(self._merged, self.steps))

    def _merged(self, step: ir.Stmt) -> ir.Stmt:
        if not isinstance(step, ir.Call):
            return step
        return self._copy(step) if step.op is copies.copy else self._elementwise(step)

    def _moves(self, value: Any) -> bool:
        return self.var in ir.variables(ir.expand(value))

    def _axis(self, region: ir.Region) -> int | None:
        """The axis along which a region steps by one in each iteration; None if it stays."""
        _require(ir.is_pure(region) and not any(map(self._moves, region.extents)))
        moving = [axis for axis, start in enumerate(region.starts) if self._moves(start)]
        _require(len(moving) <= 1)
        for axis in moving:
            _require(
                region.extents[axis] == 1
                and ir.same(region.starts[axis], self._first(region, axis) + self.var)
            )
        return next(iter(moving), None)

    def _first(self, region: ir.Region, axis: int) -> Any:
        return ir.evaluate(region.starts[axis], {self.var: 0})

    def _rows(self, region: ir.Region) -> ir.Region:
        """All the rows that a one-row region visits."""
        axis = self._axis(region)
        _require(axis is not None and axis < len(region.starts) - 1 and self._is_row(region))
        assert axis is not None
        return region.with_axis(axis, self._first(region, axis), self.count)

    def _is_row(self, region: ir.Region) -> bool:
        *outer, cols = region.extents
        is_aligned = region.memory is Memory.GM or all(
            ir.is_multiple(n, region.dtype.count_in(BLOCK_BYTES))
            for n in (region.starts[-1], region.buffer.shape[-1])
        )
        return (
            all(extent == 1 for extent in outer) and cols != 1 and is_aligned and not region.buffer.is_fractal
        )

    def _copy(self, call: ir.Call) -> ir.Call:
        src, dst = call["src"], call["dst"]
        _require(ir.same(src.extents[-1], dst.extents[-1]) and ir.is_pure(call["pad_value"]))
        _require(not ir.variables(call["pad_value"]))
        # A copy is clipped along its rows, and those must stay the same axis.
        for region in (region for region in (src, dst) if region.memory is Memory.GM):
            above = len(region.starts) - 2
            row, rows = region.starts[above], region.buffer.shape[above]
            # A tile would be clipped silently, where a single row that is out of range is reported.
            may_clip = self._axis(region) == above and not (self.is_data(row) or ir.proves(row >= rows))
            _require(may_clip or ir.proves(row < rows))
        return call.with_args(src=self._rows(src), dst=self._rows(dst))

    def _elementwise(self, call: ir.Call) -> ir.Call:
        op = op_of(call)
        _require(op.rows is Rows.INDEPENDENT and isinstance(call.args[0], ir.Region))
        changed = {}
        for name, value in zip(op.param_names, call.args, strict=True):
            may_broadcast = op.broadcasts and op.roles[name] is Role.IN_OR_SCALAR
            _require(not isinstance(value, ir.Broadcast))
            if isinstance(value, ir.Region):
                _require(value.extents[-1] == call.args[0].extents[-1] and self._is_row(value))
                stays = may_broadcast and self._axis(value) is None
                # A tail's padding loses to a tile's value, but not to a broadcast one.
                _require(not (stays and op.chooses))
                changed[name] = ir.Broadcast(value, per_row=False) if stays else self._rows(value)
            elif isinstance(value, ir.Expr) and self._moves(value):
                _require(may_broadcast and isinstance(value, ir.Load) and value.dtype is call.args[0].dtype)
                changed[name] = ir.Broadcast(self._values(value), per_row=True)
        return call.with_args(**changed)

    def _values(self, element: Any) -> ir.Region:
        region = ir.Region(element.buffer, element.indices, (1,) * len(element.indices))
        axis = self._axis(region)
        _require(axis is not None and region.memory is Memory.UB and region.buffer.strides[axis] == 1)
        assert axis is not None
        return region.with_axis(axis, self._first(region, axis), self.count)
