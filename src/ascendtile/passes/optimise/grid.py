"""Changes which block does which part of the grid. Blocks are independent, so no result changes."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import I32

from ..context import Context
from ..options import PassConfigKey

# The rest of L2 is left to the other operand and the result, which stream through it.
_L2_SHARE = 1 / 3


def _obstacle(kernel: ir.Kernel) -> str | None:
    for stmt in ir.statements(kernel.body):
        if isinstance(stmt, ir.SyncAll | ir.SetCross | ir.WaitCross | ir.Forever):
            return "blocks may be waiting for each other"
        if isinstance(stmt, ir.Call) and stmt.op.name in ("printf", "dump_tensor"):
            return "the kernel prints"
    return None


def loop_over_blocks(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    """Launch one block for each core, with a loop over the grid.

    One tile's loads then overlap the last one's stores, and hidden workspaces stay small enough for L2.
    """
    cores = context.options.chip.cube_cores
    if not context.wants(PassConfigKey.LOOP_OVER_BLOCKS) or ir.proves(kernel.blocks <= cores):
        return kernel
    if obstacle := _obstacle(kernel) or _unevenness(kernel):
        context.remark("loop_over_blocks", kernel.span, f"held back: {obstacle}")
        return kernel
    context.remark(
        "loop_over_blocks", kernel.span, f"{cores} blocks share the grid of {ir.show(kernel.blocks)}"
    )
    core = ir.Var("core", I32, 0, cores - 1)
    extent = ir.simplify(ir.ceil_div(ir.cast(kernel.blocks, I32) - core, cores))
    turn = ir.counter("turn", extent)
    body = (ir.Let(ir.as_expr(turn * cores + core), kernel.cid, span=kernel.span), *kernel.body)
    loop = ir.For(extent, turn, body, independent=True, span=kernel.span)
    return replace(kernel, blocks=ir.simplify(ir.minimum(kernel.blocks, cores)), cid=core, body=(loop,))


def _unevenness(kernel: ir.Kernel) -> str | None:
    """The chip gives each block to the first free core, which a fixed share cannot match."""
    fixed = {kernel.vid, *kernel.symbols, *kernel.params}
    fixed |= {loop.var for loop in ir.find(kernel.body, ir.For)}
    for stmt in ir.statements(kernel.body):
        if isinstance(stmt, ir.For) and not ir.variables(ir.expand(stmt.extent)) <= fixed:
            return "blocks differ in their amount of work"
        if (
            isinstance(stmt, ir.If)
            and not ir.variables(ir.expand(stmt.condition)) <= fixed
            and _has_loop(stmt)
        ):
            return "blocks differ in their amount of work"
    return None


def _has_loop(stmt: ir.Stmt) -> bool:
    return any(isinstance(inner, ir.For) for inner in ir.statements(stmt))


def order_blocks(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    """Walk a row-major grid of tiles in bands of columns, if what the columns read overflows L2."""
    across = _grid_width(kernel) if context.wants(PassConfigKey.ORDER_BLOCKS) else None
    if across is None or not isinstance(kernel.blocks, int) or kernel.blocks % across or _obstacle(kernel):
        return kernel
    budget, needed = context.options.chip.costs.l2_bytes * _L2_SHARE, _bytes_by_column(kernel, across)
    rows = kernel.blocks // across
    if needed <= budget or rows == 1:
        return kernel
    width = ir.ceil_div(across, min(int(-(-needed // budget)), across))
    context.remark(
        "order_blocks", kernel.span, f"the grid is walked in bands of {width} columns, which fit L2"
    )
    b, task = ir.Builder(kernel.span), ir.Var("task", I32, 0, kernel.blocks - 1)
    start = b.let("band_start", task // (rows * width) * width)
    within = b.let("within", task % (rows * width))
    columns = b.let("band_width", ir.minimum(across - start, width))
    b.add(ir.Let(within // columns * across + start + within % columns, kernel.cid))
    return replace(kernel, cid=task, body=(*b.finish(), *kernel.body))


def _global_reads(kernel: ir.Kernel) -> list[tuple[ir.Buffer, list[ir.Node]]]:
    reads = (r for r, mode in ir.accesses(kernel.body) if r.memory is Memory.GM and mode is ir.Mode.READ)
    return [(region.buffer, list(ir.walk(tuple(map(ir.expand, region.starts))))) for region in reads]


def _grid_width(kernel: ir.Kernel) -> int | None:
    """The `n` of a kernel that finds its tile by `cid // n` and `cid % n`."""
    nodes = (node for _, parts in _global_reads(kernel) for node in parts if isinstance(node, ir.Binary))
    divisors = {ir.plain(node.right) for node in nodes if node.op in ("//", "%") and node.left is kernel.cid}
    return width if len(divisors) == 1 and isinstance(width := divisors.pop(), int) else None


def _bytes_by_column(kernel: ir.Kernel, across: int) -> int:
    """The size of the tensors that every row of the grid reads again."""
    tensors = {
        buffer
        for buffer, parts in _global_reads(kernel)
        if parts.count(kernel.cid) == parts.count(kernel.cid % across) > 0 and isinstance(buffer.size, int)
    }
    return sum(tensor.size * tensor.dtype.bytes for tensor in tensors)
