"""The range of a `T.Parallel`, and the tiles that its accesses sweep."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Span
from ascendtile.hardware import BLOCK_BYTES, DType, Memory

MAX_TEMPORARY_ELEMENTS = 48 * 1024


def _sure_loads(value: ir.Int) -> Iterator[ir.Load]:
    """The loads that no condition guards. A guarded load may cover only a part of the range."""
    match value:
        case ir.Load():
            yield value
            for index in value.indices:
                yield from _sure_loads(index)
        case ir.Select(first) | ir.Binary("and" | "or", first) | ir.Unary(_, first) | ir.Cast(first):
            yield from _sure_loads(first)
        case ir.Binary(_, left, right):
            yield from (*_sure_loads(left), *_sure_loads(right))


@dataclass(frozen=True, slots=True)
class Domain:
    vars: tuple[ir.Var, ...]
    extents: tuple[ir.Int, ...]
    limits: tuple[int, ...] = ()
    """The most that each extent can be, where a buffer's shape shows it."""
    padded: bool = False
    """Whether each row of a temporary starts on a block, as a broadcast needs."""

    def used_by(self, value: Any) -> tuple[ir.Var, ...]:
        used = ir.variables(value)
        return tuple(var for var in self.vars if var in used)

    def along(self, var: ir.Var) -> "Domain":
        axis = self.vars.index(var)
        return Domain((var,), (self.extents[axis],), self.limits[axis : axis + 1])

    def bounded_by(self, *values: ir.Expr) -> "Domain":
        """The same range, with limits from the on-chip buffers that the counters index."""
        limits = [ir.bounds(extent)[1] for extent in self.extents]
        loads = (load for value in values for load in _sure_loads(value))
        for load in (load for load in loads if load.buffer.memory is not Memory.GM):
            for index, size in zip(load.indices, load.buffer.shape, strict=True):
                for var, factor in ir.linear(index, deep=False).terms:
                    if var in self.vars and factor > 0 and isinstance(size, int):
                        axis = self.vars.index(var)
                        limits[axis] = min(limits[axis], size)
        return replace(self, limits=tuple(int(min(max(limit, 1), 2**31)) for limit in limits))

    @property
    def fits(self) -> bool:
        """Whether a temporary of this range could fit in UB."""
        return bool(ir.product(self.limits) <= MAX_TEMPORARY_ELEMENTS * 2)

    def temporary(self, dtype: DType, span: Span | None) -> ir.Region:
        *rows, cols = self.limits or self.bounded_by().limits
        if self.padded and rows:
            cols = ir.round_up(cols, BLOCK_BYTES // min(dtype.bytes, 2))
        buffer = ir.Buffer("temporary", (*rows, cols), dtype, Memory.UB, span, scratch=True)
        return ir.Region(buffer, (0,) * len(self.vars), self.extents)

    @contextmanager
    def scalar_loops(self, b: ir.Builder) -> Iterator[dict[ir.Var, Any]]:
        with ExitStack() as loops:
            axes = zip(self.vars, self.extents, strict=True)
            yield {var: loops.enter_context(b.loop(extent, var.name)) for var, extent in axes}

    def swept(self, buffer: ir.Buffer, indices: tuple[ir.Int, ...]) -> ir.Region | None:
        """The tile that an access covers in row-major order, if it has one."""
        if any(load.buffer.root is buffer.root for load in ir.find(indices, ir.Load)):
            return None
        starts = tuple(ir.simplify(ir.substitute(index, dict.fromkeys(self.vars, 0))) for index in indices)
        steps = [self._steps(index) for index in indices]
        if None in steps:
            return None
        moving = [(axis, step) for axis, step in enumerate(steps) if step]
        region = ir.Region(buffer, starts, (1,) * len(starts))
        if [step for _, step in moving] == [{var: 1} for var in self.vars]:
            for (axis, _), extent in zip(moving, self.extents, strict=True):
                region = region.with_axis(axis, starts[axis], extent)
            return region
        if len(self.vars) == 2 and moving == [(len(starts) - 1, self._dense_steps())]:
            return region.with_axis(-1, starts[-1], ir.simplify(ir.product(self.extents)))
        return None

    def _dense_steps(self) -> dict[ir.Var, Any]:
        return {self.vars[0]: self.extents[1], self.vars[1]: 1}

    def _steps(self, index: ir.Int) -> dict[ir.Var, int] | None:
        """What each counter adds to an index; None if that is not a constant."""
        terms = [term for term in ir.linear(index, deep=False).terms if self.used_by(term[0])]
        steps = {atom: factor for atom, factor in terms if isinstance(atom, ir.Var)}
        return steps if len(steps) == len(terms) else None
