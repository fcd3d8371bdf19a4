"""`placeholder`, `compute` and the reductions in it."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.diagnostics.source import caller
from ascendtile.hardware.dtypes import F32
from ascendtile.language.values import scalar
from ascendtile.settings import overriding
from ascendtile.tensor import formulas
from ascendtile.tensor.sizes import Undecided, axis_of, is_size, is_symbolic

from ..refusals import refuse
from .expr import PrimExpr, combined, dtype_of, from_ir, to_ir
from .tensor import Tensor, sizes_of

PHONY = "elewise_binary_phony"
"""With this tag, TBE drops the second operand, which is there only to give a fill an input."""

_tag: ContextVar[str] = ContextVar("tag", default="")


def placeholder(
    shape: Any, dtype: str | None = None, name: str = "placeholder", attrs: Mapping[str, Any] | None = None
) -> Tensor:
    return Tensor(formulas.placeholder(str(name), sizes_of(shape), dtype_of(dtype or "float32")), "", attrs)


class IterVar(PrimExpr):
    """An axis to reduce over. If its ends depend on other axes, it has its greatest length, and a guard."""

    def __init__(self, low: Any, high: Any, name: str) -> None:
        length = ir.simplify(to_ir(high - low))
        varies = isinstance(length, ir.Expr) and not is_size(length)
        (extent,) = sizes_of([_greatest(length) if varies else length])
        self.axis = axis_of(extent, "k")
        self.guard = ir.binary("<", self.axis, length) if varies else None
        super().__init__(ir.binary("+", self.axis, to_ir(low)))
        self.var, self.name, self.dom = self, name, SimpleNamespace(min=low, extent=from_ir(extent))


def _greatest(length: ir.Expr) -> int:
    if ir.reads_memory(length):
        refuse(Kind.UNSUPPORTED, "the ends of a `reduce_axis` cannot be read from a tensor")
    if is_symbolic(length):
        raise Undecided("the ends of a `reduce_axis` depend on an axis of symbolic length", caller())
    return builtins.max(int(ir.bounds(length)[1]), 0)


def reduce_axis(dom: Sequence[Any], name: str = "rv", **hints: Any) -> IterVar:
    return IterVar(dom[0], dom[1], name)


@dataclass(frozen=True, eq=False)
class _Reduction:
    op: str
    value: ir.Expr
    axes: tuple[IterVar, ...]
    start: Any
    """What the total starts from, if that is not the operator's identity."""

    def _nested(self, other: Any) -> Any:
        refuse(Kind.SYNTAX, "a reduction must be the whole of a `compute`", "give it a `compute` of its own")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = astype = _nested


def _reduced(op: str, value: Any, axis: Any, where: Any = None, start: Any = None) -> Any:
    if isinstance(value, list | tuple):
        return [_reduced(op, it, axis, where, start) for it in value]
    axes = tuple(axis) if isinstance(axis, list | tuple) else (axis,)
    if not builtins.all(isinstance(it, IterVar) for it in axes):
        refuse(Kind.TYPE, "`axis` takes the results of `reduce_axis`")
    term = ir.as_expr(to_ir(value))
    for guard in (where, *(it.guard for it in axes)):
        if guard is not None:
            term = ir.select(to_ir(guard), term, ir.identity(op, term.dtype))
    return _Reduction(op, term, axes, start)


def _reducer(op: str) -> Callable[..., Any]:
    def reducer(expr: Any, axis: Any, where: Any = None, *others: Any, **hints: Any) -> Any:
        """With no axis to reduce over, it combines its operands, as in `tvm.max(a, b)`."""
        if isinstance(axis, IterVar | list | tuple):
            return _reduced(op, expr, axis, where)
        for operand in (axis, *([] if where is None else [where]), *others):
            expr = combined(op, expr, operand)
        return expr

    return reducer


sum, prod, max, min = map(_reducer, ("+", "*", "max", "min"))


