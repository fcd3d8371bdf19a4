"""Launches one block for each core, with a loop over the grid.

The loads of one tile then overlap the stores of the last, and hidden workspaces stay small enough for L2.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware.dtypes import I32

from ..context import Context
from ..options import PassConfigKey
from ..printing import without_prints


def grid_obstacle(kernel: ir.Kernel) -> str | None:
    """The reason why the blocks must run as they were launched, if there is one."""
    for stmt in ir.statements(kernel.body):
        if isinstance(stmt, ir.SyncAll | ir.SetCross | ir.WaitCross | ir.Forever):
            return "blocks may be waiting for each other"
    return None


def loop_over_blocks(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    cores = context.options.chip.cube_cores
    if not context.wants(PassConfigKey.LOOP_OVER_BLOCKS) or ir.proves(kernel.blocks <= cores):
        return kernel
    if obstacle := grid_obstacle(kernel) or _unevenness(without_prints(kernel)):
        remedy = f"launch {cores} blocks, and loop over the tiles with T.Persistent"
        context.hold_back(PassConfigKey.LOOP_OVER_BLOCKS, kernel.span, obstacle, remedy)
        return kernel
    context.remark(
        "loop_over_blocks", kernel.span, f"{cores} blocks share the grid of {ir.show(kernel.blocks)}"
    )
    context.applied.add(PassConfigKey.LOOP_OVER_BLOCKS)
    core = ir.Var("core", I32, 0, cores - 1)
    extent = ir.simplify(ir.ceil_div(ir.cast(kernel.blocks, I32) - core, cores))
    turn = ir.counter("turn", extent)
    body = (ir.Let(ir.as_expr(turn * cores + core), kernel.cid, span=kernel.span), *kernel.body)
    loop = ir.For(extent, turn, body, independent=True, span=kernel.span)
    return replace(kernel, blocks=ir.simplify(ir.minimum(kernel.blocks, cores)), cid=core, body=(loop,))


def _unevenness(kernel: ir.Kernel) -> str | None:
    """The chip gives each block to the first free core, so it balances uneven blocks better than a loop."""
    fixed = {kernel.vid, *kernel.symbols, *kernel.params}
    fixed |= {loop.var for loop in ir.find(kernel.body, ir.For)}
    for stmt in ir.statements(kernel.body):
        if isinstance(stmt, ir.For | ir.If) and any(ir.find(stmt, ir.For)):
            control = stmt.extent if isinstance(stmt, ir.For) else stmt.condition
            if not ir.variables(ir.expand(control)) <= fixed:
                return "blocks differ in their amount of work"
    return None
