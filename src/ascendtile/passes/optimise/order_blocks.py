"""Walks a row-major grid of tiles in bands of columns, if the data that the columns read overflows L2."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import I32

from ..context import Context
from ..options import PassConfigKey
from ..printing import without_prints
from .loop_over_blocks import grid_obstacle

# The rest of L2 is left to the other operand and the result, which stream through it.
_L2_SHARE = 1 / 3


def order_blocks(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    across = _grid_width(kernel) if context.wants(PassConfigKey.ORDER_BLOCKS) else None
    if across is None or not isinstance(kernel.blocks, int) or kernel.blocks % across:
        return kernel
    budget, needed = context.options.chip.costs.l2_bytes * _L2_SHARE, _bytes_by_column(kernel, across)
    rows = kernel.blocks // across
    if needed <= budget or rows == 1:
        return kernel
    if obstacle := grid_obstacle(kernel):
        context.hold_back(
            PassConfigKey.ORDER_BLOCKS, kernel.span, obstacle, "find the tile with T.use_swizzle"
        )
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
    found = ir.accesses(without_prints(kernel).body)
    reads = (r for r, mode in found if r.memory is Memory.GM and mode is ir.Mode.READ)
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
    return sum(tensor.dtype.bytes_of(tensor.size) for tensor in tensors)
