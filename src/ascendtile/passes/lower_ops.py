"""Tile IR to instruction IR: each op by the target's lowering, and each element by its flat offset."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.analysis.uniformity import is_vector_maths
from ascendtile.diagnostics import Error, Kind, located
from ascendtile.hardware import Memory, Pipe
from ascendtile.ops import op_of

from .context import Context
from .emitter import Emitter
from .guarded import GuardedRewriter
from .spare_room import SpareRoom


def lower_ops(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    scopes, flushed = [], _flushed_tensors(kernel)
    written = set(ir.written_buffers(kernel.body))
    for scope in kernel.body:
        assert isinstance(scope, ir.Scope)
        lowerer = _Lowerer(context, scope, flushed)
        lowerer.b.written, lowerer.b.symbols = written, kernel.symbols
        scopes.append(replace(scope, body=lowerer.block(scope.body)))
        context.warnings += lowerer.b.warnings
        context.short_stores += lowerer.b.short_stores
        context.can_shrink_scratch |= lowerer.b.can_shrink_scratch
        context.took_spare_room |= lowerer.b.took_spare_room
    return kernel.with_body(tuple(scopes))


class _Lowerer(GuardedRewriter):
    """As a rewriter, it lowers expressions, and writes the statements that must come before them."""

    def __init__(self, context: Context, scope: ir.Scope, flushed: set[ir.Buffer]) -> None:
        super().__init__()
        self.target, self.core, self.flushed = context.target, scope.core, flushed
        self.b = Emitter(context.options, context.target.instructions, context.target.substitutes)
        self.b.core, self.spare_room = scope.core, SpareRoom(scope, context.options)

    def block(self, block: ir.Block) -> ir.Block:
        with self.b.collect() as body:
            for stmt in block:
                assert stmt.span
                self.b.span = stmt.span
                with located(stmt.span):
                    self._statement(stmt)
        return tuple(body)

    def _statement(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, ir.Call):
            self._call(stmt)
        elif isinstance(stmt, ir.Store):
            offset = self.b.read_now(ir.simplify(stmt.buffer.offset(self(stmt.indices))))
            value = self(stmt.value)
            self._flush(stmt.buffer, offset)
            self.b.store(stmt.buffer, (offset,), value)
            self._flush(stmt.buffer, offset)
        elif isinstance(stmt, ir.Let) and not stmt.var.mutable:
            # The variable stays, with all that is known of it.
            self.b.add(replace(stmt, value=self(stmt.value)))
        elif isinstance(stmt, ir.If):
            condition = self.b.read_now(self(stmt.condition))
            self.b.add(ir.If(condition, self.block(stmt.body), self.block(stmt.otherwise)))
        elif isinstance(stmt, ir.For) and stmt.is_automatic and not self.b.auto_sync:
            self.b.auto_sync = True
            with self.b.bundle(None):
                self._statement(stmt)
            self.b.auto_sync = False
        elif isinstance(stmt, ir.For):
            was_repeated, self.b.is_repeated = self.b.is_repeated, True
            with self.b.new_scratch() as made:
                body = self.block(stmt.body)
            self.b.is_repeated = was_repeated
            self.b.add(replace(stmt, body=body, private=(*stmt.private, *made)))
        elif ir.blocks_of(stmt):
            self.b.add(ir.map_blocks(stmt, self.block))
        else:
            self.b.add(self(stmt))

    def _call(self, call: ir.Call) -> None:
        op, b = op_of(call), self.b
        if op not in self.target.lowerings:
            raise Error(Kind.UNSUPPORTED, f"{b.chip.arch.name} has no T.{op.name}")
        if not b.auto_sync and any(isinstance(arg, ir.Expr) and ir.reads_memory(arg) for arg in call.args):
            # Upstream puts a barrier before an element that is used as an operand, and scripts rely on it.
            b.add(ir.Barrier(None))
        args = dict(zip(op.param_names, b.read_now(self(call.args)), strict=True))
        bound = op.signature.bind_partial()
        bound.arguments.update(args)
        b.spare_bytes = partial(self.spare_room.at, call)
        with b.collect() as body:
            self.target.lowerings[op](b, *bound.args, **bound.kwargs)
        if b.auto_sync or _is_one_step(tuple(body), pipe := op.pipe_of(call, b.chip.arch)):
            b.add(*body)
        else:
            b.add(ir.Bundle(pipe, tuple(body)))

    def _flush(self, buffer: ir.Buffer, offset: ir.Int) -> None:
        if buffer.root in self.flushed:
            with self.b.when(self.guard):
                self.target.flush_line(self.b, buffer, offset)

    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Load):
            offset = ir.simplify(node.buffer.offset(node.indices))
            self._flush(node.buffer, offset)
            return ir.Load(node.buffer, (offset,), node.dtype)
        if isinstance(node, ir.Unary | ir.Binary) and is_vector_maths(node):
            return ir.cast(self.target.scalar_maths(self.b, self.core, node, self.guard), node.dtype)
        return node


def _is_one_step(body: ir.Block, pipe: Pipe | None) -> bool:
    """Whether an op needs no order within itself."""
    steps = [stmt for stmt in ir.statements(body) if isinstance(stmt, ir.Instr | ir.Store | ir.Fence)]
    has_more = any(isinstance(node, ir.Load | ir.For | ir.Bundle) for node in ir.walk(body))
    return (
        not has_more and len(steps) <= 1 and all(getattr(s, "pipe", None) is (pipe or Pipe.S) for s in steps)
    )


def _flushed_tensors(kernel: ir.Kernel) -> set[ir.Buffer]:
    """The tensors that the kernel writes, and that a copy or another core may use after a scalar access.

    Each core has its own data cache, which no copy and no other core sees until a line is written back.
    """
    users: dict[ir.Buffer, set[ir.Stmt | None]] = defaultdict(set)
    written: set[ir.Buffer] = set()
    for scope in kernel.body:
        for stmt in ir.statements(scope):
            tiles = [region for region, _ in stmt.regions()] if isinstance(stmt, ir.Call) else []
            for region, mode in ir.own_accesses(stmt):
                if region.memory is Memory.GM:
                    is_copied = region in tiles or isinstance(stmt, ir.Instr)
                    users[region.buffer.root].add(None if is_copied else scope)
                    if mode is not ir.Mode.READ:
                        written.add(region.buffer.root)
    # Cores of one kind can wait for each other by flags, or by polling.
    if any(isinstance(stmt, ir.SyncAll | ir.SetCross | ir.Forever) for stmt in ir.statements(kernel.body)):
        return written
    return {buffer for buffer in written if len(users[buffer]) > 1}
