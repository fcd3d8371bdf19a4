"""Tile IR to instruction IR: each op by its record, and each element by its flat offset."""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.uniformity import VECTOR_MATHS, is_vector_maths
from ascendtile.diagnostics import Error, Kind, located
from ascendtile.hardware import Core, Pipe
from ascendtile.hardware.dtypes import F32
from ascendtile.ops import Emitter, op_of
from ascendtile.ops.emitter import reads_memory
from ascendtile.ops.powers import scalar_power

from .context import Context
from .data_cache import shared_tensors
from .guarded import GuardedRewriter


def lower_ops(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    scopes, uncached = [], shared_tensors(kernel)
    for scope in kernel.body:
        assert isinstance(scope, ir.Scope)
        emitter = Emitter(context.options.chip, context.options.auto_sync)
        scopes.append(replace(scope, body=_Lowerer(emitter, scope.core, uncached).block(scope.body)))
    return kernel.with_body(tuple(scopes))


class _Lowerer(GuardedRewriter):
    """As a rewriter, it lowers expressions, and writes what must be done before them."""

    def __init__(self, b: Emitter, core: Core, uncached: set[ir.Buffer]) -> None:
        super().__init__()
        self.b, self.core, self.uncached = b, core, uncached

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
        elif isinstance(stmt, ir.For):
            with self.b.new_scratch() as made:
                body = self.block(stmt.body)
            self.b.add(replace(stmt, body=body, private=(*stmt.private, *made)))
        elif ir.blocks_of(stmt):
            self.b.add(ir.map_blocks(stmt, self.block))
        else:
            self.b.add(self(stmt))

    def _call(self, call: ir.Call) -> None:
        op, b = op_of(call), self.b
        if not b.auto_sync and any(isinstance(arg, ir.Expr) and reads_memory(arg) for arg in call.args):
            # Scripts count on this before an element that is used as an operand.
            b.add(ir.Barrier(None))
        args = dict(zip(op.param_names, b.read_now(self(call.args)), strict=True))
        bound = op.signature.bind_partial()
        bound.arguments.update(args)
        with b.collect() as body:
            op.lower(b, *bound.args, **bound.kwargs)
        pipe = op.pipe_of(call, b.chip.arch)
        if b.auto_sync or _is_one_step(tuple(body), pipe):
            b.add(*body)
        else:
            b.add(ir.Bundle(pipe, tuple(body)))

    def _flush(self, buffer: ir.Buffer, offset: ir.Int) -> None:
        if buffer in self.uncached:
            line = "AscendC::CacheLine::SINGLE_CACHE_LINE, AscendC::DcciDst::CACHELINE_OUT"
            name = f"DataCacheCleanAndInvalid<{buffer.dtype.cpp}, {line}>"
            with self.b.when(self.guard):
                self.b.instr(Pipe.S, name, ir.Ref(buffer, offset, 1, ir.Mode.READ))

    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Load):
            offset = ir.simplify(node.buffer.offset(node.indices))
            self._flush(node.buffer, offset)
            return ir.Load(node.buffer, (offset,), node.dtype)
        if isinstance(node, ir.Unary | ir.Binary) and is_vector_maths(node):
            return ir.cast(self._on_vector_unit(node), node.dtype)
        return node

    def _on_vector_unit(self, node: ir.Unary | ir.Binary) -> Any:
        """The scalar unit has no such functions."""
        if self.core is Core.CUBE:
            remedy = "compute it on the host, or from a value in UB"
            raise Error(Kind.UNSUPPORTED, f"the cube core cannot compute {node.op}", remedy=remedy)
        b = self.b
        if isinstance(node, ir.Binary):
            return scalar_power(b, *(ir.select(self.guard, it, 1) for it in (node.left, node.right)))
        cell = b.scratch(8, F32, name="cell")
        with b.bundle(Pipe.S):
            b.store(cell, (0,), ir.select(self.guard, ir.cast(node.operand, F32), 1.0))
            refs = ir.Ref(cell, 0, 1, ir.Mode.WRITE), ir.Ref(cell, 0, 1, ir.Mode.READ)
            b.instr(Pipe.V, VECTOR_MATHS[node.op], *refs, 1)
        return b.let(node.op, ir.Load(cell, (0,), F32))


def _is_one_step(body: ir.Block, pipe: Pipe | None) -> bool:
    """Whether an op needs no order within itself."""
    steps = [stmt for stmt in ir.statements(body) if isinstance(stmt, ir.Instr | ir.Store | ir.Fence)]
    has_more = any(isinstance(node, ir.Load | ir.For | ir.Bundle) for node in ir.walk(body))
    return (
        not has_more and len(steps) <= 1 and all(getattr(s, "pipe", None) is (pipe or Pipe.S) for s in steps)
    )
