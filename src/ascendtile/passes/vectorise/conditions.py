"""What a comparison says about the counters, and its form for the vector unit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I32, I64, U32

from .domain import Domain
from .legalise import is_whole_in

MODES = {"==": "EQ", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def conjuncts(condition: ir.Cond) -> Iterator[ir.Expr]:
    match condition:
        case ir.Binary("and", left, right):
            yield from (*conjuncts(left), *conjuncts(right))
        case ir.Unary("not", ir.Binary("or", left, right)):
            yield from (*conjuncts(ir.negation(left)), *conjuncts(ir.negation(right)))
        case ir.Unary("not", ir.Unary("not", operand)):
            yield from conjuncts(operand)
        case ir.Unary("not", ir.Binary(op, left, right)) if op in _OPPOSITE and left.dtype.is_integer:
            yield ir.binary(_OPPOSITE[op], left, right)
        case _ if condition is not True:
            yield ir.as_expr(condition)


class Bound(NamedTuple):
    """A comparison of indices, as `terms <op> limit`. Only the counters enter the terms."""

    terms: ir.Linear
    op: str
    limit: Any


def bound_of(condition: ir.Expr, domain: Domain) -> Bound | None:
    if not (
        isinstance(condition, ir.Binary) and condition.op in _MIRRORED and ir.is_index(condition.left.dtype)
    ):
        return None
    (left, ours), (right, theirs) = domain.split(condition.left), domain.split(condition.right)
    terms = ours.plus(theirs, -1)
    counted = all(ir.is_pure(atom) for atom, _ in terms.terms)
    if not counted or ours.may_wrap(condition.left.dtype) or theirs.may_wrap(condition.left.dtype):
        return None
    # Either side may be any int32 from data, and their difference must not wrap.
    is_small = not ir.linear(right).plus(ir.linear(left), -1).may_wrap(I32)
    return Bound(terms, condition.op, ir.simplify(right - left if is_small else ir.cast(right, I64) - left))


def always(bound: Bound) -> Any:
    """A scalar condition on which the comparison holds for every element."""
    low, high = bound.terms.bounds()
    if bound.op in ("==", "!=") or not is_whole_in(F32, low, high):
        return False
    return ir.simplify(ir.binary(bound.op, high if bound.op in ("<", "<=") else low, bound.limit))


class Split(NamedTuple):
    """A comparison that holds on one side of a point along one axis."""

    var: ir.Var
    point: Any
    """The first element of the upper side. It lies within the axis, or at its end."""
    holds_below: bool


def split_of(condition: ir.Expr, domain: Domain) -> Split | None:
    bound = bound_of(condition, domain)
    if bound is None or bound.op in ("==", "!=") or len(bound.terms.terms) != 1:
        return None
    ((var, factor),), op, limit = bound.terms.terms, bound.op, bound.limit
    if not isinstance(var, ir.Var):
        return None
    if factor < 0:
        factor, op, limit = -factor, _MIRRORED[op], 0 - limit
    point = ir.ceil_div(limit, factor) if op in ("<", ">=") else limit // factor + 1
    inside = ir.maximum(ir.minimum(point, domain.axis(var).extent), 0)
    return Split(var, ir.simplify(ir.cast(inside, var.dtype)), op in ("<", "<="))


class Comparison(NamedTuple):
    """Operands in a dtype that the vector unit compares. `left` differs between elements."""

    left: ir.Expr
    right: ir.Expr
    mode: str
    is_negated: bool


def comparison_of(condition: ir.Binary, domain: Domain, chosen: DType) -> Comparison:
    """A comparison is cheapest if its operands are as wide as the `chosen` values."""
    left, op, right = _of_indices(condition, domain, chosen) or (
        condition.left,
        condition.op,
        condition.right,
    )
    if not domain.used_by(left):
        left, op, right = right, _MIRRORED[op], left
    if left.dtype.is_integer:
        left, op, right = _of_integers(left, op, right)
    return Comparison(left, right, MODES.get(op, "EQ"), op == "!=")


def _of_indices(condition: ir.Binary, domain: Domain, chosen: DType) -> tuple[ir.Expr, str, ir.Expr] | None:
    """The last axis goes to the left and the rest to the right, so that `j <= i` needs only two vectors."""
    bound = bound_of(condition, domain)
    if (
        bound is None
        or not bound.terms.terms
        or not is_whole_in(F32, *(4 * it for it in bound.terms.bounds()))
    ):
        return None
    last = domain.used_by(bound.terms.terms)[-1]
    ours = ir.Linear(tuple(term for term in bound.terms.terms if last in ir.variables(term[0])))
    low, high = map(int, bound.terms.bounds())
    # Further out, the limit makes no difference.
    limit = ir.cast(ir.simplify(ir.maximum(ir.minimum(bound.limit, high + 1), low - 1)), I32)
    left, right = ours.to_expr(), ir.binary("+", ours.plus(bound.terms, -1).to_expr(), limit)
    dtype = F16 if chosen.bits == 16 and is_whole_in(F16, left, right) else F32
    return (ir.cast(left, dtype), bound.op, ir.cast(right, dtype)) if is_whole_in(F32, left, right) else None


def _of_integers(left: ir.Expr, op: str, right: ir.Expr) -> tuple[ir.Expr, str, ir.Expr]:
    """The chip compares floats, and int32 for equality."""
    dtype = left.dtype
    if dtype is I32 and op in ("==", "!="):
        return left, op, right
    # Rounding keeps the order, so it is enough that one side is exact, with room to spare.
    if any(is_whole_in(F32, *(2 * end for end in ir.bounds(side))) for side in (left, right)):
        return (
            ir.cast(left, F16 if dtype.bits == 8 else F32),
            op,
            ir.cast(right, F16 if dtype.bits == 8 else F32),
        )
    if dtype is U32:
        left, right = (ir.binary("^", ir.cast(side, I32), I32.limits[0]) for side in (left, right))
        return _of_integers(left, op, right)
    if op in ("==", "!="):
        return ir.cast(ir.binary("^", left, right), F32), op, ir.const(0, F32)
    extreme = ir.binary("max" if op in ("<=", ">") else "min", left, right)
    return _of_integers(extreme, "==" if op in ("<=", ">=") else "!=", right)
