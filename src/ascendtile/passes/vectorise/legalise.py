"""Rewrites an expression in the operations and dtypes that the vector unit has.

Only what differs between elements is touched. The scalar unit computes the rest.
"""

from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, BOOL, F16, F32, I16, I32, I64
from ascendtile.language.exactness import unguarded_shift
from ascendtile.ops import applying
from ascendtile.ops.dtypes import MOVABLE, WHOLE_UP_TO

from .domain import Domain
from .narrowing import Whole, narrow_cast, narrow_comparison

_LOGICAL = {"&": "and", "|": "or", "min": "and", "max": "or", "and": "and", "or": "or"}


@dataclass(frozen=True, slots=True)
class Rounded(ir.Cast):
    """A bfloat16 result that was computed in float32. Further arithmetic takes it unrounded."""


def legalised(value: ir.Expr, domain: Domain) -> ir.Expr:
    return _Legaliser(domain)(value)  # type: ignore[no-any-return]


def is_condition(value: ir.Expr) -> bool:
    """Whether a boolean is a comparison, or is put together by logical operators."""
    is_logical = isinstance(value, ir.Binary | ir.Unary) and value.op in ("and", "or", "not")
    return is_logical or (isinstance(value, ir.Binary) and value.op in ir.COMPARISONS)


def is_whole_in(dtype: DType, *values: ir.Value) -> bool:
    """Whether a float dtype holds each of these integers exactly."""
    return all(abs(end) <= WHOLE_UP_TO[dtype] for value in values for end in ir.bounds(value))


def _wide(value: ir.Expr) -> ir.Expr:
    return value.operand if isinstance(value, Rounded) else ir.cast(value, F32)


def _operands(node: ir.Binary | ir.Unary) -> tuple[ir.Expr, ...]:
    return (node.left, node.right) if isinstance(node, ir.Binary) else (node.operand,)


def _applied(op: str, *operands: ir.Expr) -> ir.Expr:
    return ir.binary(op, *operands) if len(operands) == 2 else ir.unary(op, *operands)


def _kept_operand(op: str, *operands: ir.Expr) -> ir.Expr | None:
    """The float that a product or a quotient leaves as it is."""
    if op in ("*", "/") and operands[1] == ir.const(1, operands[1].dtype):
        return operands[0]
    return operands[1] if op == "*" and operands[0] == ir.const(1, operands[0].dtype) else None


def _as_difference(left: ir.Expr, right: ir.Expr) -> ir.Expr | None:
    """A sum with a negated term, such as `a + -b * c`."""
    for kept, term in ((left, right), (right, left)):
        if (opposite := _negated(term)) is not None:
            return ir.binary("-", kept, opposite)
    return None


def _negated(value: ir.Expr) -> ir.Expr | None:
    """Minus a product, if that takes a multiplication by -1 out of it."""
    if not (isinstance(value, ir.Binary) and value.op == "*"):
        return None
    for factor, other in ((value.right, value.left), (value.left, value.right)):
        if factor == ir.const(-1, value.dtype):
            return other
        if (opposite := _negated(factor)) is not None:
            return ir.binary("*", other, opposite)
    return None


