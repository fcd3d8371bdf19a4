"""Checks each index that may be out of range, so that none lands in another row or goes unnoticed.

    copy(x, A[Id[0], 0, :])   ->   index = Id[0]
                                   assert 0 <= index < 40
                                   copy(x, A[index, 0 if 0 <= index < 40 else 1, :])    clipped away if not

Only a tile at a tensor's edge is clipped without a word: one that counters take past the last row or column,
or one element in an innermost loop, where a load gives 0 and a store is dropped.
"""

from dataclasses import replace
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.analysis.facts import Facts
from ascendtile.analysis.uniformity import Taint
from ascendtile.diagnostics import Kind, allowed_at
from ascendtile.hardware import Memory
from ascendtile.ops import copies, is_call, op_of
from ascendtile.ops.shapes import row_axis

from .context import Context
from .guarded import GuardedRewriter


def check_indices(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    return kernel.with_body(_Checker(kernel, context.options.guard_scalars).block(kernel.body))


def outside_message(what: str, buffer: ir.Buffer, axis: int) -> str:
    """The emulator reports an assertion with this prefix as a finding, and the kernel runs on."""
    return f"{Kind.OUT_OF_BOUNDS}: {what} is outside axis {axis} of {buffer.name}, of length {{}}"


def _all(conditions: list[ir.Cond]) -> Any:
    return reduce(ir.both, conditions, True)


def _is_padded(call: ir.Call) -> bool:
    return is_call(call, copies.copy) and call["pad_value"] is not None


class DataIndices:
    """Tells the indices that come from data from those that counters give."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self._scalars = set(kernel.params)
        self._loads = Taint(kernel.body, lambda node: isinstance(node, ir.Load), by_control=False)

    def __call__(self, index: ir.Int) -> bool:
        """Whether it depends on a load, or on a scalar argument that is not just a counter's factor."""
        if not isinstance(index, ir.Expr):
            return False
        terms = ir.linear(index).terms
        return self._loads.reaches(index) or any(ir.variables(atom) <= self._scalars for atom, _ in terms)


class _Checker(GuardedRewriter):
    """As a rewriter, it guards a statement's accesses, and writes their checks before it."""

    def __init__(self, kernel: ir.Kernel, guards_scalars: bool) -> None:
        super().__init__()
        self.b, self.guards_scalars = ir.Builder(), guards_scalars
        self.facts = Facts().given(kernel.cid < kernel.blocks)
        self.workspaces, self._is_data = set(kernel.workspaces), DataIndices(kernel)
        self.bindings = {let.var: let.value for let in ir.find(kernel.body, ir.Let) if not let.var.mutable}
        self.is_innermost = False

    def block(self, block: ir.Block) -> ir.Block:
        with self.b.collect() as body:
            for stmt in block:
                self.b.span = stmt.span
                self._statement(stmt)
        return tuple(body)

    def _statement(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, ir.Store):
            value = self(stmt.value)
            indices, guard = self._element(stmt.buffer, self(stmt.indices))
            with self.b.when(guard):
                self.b.add(replace(stmt, indices=indices, value=value))
        elif isinstance(stmt, ir.Let):
            self.b.add(replace(stmt, value=self(stmt.value)))
            self.facts = self.facts.after(stmt)
        elif ir.blocks_of(stmt):
            self._compound(stmt)
        elif isinstance(stmt, ir.Call):
            self.b.add(self._call(self(stmt)))
        else:
            self.b.add(self(stmt))

    def _compound(self, stmt: ir.Stmt) -> None:
        outer = self.facts, self.is_innermost
        facts = iter([known for _, known in self.facts.inside(stmt)])
        if isinstance(stmt, ir.If):
            stmt = replace(stmt, condition=self(stmt.condition))
        elif isinstance(stmt, ir.For):
            self.is_innermost = not (stmt.independent or any(ir.find(stmt.body, ir.For)))

        def inner(block: ir.Block) -> ir.Block:
            self.facts = next(facts)
            return self.block(block)

        self.b.add(ir.map_blocks(stmt, inner))
        self.facts, self.is_innermost = outer

    def leave(self, node: ir.Node) -> Any:
        if not isinstance(node, ir.Load):
            return node
        indices, guard = self._element(node.buffer, node.indices)
        return ir.select(guard, replace(node, indices=indices), ir.const(0, node.dtype))

    def _element(self, buffer: ir.Buffer, indices: tuple[ir.Int, ...]) -> tuple[tuple[ir.Int, ...], Any]:
        """The indices, each read once, and the condition on which the access is to be made."""
        is_guarded = buffer.memory is Memory.GM and self.guards_scalars
        settled, guards = list(indices), []
        for axis, index in enumerate(indices):
            is_data = self._is_data(index)
            if buffer.scratch or not (is_data or axis or buffer.memory is Memory.GM):
                continue  # The emulator checks that an access stays in its buffer.
            settled[axis] = at = self._settled(index)
            inside = self._unproved(at >= 0, at < buffer.shape[axis])
            is_edge = is_guarded and self.is_innermost and not is_data
            if not is_edge:
                self._report(inside, buffer, axis, at)
            if is_edge or (is_guarded and is_data):
                guards.append(inside)
        return tuple(settled), _all(guards)

    def _call(self, call: ir.Call) -> ir.Call:
        is_transfer = op_of(call).is_transfer
        changed = {}
        for name, region in zip(call.op.param_names, call.args, strict=True):
            if isinstance(region, ir.Broadcast):
                self._local_tile(region.region, False)
            elif isinstance(region, ir.Region) and region.memory is not Memory.GM:
                # A load into L0 takes only its origin from the source.
                self._local_tile(region, is_transfer and name == "src" and region.memory is Memory.L1)
            elif isinstance(region, ir.Region) and is_transfer:
                changed[name] = self._global_tile(region, _is_padded(call))
        return call.with_args(**changed)

    def _local_tile(self, region: ir.Region, only_origin: bool) -> None:
        buffer = region.buffer
        for axis, (start, extent) in enumerate(zip(region.starts, region.extents, strict=True)):
            if not buffer.scratch and (axis or buffer.is_fractal or self._is_data(start)):
                count = 1 if only_origin else extent
                inside = self._unproved(start >= 0, start + count <= buffer.shape[axis])
                self._report(ir.either(inside, self._is_empty(region)), buffer, axis, start, count)

    def _global_tile(self, region: ir.Region, is_padded: bool) -> ir.Region:
        """The region, moved past its tensor's edge whenever an index from data is out of range."""
        edge, guards = row_axis(region) or 0, []
        for axis, start in enumerate(region.starts):
            region = region.with_axis(axis, self._settled(start), region.extents[axis])
            is_clipped = axis in (edge, len(region.starts) - 1) or region.extents[axis] != 1
            if self._is_data(start) or self._is_data(region.extents[axis]):
                guards.append(self._picked_axis(region, axis, start, is_clipped))
            elif region.buffer not in self.workspaces:
                self._counted_axis(region, axis, is_clipped, is_padded)
        start = ir.select(_all(guards), region.starts[edge], region.buffer.shape[edge])
        return region.with_axis(edge, self._settled(ir.plain(start)), region.extents[edge])

    def _counted_axis(self, region: ir.Region, axis: int, is_clipped: bool, is_padded: bool) -> None:
        start, size = region.starts[axis], region.buffer.shape[axis]
        # An index that is never in range is at no edge, unless the load asks for padding.
        is_edge = is_clipped and (is_padded or not (region.extents[axis] == 1 and ir.proves(start >= size)))
        inside = self._unproved(start >= 0, is_edge or start < size)
        self._report(
            ir.either(inside, self._is_empty(region)), region.buffer, axis, start, region.extents[axis]
        )

    def _picked_axis(self, region: ir.Region, axis: int, written: ir.Int, is_clipped: bool) -> Any:
        """Checks an axis whose index comes from data. Gives the guard that it needs, besides clipping."""
        start, extent, size = region.starts[axis], region.extents[axis], region.buffer.shape[axis]
        first = start - self._counted_part(written) if is_clipped and extent != 1 else start
        fits = start + extent <= size if self._is_data(extent) else first < size
        inside = ir.either(self._unproved(start >= 0, fits), self._is_empty(region))
        self._report(inside, region.buffer, axis, start, extent)
        return self._unproved(start >= 0, is_clipped or start < size)

    def _counted_part(self, index: ir.Int) -> Any:
        """The part of an index that counters add to data. This part may take a later tile past the edge."""
        form = ir.linear(index)
        total = max(form.constant, 0)
        for atom, factor in (term for term in form.terms if term[1] > 0):
            if not self._is_data(atom):
                total = total + (atom * factor if ir.is_pure(atom) else 0)
            elif isinstance(atom, ir.Var) and atom in self.bindings:
                total = total + self._counted_part(self.bindings[atom]) * factor
        return total

    def _is_empty(self, region: ir.Region) -> Any:
        return reduce(ir.either, (ir.simplify(extent <= 0) for extent in region.extents), False)

    def _settled(self, index: ir.Int) -> Any:
        if not ir.reads_memory(index) and not isinstance(index, ir.Select):
            return index
        return self.b.let("index", ir.select(self.guard, index, 0))

    def _unproved(self, *conditions: ir.Cond) -> Any:
        facts = self.facts.given(self.guard)
        return _all([ir.simplify(condition) for condition in conditions if not facts.prove(condition)])

    def _report(
        self, inside: ir.Cond, buffer: ir.Buffer, axis: int, start: ir.Int, count: ir.Int = 1
    ) -> None:
        holds = ir.simplify(ir.either(ir.negation(self.guard), inside))
        if holds is True or (self.b.span and Kind.OUT_OF_BOUNDS in allowed_at(self.b.span)):
            return
        what, values = ("index {}", (start,)) if count == 1 else ("the slice {}:{}", (start, start + count))
        message = outside_message(what, buffer, axis)
        self.b.add(ir.Assert(ir.as_expr(holds), message, (*values, buffer.shape[axis])))
