"""`T.prim_func` and `T.macro`: Python functions whose bodies are read rather than run."""

import ast
import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span, located, shallow

from .context import builder, building
from .finishing import finish
from .names import BoundBy, Names
from .parameters import read_parameters
from .parser import Parser


@dataclass(frozen=True, slots=True)
class PrimFunc:
    """A kernel that has been read, and is ready to compile."""

    kernel: ir.Kernel

    def script(self) -> str:
        with shallow(self.kernel.span):
            return ir.show_kernel(self.kernel)

    __str__ = script


def _code_of(func: object) -> CodeType:
    code = getattr(func, "__code__", None)
    if not isinstance(code, CodeType):
        raise Error(Kind.ARGUMENT, f"a kernel or a macro is a Python function, not {type(func).__name__}")
    is_ours = str(func.__module__).startswith(("ascendtile.language", "ascendtile.ops"))
    if is_ours or code.co_filename == __file__:
        cause = f"{getattr(func, '__name__', 'this')} is a macro already, or a part of the language"
        raise Error(Kind.ARGUMENT, cause, remedy="call it as it is")
    return code


def _definition(code: CodeType) -> ast.FunctionDef:
    return _first_reading(code, id(code))


@functools.lru_cache(maxsize=1024)
def _first_reading(code: CodeType, identity: int) -> ast.FunctionDef:
    """Reads the source only once, since a factory runs at each call and its file may be edited meanwhile.

    `identity` keeps apart two code objects that compare equal.
    """
    try:
        lines, first = inspect.getsourcelines(code)
    except OSError:
        cause = f"the source of {code.co_name} cannot be read"
        span = Span(code.co_filename, code.co_firstlineno)
        remedy = "define it in a file, or in a notebook cell that is not under `%%time`"
        raise Error(Kind.SYNTAX, cause, span, remedy=remedy) from None
    return _parse("".join(lines), first, code.co_filename)


@functools.lru_cache(maxsize=256)
def _parse(text: str, first: int, file: str) -> ast.FunctionDef:
    # Under an `if`, an indented function parses as it stands, whatever its strings and comments do.
    opening = "if 1:\n" if text[:1].isspace() else ""
    try:
        node = ast.parse("\n" * (first - 1 - opening.count("\n")) + opening + text).body[0]
    except SyntaxError as error:
        cause = f"the source has changed since it was run: {error.msg}"
        raise Error(Kind.SYNTAX, cause, Span(file, first)) from None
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
    code, signature = _code_of(func), inspect.signature(func)
    definition = functools.cache(lambda: _definition(code))

    @functools.wraps(func)
    def inline(*args: Any, **kwargs: Any) -> Any:
        builder()
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        names = Names(_outer_names(func))
        for name, value in bound.arguments.items():
            names.bind(name, value, BoundBy.ARGUMENT)
        return Parser(code.co_filename, names).run(definition().body)

    inline.is_macro = True  # type: ignore[attr-defined]
    return inline


def prim_func(func: Callable[..., Any]) -> PrimFunc:
    """Read a kernel. Each parameter is annotated with `T.Tensor(shape, dtype)` or a scalar's dtype."""
    code = _code_of(func)
    file = code.co_filename
    with shallow(Span(file, code.co_firstlineno)):
        node = _definition(code)
    span = Span(file, node.lineno)
    # A name that only a postponed annotation uses is in no closure.
    local = {**_outer_names(func), **sys._getframe(1).f_locals}
    with located(span), shallow(), building(span) as kernel:
        params, handles = read_parameters(node.args, func.__annotations__, local, file)
        Parser(file, Names({**_outer_names(func), **handles})).run(node.body)
        return PrimFunc(finish(node.name, params, kernel, span))
