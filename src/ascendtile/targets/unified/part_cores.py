"""Has the passes up to `join_cores` see a block as the language has it: a cube core and two vector cores.

The kernel's own flags, barriers and unit flags are dropped. They were written for three sets of pipes, and
`insert_sync` orders the one set that there is.
"""

import sys
from dataclasses import replace
from functools import cache

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DAV_2201, Arch, Memory
from ascendtile.hardware.support import multiplies, those_with
from ascendtile.ops import matmul
from ascendtile.passes.context import Context


def part_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    _check_dtypes(kernel, context)
    _check_products(kernel, context)
    _check_addresses(kernel, context)
    context.arch = _with_separate_cores(context.arch)
    may_poll = any(ir.find(kernel.body, ir.Forever))

    def without_sync(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if isinstance(stmt, ir.Flag | ir.Barrier):
            # A word that another block polls must not be stored before the data that it announces.
            return ir.Barrier(None, span=stmt.span) if may_poll else ()
        if isinstance(stmt, ir.Call) and "unit_flag" in stmt.op.param_names:
            return stmt.with_args(unit_flag=None)
        return stmt

    return kernel.with_body(ir.map_statements(kernel.body, without_sync))


@cache
def _with_separate_cores(arch: Arch) -> Arch:
    """Its flags between cores are never emitted, so their counters cannot overflow."""
    return replace(DAV_2201, name=arch.name, dtypes=arch.dtypes, cross_flag_capacity=sys.maxsize)


def _check_dtypes(kernel: ir.Kernel, context: Context) -> None:
    for stmt in ir.statements(kernel.body):
        for node in ir.walk(stmt, skip_blocks=True):
            dtype = node.buffer.dtype if isinstance(node, ir.Store) else getattr(node, "dtype", None)
            if dtype and dtype not in context.arch.dtypes:
                cause = f"{context.options.chip.name} has no {dtype}"
                raise Error(Kind.UNSUPPORTED, cause, stmt.span, remedy=f"use {those_with('', dtype)}")


def _check_products(kernel: ir.Kernel, context: Context) -> None:
    """Otherwise the load of an operand would be refused, for a reason that is harder to see."""
    for call in (it for it in ir.find(kernel.body, ir.Call) if it.op in (matmul.mma, matmul.gemm_v0)):
        if multiplies(DAV_2201, dtype := call["A"].dtype) and not multiplies(context.arch, dtype):
            cause = f"the cube of {context.options.chip.name} cannot multiply {dtype}"
            remedy = f"use float16, or {those_with('Mmad', dtype, dtype, call['C'].dtype)}"
            raise Error(Kind.UNSUPPORTED, cause, call.span, remedy=remedy)


def _check_addresses(kernel: ir.Kernel, context: Context) -> None:
    """On the 310P, many ops use CANN's scratch."""
    space = context.options.chip.select_scratch
    for buffer in ir.buffers_in(kernel.body) if space else ():
        if buffer.memory is Memory.UB and (buffer.address or -buffer.bytes) + buffer.bytes > space.start:
            cause = f"{buffer.name} reaches into the UB from {space.start:,}, which CANN uses"
            raise Error(Kind.OVERFLOW, cause, buffer.span, remedy="give it another address")
