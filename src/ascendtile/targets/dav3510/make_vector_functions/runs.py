"""Groups the steps that can share one loop over their elements."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.ir.fields import BLOCK

from ...basic.vector.lanewise import Lanewise, view_behind
from ...basic.vector.overlap import clashes, may_overlap
from ...basic.vector.views import RowValues, Source, View

Scalars = Mapping[ir.Buffer, ir.Expr]
"""For each block of scratch that only ever holds copies of a scalar, that scalar."""

_MAX_LOOK_BACK = 16
"""A run is moved down past at most so many statements, so that the time stays linear."""


@dataclass(frozen=True, slots=True, eq=False)
class Run(ir.Stmt):
    """Steps of one shape. Where one writes what another touches, both have the same element in each lane."""

    body: ir.Block = field(metadata=BLOCK)

    @property
    def steps(self) -> list[Lanewise]:
        return [step for step in self.body if isinstance(step, Lanewise)]

    @property
    def rows(self) -> Any:
        return self.steps[0].dst.rows

    @property
    def cols(self) -> Any:
        return self.steps[0].dst.cols


def scalars_of(body: ir.Block) -> Scalars:
    leaves = [stmt for stmt in ir.statements(body) if not ir.blocks_of(stmt)]
    writes = Counter(buffer for stmt in leaves for buffer in ir.written_buffers(stmt))
    fills = (it for it in leaves if isinstance(it, Lanewise) and it.name == "Duplicate")
    return {
        block: fill.extra[0]
        for fill in fills
        if (block := fill.dst.buffer.root).scratch
        and writes[block] == 1
        and block.bytes == BLOCK_BYTES
        and fill.dst.size == fill.dst.per_block
    }


def coincide(a: View, b: View) -> bool:
    """Whether two views of one shape have the same bytes in each lane."""
    is_alike = a.buffer.root is b.buffer.root and a.dtype.bits == b.dtype.bits
    return is_alike and ir.same(a.offset, b.offset) and (a.rows == 1 or ir.same(a.pitch, b.pitch))


def grouped(block: ir.Block, scalars: Scalars) -> ir.Block:
    items: list[ir.Stmt | _Growing] = []
    for stmt in block:
        if not isinstance(stmt, Lanewise):
            items.append(ir.map_blocks(stmt, lambda inner: grouped(inner, scalars)))
        elif not _joins(items, stmt):
            items.append(_Growing(stmt, scalars))
    return tuple(it.finished() if isinstance(it, _Growing) else it for it in items)


def _joins(items: list["ir.Stmt | _Growing"], step: Lanewise) -> bool:
    """Adds the step to the latest run that takes it. The run moves down past the work between them."""
    between = _Effects()
    for at in reversed(range(max(len(items) - _MAX_LOOK_BACK, 0), len(items))):
        item = items[at]
        if not isinstance(item, _Growing):
            if not _is_vector_work(item):
                return False
            between.add(_Effects(item))
        elif not item.effects.meets(between) and item.takes(step):
            items.append(items.pop(at))
            return True
        else:
            between.add(item.effects)
    return False


def _is_vector_work(root: ir.Stmt) -> bool:
    def is_plain(stmt: ir.Stmt) -> bool:
        if isinstance(stmt, ir.Instr | ir.Bundle):
            return stmt.pipe is Pipe.V
        return isinstance(stmt, ir.For | ir.If | ir.Let | ir.Assert | Run)

    return all(map(is_plain, ir.statements(root))) and not ir.reads_memory(root)


class _Effects:
    """The buffers that some statements touch and write. All pinned ones count as one."""

    def __init__(self, *stmts: ir.Stmt) -> None:
        self.touched, self.written = (
            {it if it.address is None else None for it in buffers}
            for buffers in (ir.buffers_in(stmts), ir.written_buffers(stmts))
        )

    def add(self, other: "_Effects") -> None:
        self.touched |= other.touched
        self.written |= other.written

    def meets(self, other: "_Effects") -> bool:
        return not (self.written.isdisjoint(other.touched) and other.written.isdisjoint(self.touched))


class _Growing:
    def __init__(self, first: Lanewise, scalars: Scalars) -> None:
        self.scalars, self.steps, self.effects = scalars, list[Lanewise](), _Effects()
        self.read: dict[Source, None] = {}
        self.written: dict[View, None] = {}
        self._add(first)

    def finished(self) -> Run:
        return Run(tuple(self.steps), span=self.steps[0].span)

    def takes(self, step: Lanewise) -> bool:
        """Adds the step if it can. Work on one run of elements can take the rows of the other work."""
        shape = self.steps[0].dst
        if shaped := _reshaped(step, shape):
            return self._is_free(shaped) and self._add(shaped)
        steps = [_reshaped(it, step.dst) for it in self.steps] if shape.rows == 1 else [None]
        if not all(steps):
            return False
        first, *others = filter(None, steps)
        other = _Growing(first, self.scalars)
        if not (all(map(other._add, others)) and other.takes(step)):
            return False
        vars(self).update(vars(other))
        return True

    def _add(self, step: Lanewise) -> bool:
        self.steps.append(step)
        self.effects.add(_Effects(step))
        self.read.update(dict.fromkeys(self._in_memory(step)))
        self.written[step.dst] = None
        return True

    def _in_memory(self, step: Lanewise) -> Iterator[Source]:
        return (
            it for it in step.sources if isinstance(it, View) or it.blocks.buffer.root not in self.scalars
        )

    def _is_free(self, step: Lanewise) -> bool:
        """A value passes in a register, and the stores come last. So only a read may coincide by chance."""
        for used in (step.dst, *self._in_memory(step)):
            for view in self.written:
                if not (isinstance(used, View) and coincide(used, view)) and may_overlap(
                    view_behind(used), view
                ):
                    return False
        return not any(
            clashes(it, step.dst) if isinstance(it, View) else may_overlap(it.blocks, step.dst)
            for it in self.read
        )


def _reshaped(step: Lanewise, like: View) -> Lanewise | None:
    """The step with these rows and columns, if it has them, or is one run that can be cut into them."""
    if ir.same(step.dst.rows, like.rows) and ir.same(step.dst.cols, like.cols):
        return step
    views = [it for it in (step.dst, *step.sources) if isinstance(it, View)]
    is_aligned = all(ir.is_multiple(like.cols, view.per_block) for view in views)
    # Two negative sizes would give a positive one.
    is_alike = step.dst.rows == 1 and ir.same(step.dst.cols, like.size) and ir.proves(like.cols >= 0)
    if not (is_aligned and is_alike):
        return None
    sources = tuple(
        it.reshaped(like.rows, like.cols)
        if isinstance(it, View)
        else RowValues(it.blocks.repeated(like.rows, it.blocks.cols))
        for it in step.sources
    )
    return replace(step, dst=step.dst.reshaped(like.rows, like.cols), sources=sources)
