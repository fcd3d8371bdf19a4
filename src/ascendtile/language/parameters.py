"""A kernel's parameters, from their annotations."""

import ast
from collections.abc import Mapping
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span, located
from ascendtile.hardware import Memory, find_dtype

from .memory import Tensor
from .parser import python_errors
from .tiles import Tile
from .values import Scalar


def read_parameters(
    arguments: ast.arguments, annotations: Mapping[str, Any], outer: dict[str, Any], file: str
) -> tuple[list[ir.Buffer | ir.Var], dict[str, Any]]:
    """The parameters in order, and what the body knows each name as. `*name` has a list of types."""
    params: list[ir.Buffer | ir.Var] = []
    handles: dict[str, Any] = {}
    declared = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs)
    for argument in filter(None, declared):
        name, span = argument.arg, Span(file, argument.lineno)
        if name not in annotations:
            remedy = f"write `{name}: T.Tensor(shape, dtype)`"
            raise Error(Kind.TYPE, f"{name} has no type", span, remedy=remedy)
        with located(span), python_errors():
            kind = annotations[name]
            if isinstance(kind, str) and (kind in outer or not kind.isidentifier()):
                kind = eval(kind, outer)
            is_list = argument is arguments.vararg
            kinds = {f"{name}{at}": item for at, item in enumerate(kind)} if is_list else {name: kind}
            found = [_parameter(*item, span) for item in kinds.items()]
        held = [Tile(param.whole()) if isinstance(param, ir.Buffer) else Scalar(param) for param in found]
        params += found
        handles[name] = tuple(held) if is_list else held[0]
    return params, handles


def _parameter(name: str, kind: Any, span: Span) -> ir.Buffer | ir.Var:
    if isinstance(kind, Tensor):
        return ir.Buffer(name, kind.shape, kind.dtype, Memory.GM, span)
    return ir.unknown(name, find_dtype(kind))
