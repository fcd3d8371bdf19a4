"""The shapes of a kernel's outputs, from inputs whose sizes may be torch's symbolic integers."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.ir.exprs import BINARY
from ascendtile.jit import JITKernel
from ascendtile.jit.shapes import solve_symbols, unpacked


def output_shapes(kernel: JITKernel, arguments: Sequence[Any], symbols: Mapping[str, int]) -> list[list[Any]]:
    """Sizes are only computed with, never compared, so that a traced graph is not tied to their values."""
    pairs = list(zip(kernel.signature.inputs, arguments, strict=True))
    known: dict[ir.Var, Any] = {param: value for param, value in pairs if isinstance(param, ir.Var)}
    known |= {
        symbol: symbols[symbol.name] for symbol in kernel.signature.kernel.symbols if symbol.name in symbols
    }
    shapes = [
        (param.shape, unpacked(param, value.shape)) for param, value in pairs if isinstance(param, ir.Buffer)
    ]
    known = solve_symbols(shapes, known, _solve)
    return [[_value(extent, known) for extent in output.shape] for output in kernel.outputs]


def _solve(extent: ir.Expr, size: Any, known: Mapping[ir.Var, Any]) -> dict[ir.Var, Any]:
    """The value of the extent's one unknown symbol, if the extent is linear in that symbol."""
    if len(unknown := ir.variables(extent) - set(known)) != 1:
        return {}
    symbol = unknown.pop()
    if extent is symbol:
        return {symbol: size}
    others = dict.fromkeys(known, 1)
    terms = ir.linear(ir.evaluate(extent, others)).terms
    if len(terms) != 1 or terms[0][0] is not symbol:
        return {}
    start, next_one = (_value(extent, {**known, symbol: at}) for at in (0, 1))
    return {symbol: (size - start) // (next_one - start)}


def _value(extent: Any, known: Mapping[ir.Var, Any]) -> Any:
    import torch

    match extent:
        case int():
            return extent
        case ir.Const():
            return extent.value
        case ir.Var() if extent in known:
            return known[extent]
        case ir.Var() if extent.definition is not None:
            return _value(extent.definition, known)
        case ir.Cast():
            return _value(extent.operand, known)
        case ir.Unary(op="-"):
            return -_value(extent.operand, known)
        case ir.Binary():
            operation = {"min": torch.sym_min, "max": torch.sym_max}.get(extent.op) or BINARY[extent.op]
            return operation(_value(extent.left, known), _value(extent.right, known))
        case ir.Select():
            return _value(extent.then if _value(extent.condition, known) else extent.otherwise, known)
    remedy = "give the symbol's value to torch_op, in `symbols`"
    raise Error(Kind.BINDING, f"the arguments' shapes do not give {ir.show(extent)}", remedy=remedy)
