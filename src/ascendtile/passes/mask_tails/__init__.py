"""Keeps the zeros that pad a tail out of maxima, minima and sorts.

    copy(X[0, k * 64], x)             copy(X[0, k * 64], x); end = min(100 - k * 64, 64)
    reduce_max(x, best)          ->   if end < 64: fill(x[:, end:], -inf)
                                      reduce_max(x, best)
                                      if end < 64: put back x[:, end:]

An element is padding for as long as it comes only from padding and constants. A load that is given a
`pad_value`, and a tile that the user masks, are left as they are.
"""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.analysis.liveness import Written, live_in

from ..context import Context
from .ends import Ends
from .masks import Masks, minds_padding
from .origins import Origins
from .scalars import ScalarMask, is_choice


def mask_tails(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not any(map(_may_choose, ir.statements(kernel.body))):
        return kernel
    b = ir.Builder(kernel.span)
    ends = Ends(b, Origins(kernel, context.arch), kernel.body)
    masks = Masks(ends, kernel.body, context.options.auto_sync)
    b.add(*_Follower(ends, masks).block(kernel.body))
    return kernel.with_body(without_dead_code(b.finish())) if masks.are_needed else kernel


def _may_choose(stmt: ir.Stmt) -> bool:
    if isinstance(stmt, ir.Call):
        return minds_padding(stmt)
    return any(map(is_choice, ir.walk(stmt, skip_blocks=True)))


class _Follower:
    """Keeps the ends up to date through a body, and masks each statement by them."""

    def __init__(self, ends: Ends, masks: Masks) -> None:
        self.b, self.ends, self.masks = ends.b, ends, masks
        self.loop: ir.For | None = None

    def block(self, block: ir.Block) -> ir.Block:
        with self.b.collect() as body:
            for stmt in block:
                self.b.span = stmt.span
                if ir.blocks_of(stmt):
                    self._compound(stmt)
                else:
                    self._simple(stmt)
        return tuple(body)

    def _compound(self, stmt: ir.Stmt) -> None:
        written = set(ir.written_buffers(stmt))
        outer, is_loop = self.loop, isinstance(stmt, ir.For | ir.Forever)
        if isinstance(stmt, ir.For):
            self._start_afresh(stmt, written)
            self._enter(stmt)
        elif isinstance(stmt, ir.If):
            stmt = replace(stmt, condition=self._masked(stmt.condition, stmt))
        self.ends.forget(written if is_loop else ())
        known, zeros = self.ends.known, self.masks.zeros - (written if is_loop else set())

        def inner(block: ir.Block) -> ir.Block:
            self.ends.known, self.masks.zeros = dict(known), set(zeros)
            return self.block(block)

        self.b.add(ir.map_blocks(stmt, inner))
        self._enter(outer)
        self.ends.known, self.masks.zeros = known, zeros - written
        self.ends.forget(written)

    def _enter(self, loop: ir.For | None) -> None:
        self.loop, self.masks.counter = loop, loop.var if loop else None

    def _masked(self, root: Any, stmt: ir.Stmt) -> Any:
        masked = ScalarMask(self.ends, stmt, self.loop)(root)
        self.masks.are_needed |= masked is not root
        return masked

    def _start_afresh(self, loop: ir.For, written: set[ir.Buffer]) -> None:
        """A loop that replaces a buffer piece by piece leaves none of its old values."""
        if tracked := [buffer for buffer in self.ends.vars if buffer in written]:
            filled = Written()
            kept = live_in((loop,), filled)
            for buffer in (b for b in tracked if b not in kept and filled.get(b) == (b.whole(),)):
                for axis in self.ends.vars[buffer]:
                    self.ends.assign(buffer.whole(), axis, 0)

    def _simple(self, stmt: ir.Stmt) -> None:
        updates = [update for flow in self.ends.origins.flows[stmt] for update in self.ends.after(flow)]
        self.masks.add(stmt, stmt if isinstance(stmt, ir.Call) else self._masked(stmt, stmt))
        for update in updates:
            self.ends.assign(*update)
