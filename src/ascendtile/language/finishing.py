"""From what a body has written to a whole kernel."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.ops import copies, is_call

from .context import KernelBuilder


def finish(name: str, params: list[ir.Buffer | ir.Var], kernel: KernelBuilder, span: Span) -> ir.Kernel:
    if kernel.grid is None:
        remedy = "put its body under `with T.Kernel(blocks, is_npu=True) as (cid, vid):`"
        raise Error(Kind.SYNTAX, f"{name} has no T.Kernel", remedy=remedy)
    grid, body = kernel.grid, kernel.finish()
    if kernel.transposed:
        body = ir.map_statements(body, lambda stmt: _with_plain_origin(stmt, kernel.transposed))
    if kernel.addresses:
        placed = {buffer: replace(buffer, address=address) for buffer, address in kernel.addresses.items()}
        body = ir.Rewriter(buffers=placed)(body)
    shapes = tuple(param.shape for param in params if isinstance(param, ir.Buffer))
    whole = [extent for shape in shapes for extent in shape if isinstance(extent, ir.Var)]
    symbols = tuple(dict.fromkeys([*whole, *ir.find(shapes, ir.Var)]))
    result = ir.Kernel(
        name, tuple(params), symbols, grid.blocks, grid.cid, grid.vid, body, span, grid.threads
    )
    _check_symbols(result)
    return result


def _with_plain_origin(stmt: ir.Stmt, transposed: set[ir.Buffer]) -> ir.Stmt:
    if not (is_call(stmt, copies.copy) and stmt["transpose"]):
        return stmt
    src = stmt["src"]
    if src.buffer.root not in transposed or len(src.starts) < 2:
        return stmt
    return stmt.with_args(src=replace(src, starts=(*src.starts[:-2], src.starts[-1], src.starts[-2])))


def _check_symbols(kernel: ir.Kernel) -> None:
    defined = {*kernel.params, *kernel.symbols, kernel.cid, kernel.vid}
    uses = [(kernel.span, ir.variables(kernel.blocks))]
    for stmt in ir.statements(kernel.body):
        defined.update(getattr(stmt, "vars", ()), [stmt.var] if isinstance(stmt, ir.Let | ir.For) else [])
        own = {node for node in ir.walk(stmt, skip_blocks=True) if isinstance(node, ir.Var)}
        uses.append((stmt.span or kernel.span, own))
    for span, used in uses:
        for symbol in used - defined:
            cause = f"no parameter has {symbol.name} in its shape, so nothing gives its value"
            raise Error(Kind.BINDING, cause, span, remedy="pass it as a scalar parameter")