class _Legaliser(ir.Rewriter):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain

    def enter(self, node: ir.Node) -> Any:
        # An index is legalised only if it has to be computed.
        if isinstance(node, ir.Load) or not self.domain.used_by(node):
            return node
        shift = unguarded_shift(node)
        return None if shift is None else self._operation(shift.op, self(shift.left), self(shift.right))

    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Select):
            return self._select(self._test(node.condition), node.then, node.otherwise)
        if isinstance(node, ir.Cast) and not isinstance(node, Rounded):
            return self._cast(node.operand, node.dtype)
        if (
            isinstance(node, ir.Binary | ir.Unary)
            and node.op != "reinterpret"
            and not isinstance(node, Whole)
        ):
            return self._operation(node.op, *_operands(node))
        return node

    def _test(self, flag: ir.Expr) -> ir.Expr:
        if is_condition(flag) or not self.domain.used_by(flag):
            return flag
        return ir.binary("!=", ir.cast(flag, F16), 0)

    def _select(self, test: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Expr:
        dtype = then.dtype
        if isinstance(then, Rounded) or isinstance(otherwise, Rounded):
            return Rounded(ir.Select(test, _wide(then), _wide(otherwise), F32), BF16)
        if dtype in MOVABLE or (dtype is not BOOL and not self.domain.used_by(test)):
            return ir.Select(test, then, otherwise, dtype)
        if dtype.bits == 8:
            chosen = ir.Select(test, self._cast(then, F16), self._cast(otherwise, F16), F16)
            return self._cast(chosen, dtype)
        return ir.Select(test, then, otherwise, dtype)

    def _cast(self, value: ir.Expr, dtype: DType) -> ir.Expr:
        if value.dtype is dtype or not self.domain.used_by(value):
            return ir.cast(value, dtype)
        if is_condition(value):
            held = dtype if dtype in MOVABLE else F16 if dtype.bits == 8 else I32
            return ir.cast(ir.Select(value, ir.const(1, held), ir.const(0, held), held), dtype)
        value = value.operand if isinstance(value, Rounded) else value
        if dtype is BOOL:
            return ir.binary("!=", _wide(value) if value.dtype is BF16 else value, 0)
        if dtype.is_float and ir.is_index(value.dtype) and ir.is_pure(value):
            return self._index_as_float(value, dtype)
        return narrow_cast(value, dtype, self.domain.used_by)

    def _index_as_float(self, value: ir.Expr, dtype: DType) -> ir.Expr:
        """The terms of each axis are converted on their own, if they and their sum stay exact."""
        parts = by_axes(value, self.domain)
        exact = next((it for it in (dtype, F32) if it is not BF16 and is_whole_in(it, value, *parts)), None)
        if exact is None or len(parts) > 2:
            return ir.cast(value, dtype)
        return ir.cast(summed([ir.cast(part, exact) for part in parts]), dtype)

    def _operation(self, op: str, *operands: ir.Expr) -> ir.Expr:
        dtype = operands[0].dtype
        if dtype is BOOL:
            return self._of_booleans(op, *operands)
        if dtype is BF16:
            result = self._operation(op, *map(_wide, operands))
            return result if result.dtype is BOOL else Rounded(result, BF16)
        if op == "-" and len(operands) == 1:
            return self._operation("*", operands[0], ir.const(-1, dtype))
        if op == "abs" and dtype.is_unsigned:
            return operands[0]
        if dtype.is_float and (kept := _kept_operand(op, *operands)) is not None:
            return kept
        if dtype.is_float and op == "+" and (difference := _as_difference(*operands)) is not None:
            return difference
        if op in ir.COMPARISONS:
            return narrow_comparison(op, *operands)
        result, record = _applied(op, *operands), applying(op, len(operands))
        if op in ("+", "-") and ir.is_index(dtype) and ir.is_pure(result):
            return summed(by_axes(result, self.domain))
        if record is None or dtype in record.dtypes or not dtype.is_integer:
            return result
        wide = next((it for it in (I16, I32) if it.bits > dtype.bits and it in record.dtypes), None)
        return self._cast(_applied(op, *(ir.cast(it, wide) for it in operands)), dtype) if wide else result

    def _of_booleans(self, op: str, *operands: ir.Expr) -> ir.Expr:
        if op == "not":
            return ir.unary(op, self._test(operands[0]))
        if op in _LOGICAL:
            return ir.binary(_LOGICAL[op], *map(self._test, operands))
        if len(operands) == 1:
            return operands[0]
        return ir.binary("!=" if op == "^" else op, *(self._cast(it, F16) for it in operands))


def with_scalars_widened(body: ir.Block) -> ir.Block:
    """The scalar unit's share of a body keeps bfloat16 unrounded too."""
    if not any(isinstance(it, ir.Binary | ir.Unary) and it.dtype is BF16 for it in ir.walk(body)):
        return body
    widened: ir.Block = _Widener()(body)
    return ir.rewrite(widened, lambda it: ir.cast(it.operand, BF16) if isinstance(it, Rounded) else it)


class _Widener(ir.Rewriter):
    def enter(self, node: ir.Node) -> Any:
        if not isinstance(node, ir.Let) or node.var.mutable or node.var.dtype is not BF16:
            return None
        b = ir.Builder(node.span)
        self.values[node.var] = Rounded(ir.as_expr(b.let(node.var.name, _wide(self(node.value)))), BF16)
        return b.finish()

    def leave(self, node: ir.Node) -> Any:
        match node:
            case ir.Select(test, then, otherwise) if node.dtype is BF16:
                return Rounded(ir.select(test, _wide(then), _wide(otherwise)), BF16)
            case ir.Cast(Rounded(operand)):
                return ir.cast(operand, node.dtype)
            case ir.Binary(op, first) | ir.Unary(op, first) if first.dtype is BF16 and op != "reinterpret":
                result = _applied(op, *map(_wide, _operands(node)))
                return result if result.dtype is BOOL else Rounded(result, BF16)
        return node


def by_axes(value: ir.Expr, domain: Domain) -> list[ir.Expr]:
    """A sum of indices in parts, one for each set of axes, so that few additions cover a whole tile."""
    fixed, varying = domain.split(value)
    groups: dict[tuple[ir.Var, ...], list[tuple[ir.Expr, int]]] = {}
    for term in varying.terms:
        groups.setdefault(domain.used_by(term[0]), []).append(term)
    order = sorted(groups, key=lambda used: (len(used), domain.vars.index(used[0])))
    parts = [ir.Linear(tuple(groups[used])).to_expr(value.dtype) for used in order]
    first = ir.cast(fixed, value.dtype)
    return [ir.binary("+", parts[0], first), *parts[1:]] if parts else [first]


def summed(parts: list[ir.Expr]) -> ir.Expr:
    return parts[0] if len(parts) == 1 else ir.binary("+", summed(parts[:-1]), parts[-1])


def word_mask(condition: ir.Expr) -> ir.Expr:
    """All 64 bits where a condition holds. No instruction selects 64-bit values, so each half goes by it."""
    return ir.cast(ir.Select(condition, ir.const(-1, I32), ir.const(0, I32), I32), I64)
