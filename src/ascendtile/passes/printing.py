"""The statements that only print. The passes that lay a kernel out decide as if these were not there."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops import debug, is_call


def is_print(stmt: ir.Stmt) -> bool:
    return is_call(stmt, debug.printf, debug.dump_tensor, debug.dump, debug.probe)


def print_only(block: ir.Block) -> set[ir.Stmt]:
    """The prints, with the bindings, loops and branches that serve nothing else."""
    found: set[ir.Stmt] = set()
    needed: set[ir.Node] = set()

    def visit(stmts: ir.Block) -> bool:
        for stmt in reversed(stmts):
            inner = [visit(body) for body in ir.blocks_of(stmt)]
            is_spare = isinstance(stmt, ir.Let) and not stmt.var.mutable and stmt.var not in needed
            if is_print(stmt) or is_spare or (inner and all(inner) and not isinstance(stmt, ir.Forever)):
                found.add(stmt)
            else:
                needed.update(node for node in ir.walk(stmt, skip_blocks=True) if isinstance(node, ir.Var))
        return found.issuperset(stmts)

    if any(map(is_print, ir.statements(block))):
        visit(block)
    return found


def without_prints(kernel: ir.Kernel) -> ir.Kernel:
    if not (printing := print_only(kernel.body)):
        return kernel
    edits = ir.Edits()
    edits.replaced = dict.fromkeys(printing, ())
    return kernel.with_body(edits.apply(kernel.body))


def with_earlier_prints(kernel: ir.Kernel) -> ir.Kernel:
    """Moves each print of on-chip tiles up to their last use, so that it does not keep them alive."""
    printing = print_only(kernel.body)

    def arrange(block: ir.Block) -> ir.Block:
        result: ir.Block = ()
        for stmt in block:
            if stmt in printing and _may_move(stmt):
                result = _with_print(result, stmt)
            else:
                result = (*result, ir.map_blocks(stmt, arrange))
        return result

    return kernel.with_body(arrange(kernel.body))


def _may_move(stmt: ir.Stmt) -> bool:
    memories = {buffer.memory for buffer in ir.buffers_in(stmt)}
    return bool(memories) and Memory.GM not in memories and not any(v.mutable for v in ir.variables(stmt))


def _with_print(block: ir.Block, shown: ir.Stmt) -> ir.Block:
    """`block` with a print of what it leaves behind, at the earliest place that shows the same."""
    buffers, names = set(ir.buffers_in(shown)), ir.variables(shown)

    def holds_back(stmt: ir.Stmt) -> bool:
        is_needed = isinstance(stmt, ir.Let) and stmt.var in names
        return is_needed or ir.breaks_out((stmt,)) or not buffers.isdisjoint(ir.buffers_in(stmt))

    at = next((at for at in range(len(block), 0, -1) if holds_back(block[at - 1])), 0)
    last = block[at - 1] if at and not isinstance(shown, ir.Let) else None
    if isinstance(last, ir.For) and ir.proves(last.extent > 0) and not ir.breaks_out(last.body):
        at_end = ir.If(ir.as_expr(ir.equal(last.var, last.extent - 1)), (shown,), span=shown.span)
        return *block[: at - 1], replace(last, body=_with_print(last.body, at_end)), *block[at:]
    return *block[:at], shown, *block[at:]