def comm_reducer(
    fcombine: Callable[[Any, Any], Any], fidentity: Callable[..., Any], name: str = "reduce"
) -> Callable[..., Any]:
    """Each value must be combined apart from the others, by a sum, a product, a maximum or a minimum."""

    def reducer(expr: Any, axis: Any, where: Any = None) -> Any:
        is_several = isinstance(expr, list | tuple)
        values = list(expr) if is_several else [expr]
        lefts, rights = ([from_ir(ir.Var(side, dtype_of(it.dtype))) for it in values] for side in "xy")
        totals = fcombine(lefts, rights) if is_several else [fcombine(lefts[0], rights[0])]
        starts = fidentity(*(it.dtype for it in values))
        found = [
            _reduced(_operator_of(name, *operands), value, axis, where, start)
            for value, start, *operands in zip(
                values, starts if is_several else [starts], totals, lefts, rights, strict=True
            )
        ]
        return found if is_several else found[0]

    return reducer


def _operator_of(name: str, total: Any, left: Any, right: Any) -> str:
    found = to_ir(total)
    is_simple = isinstance(found, ir.Binary) and {found.left, found.right} == {left.expr, right.expr}
    if not is_simple or found.op not in ("+", "*", "max", "min"):
        refuse(Kind.UNSUPPORTED, f"the reducer `{name}` is no sum, product, maximum or minimum")
    return str(found.op)


def compute(
    shape: Any,
    fcompute: Callable[..., Any],
    name: str = "compute",
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    sizes = sizes_of(shape)
    axes = tuple(map(axis_of, sizes))
    body = fcompute(*map(from_ir, axes))
    if (tag := tag or _tag.get()) == PHONY:
        body = _without_second_operand(body)
    is_several = isinstance(body, list | tuple)
    made = [
        Tensor(_formula(str(name), sizes, axes, it), tag, attrs) for it in (body if is_several else [body])
    ]
    return made if len(made) > 1 else made[0]


def _without_second_operand(body: Any) -> Any:
    if not (isinstance(body, PrimExpr) and isinstance(body.expr, ir.Binary)):
        refuse(Kind.SYNTAX, f"a `compute` with the tag {PHONY} must combine two operands")
    return from_ir(body.expr.left)


def _formula(name: str, shape: formulas.Shape, axes: tuple[ir.Var, ...], body: Any) -> formulas.Tensor:
    reduced = tuple(it.axis for it in body.axes) if isinstance(body, _Reduction) else ()
    value = body.value if isinstance(body, _Reduction) else ir.as_expr(to_ir(body))
    dtype, term = value.dtype, _with_wide_product(value) if reduced and body.op == "+" else value

    def element(*at: Any) -> Any:
        return ir.substitute(term, dict(zip((*axes, *reduced), map(scalar, at), strict=True)))

    if not isinstance(body, _Reduction):
        return formulas.compute(shape, element, dtype, name)
    total = formulas.reduce_by(body.op, shape, [it.length for it in reduced], element, dtype, name)
    start = None if body.start is None else ir.cast(to_ir(body.start), dtype)
    if start is None or start == ir.identity(body.op, dtype):
        return total
    return formulas.compute(shape, lambda *at: ir.binary(body.op, scalar(total[at]), start), dtype, name)


def _with_wide_product(term: ir.Expr) -> ir.Expr:
    """A sum of products runs on the cube, which does not round or wrap a product before it adds it."""
    product = term.operand if isinstance(term, ir.Cast) else term
    if not (isinstance(product, ir.Binary) and product.op == "*"):
        return term
    wide = formulas.working_dtype(product.dtype)
    if (wide is F32) != term.dtype.is_float:
        return term
    return ir.binary("*", ir.cast(product.left, wide), ir.cast(product.right, wide))


def tag_scope(tag: str) -> AbstractContextManager[None]:
    """Any tag but `PHONY` only picks one of TBE's schedules. Ours are picked by the formulas."""
    return overriding(_tag, tag)
