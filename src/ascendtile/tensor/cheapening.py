"""Rewrites a nest's floats in forms that take fewer instructions, and differ only in their last bits.

x / sqrt(mean + eps)   ->   x * (1 / sqrt(mean + eps)), which divides once for each row
1 + tanh(x)            ->   2 * sigmoid(2 * x)
a * sigmoid(x * 1.7)   ->   a / (exp(x * -1.7) + 1)
x * (1 + erf(x * 0.7)) ->   one of the forms that `gelus.py` chooses from
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware.dtypes import F16, F32
from ascendtile.language.activations import one_plus_erf
from ascendtile.language.values import scalar, wrap

from .gelus import gelus_in
from .nests import Nest, Term, Total, Value, operands_of

_LEAST = 2.0**-100
"""A constant from here to its inverse has a reciprocal of full precision, and so has any sum with it."""
_STEPPED = frozenset({*ir.ROUNDINGS, *ir.COMPARISONS, "fmod", "sign"})
"""The operators whose results can turn on an operand's last bit."""


def cheapened(nest: Nest) -> Nest:
    return _Cheapener(nest).result()


class _Cheapener:
    def __init__(self, nest: Nest) -> None:
        self.old, self.new = nest, Nest(nest.axes, nest.reduced)
        roots = (*map(operands_of, nest.values.values()), *(it.value for it in nest.writes))
        self._uses = Counter[ir.Expr](ir.find(roots, ir.Var))
        stored = (it.value for it in nest.writes if it.tensor.dtype is F32)
        stepped = (var for var, it in nest.values.items() if any(map(_is_stepped, ir.walk(operands_of(it)))))
        cast = (it.value for it in nest.writes if any(map(_is_stepped, ir.walk(it.value))))
        # Another launch may look for the element that equals a stored maximum.
        written = (var for it in nest.writes for var in ir.variables(it.value))
        extremes = (it for it in written if _is_extreme(nest.values.get(it)))
        self._exact = {*nest.needed_for([*stepped, *cast, *extremes]), *stored}
        """The values whose every bit may be seen."""
        self._gelus = gelus_in(nest, self._uses, self._exact)

    def result(self) -> Nest:
        changed = False
        for var, value in self.old.values.items():
            if type(value) is Term and (term := self._rewritten(var, value)) is not value.value:
                value, changed = replace(value, value=term), True
            if self.new.add(value, var) is not var:
                return self.old
        if not changed:
            return self.old
        needed, kept = set(self.new.needed_for(self._roots())), Nest(self.old.axes, self.old.reduced)
        for var, value in self.new.values.items():
            if var in needed:
                kept.add(value, var)
        kept.writes = self.old.writes
        return kept

    def _roots(self) -> list[Any]:
        others = [var for var, it in self.new.values.items() if type(it) is not Term]
        return [*others, *((it.value, it.offset.to_expr()) for it in self.old.writes)]

    def _rewritten(self, var: ir.Var, term: Term) -> ir.Expr:
        def named(value: ir.Expr) -> ir.Expr:
            is_plain = isinstance(value, ir.Const | ir.Var)
            return value if is_plain else self.new.add(Term(value, term.span), ir.unknown(var.name, F32))

        def cheaper(node: Any) -> Any:
            match node:
                case ir.Binary("/", x, divisor) if node.dtype is F32 and self._may_invert(var, x, divisor):
                    return ir.binary("*", x, named(ir.binary("/", 1.0, divisor)))
                case ir.Binary("*", a, b) if node.dtype is F32:
                    return self._product(node, a, b)
                case ir.Binary("+", ir.Const(1), x) | ir.Binary("+", x, ir.Const(1)) if node.dtype is F32:
                    match self._own(x):
                        case ir.Cast(narrow) if (
                            isinstance(tanh := self._own(narrow), ir.Unary) and tanh.op == "tanh"
                        ):
                            return ir.binary("*", ir.unary("sigmoid", self._times(_wide(tanh.operand), 2)), 2)
                        case ir.Unary("tanh", angle):
                            return ir.binary("*", ir.unary("sigmoid", self._times(angle, 2)), 2)
                        case ir.Unary("erf", operand):
                            return scalar(one_plus_erf(wrap(named(operand))))
            return node

        return ir.rewrite(self._gelus.get(var, term.value), cheaper)

    def _product(self, product: ir.Expr, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        (left, first), (right, second) = self._scaled(a), self._scaled(b)
        if {first, second} == {0.5, 2}:
            product, a, b = ir.binary("*", left, right), left, right
        for x, gate in ((a, b), (b, a)):
            match self._own(gate):
                case ir.Unary("sigmoid", y) if self.new.axes_of(y) == self.new.axes_of(x):
                    return ir.binary("/", x, ir.binary("+", ir.unary("exp", self._times(y, -1)), 1))
        return product

    def _times(self, value: ir.Expr, factor: float) -> ir.Expr:
        """The factor is a power of two, so it can join a constant without rounding."""
        rest, scale = self._scaled(value)
        return ir.binary("*", rest, scale * factor)

    def _scaled(self, value: ir.Expr) -> tuple[ir.Expr, float]:
        """A value without its constant factor, and that factor."""
        match self._own(value):
            case ir.Binary("*", x, ir.Const() as by) | ir.Binary("*", ir.Const() as by, x) if (
                self._is_moderate(by)
            ):
                return x, by.value
        return value, 1

    def _own(self, value: ir.Expr) -> ir.Expr:
        """The expression that a name stands for, if nothing else uses it."""
        named = self.new.values.get(value) if isinstance(value, ir.Var) and self._uses[value] <= 1 else None
        return self._own(named.value) if isinstance(named, Term) else value

    def _defined(self, value: ir.Expr) -> ir.Expr:
        """The expression that a name stands for."""
        named = self.new.values.get(value) if isinstance(value, ir.Var) else None
        return self._defined(named.value) if isinstance(named, Term) else value

    def _may_invert(self, quotient: ir.Var, x: ir.Expr, divisor: ir.Expr) -> bool:
        """By a reciprocal, 49 / 49 is not 1. But a sum's last bits depend on its order in any case."""
        axes = frozenset(self.old.axes)
        if not (self.new.axes_of(x) == axes != self.new.axes_of(divisor) and self._is_moderate(divisor)):
            return False
        sources = (self.new.values[it] for it in self.new.needed_for([divisor]))
        is_summed = any(isinstance(it, Total) and it.op == "+" and it.value.dtype is F32 for it in sources)
        # A plain sum may be a count, which is exact in any order.
        is_rounded = self._is_root_or_weights(divisor)
        return (is_summed and is_rounded) or quotient not in self._exact

    def _is_root_or_weights(self, value: ir.Expr) -> bool:
        match self._defined(value):
            case ir.Unary("sqrt"):
                return True
            case ir.Cast(term) | ir.Binary(_, term, ir.Const()) | ir.Binary(_, ir.Const(), term):
                return self._is_root_or_weights(term)
            case ir.Var() as var:
                return self._sums_weights(self.new.values.get(var))
        return False

    def _is_moderate(self, value: ir.Expr) -> bool:
        """Whether a float is never so small, short of 0, that its reciprocal overflows."""
        match self._defined(value):
            case ir.Const(number):
                return bool(_LEAST <= abs(number) <= 1 / _LEAST)
            case ir.Unary("sqrt"):
                return True
            case ir.Cast(operand):
                return operand.dtype is F16 or not operand.dtype.is_float or self._is_moderate(operand)
            case ir.Binary("+" | "-", ir.Const() as term, _) | ir.Binary("+" | "-", _, ir.Const() as term):
                return self._is_moderate(term)
            case ir.Binary("max", _, ir.Const() as floor):
                return bool(floor.value >= _LEAST)
            case ir.Var() as var:
                return self._sums_weights(self.new.values.get(var))
        return False

    def _sums_weights(self, total: Value | None) -> bool:
        """Whether this is the sum of a softmax, which has a term of 1."""
        match self._defined(total.value) if isinstance(total, Total) and total.op == "+" else None:
            case ir.Unary("exp", shifted) if isinstance(difference := self._defined(shifted), ir.Binary):
                peak = self.new.values.get(self._defined(difference.right))  # type: ignore[call-overload]
                is_peak = isinstance(peak, Total) and peak.op == "max" and peak.value == difference.left
                return difference.op == "-" and is_peak
        return False


def _wide(value: ir.Expr) -> ir.Expr:
    """The operand of a function of 16 bits, in float32."""
    return value.operand if isinstance(value, ir.Cast) and value.operand.dtype is F32 else ir.cast(value, F32)


def _is_extreme(value: Value | None) -> bool:
    return isinstance(value, Total) and value.op in ("max", "min")


def _is_stepped(node: ir.Node) -> bool:
    if isinstance(node, ir.Cast):
        return node.operand.dtype.is_float and not node.dtype.is_float
    operand = (
        node.left if isinstance(node, ir.Binary) else node.operand if isinstance(node, ir.Unary) else None
    )
    return operand is not None and operand.dtype.is_float and getattr(node, "op", "") in _STEPPED
