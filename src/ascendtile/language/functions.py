"""`T.prim_func` and `T.macro`: Python functions whose bodies are read rather than run."""

import ast
import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span, located
from ascendtile.hardware import Memory, find_dtype

from .context import KernelBuilder, builder, building
from .memory import Tensor
from .names import Names
from .parser import Parser, python_errors
from .tiles import Tile
from .values import Scalar


@dataclass(frozen=True, slots=True)
class PrimFunc:
    """A kernel that has been read, and is ready to compile."""

    kernel: ir.Kernel

    def script(self) -> str:
        return ir.show_kernel(self.kernel)

    __str__ = script


def _definition(code: CodeType) -> ast.FunctionDef:
    try:
        lines, first = inspect.getsourcelines(code)
    except OSError:
        cause = f"the source of {code.co_name} cannot be read"
        span = Span(code.co_filename, code.co_firstlineno)
        raise Error(Kind.SYNTAX, cause, span, remedy="define it in a file or a notebook cell") from None
    return _parse("".join(lines), first, code.co_filename)


@functools.lru_cache(maxsize=256)
def _parse(text: str, first: int, file: str) -> ast.FunctionDef:
    # Under an `if`, an indented function parses as it stands, whatever its strings and comments do.
    is_indented = text[:1].isspace()
    try:
        node = ast.parse("\n" * (first - 1 - is_indented) + "if 1:\n" * is_indented + text).body[0]
    except SyntaxError as error:
        raise Error(
            Kind.SYNTAX, f"the source has changed since it was run: {error.msg}", Span(file, first)
        ) from None
    node = node.body[0] if isinstance(node, ast.If) else node
    if not isinstance(node, ast.FunctionDef):
        raise Error(Kind.SYNTAX, "a kernel or a macro is defined with `def`", Span(file, first))
    return node


def _outer_names(func: Callable[..., Any]) -> dict[str, Any]:
    names = dict(func.__globals__)
    for name, cell in zip(func.__code__.co_freevars, func.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:
            # It is not assigned on this path, which matters only if the body then reads it.
            names.pop(name, None)
    return names


def macro(func: Callable[..., Any] | None = None, *, hygienic: bool = True) -> Any:
    """A function whose statements are inlined wherever a kernel calls it."""
    if func is None:
        return macro

    @functools.wraps(func)
    def inline(*args: Any, **kwargs: Any) -> Any:
        builder()
        bound = inspect.signature(func).bind(*args, **kwargs)
        bound.apply_defaults()
        names = Names({**_outer_names(func), **bound.arguments})
        return Parser(func.__code__.co_filename, names).run(_definition(func.__code__).body)

    return inline


def prim_func(func: Callable[..., Any]) -> PrimFunc:
    """Read a kernel. Each parameter is annotated with `T.Tensor(shape, dtype)` or a scalar's dtype."""
    node, file = _definition(func.__code__), func.__code__.co_filename
    span = Span(file, node.lineno)
    # A name that only a postponed annotation uses is in no closure.
    local = {**_outer_names(func), **sys._getframe(1).f_locals}
    with located(span), building(span) as kernel:
        params, handles = _parameters(node.args, func.__annotations__, local, file)
        Parser(file, Names({**_outer_names(func), **handles})).run(node.body)
        return PrimFunc(_finish(node.name, params, kernel, span))


def _parameters(
    arguments: ast.arguments, annotations: Mapping[str, Any], outer: dict[str, Any], file: str
) -> tuple[list[ir.Buffer | ir.Var], dict[str, Any]]:
    """The parameters in order, and what the body knows each name as. `*name` has a list of types."""
    params: list[ir.Buffer | ir.Var] = []
    handles: dict[str, Any] = {}
    for argument in filter(
        None, (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs)
    ):
        name, span = argument.arg, Span(file, argument.lineno)
        if name not in annotations:
            raise Error(
                Kind.TYPE, f"{name} has no type", span, remedy=f"write `{name}: T.Tensor(shape, dtype)`"
            )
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


def _finish(name: str, params: list[ir.Buffer | ir.Var], kernel: KernelBuilder, span: Span) -> ir.Kernel:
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
    if not (isinstance(stmt, ir.Call) and stmt.op.name == "copy" and stmt["transpose"]):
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
