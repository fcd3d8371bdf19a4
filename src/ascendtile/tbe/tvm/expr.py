"""TVM's expressions, over the IR's. A constant keeps its dtype, and an integer one is a Python int too."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType, find_dtype
from ascendtile.hardware.dtypes import BOOL
from ascendtile.language import maths
from ascendtile.language.values import Scalar, scalar, wrap
from ascendtile.opdef.assumptions import decided
from ascendtile.tensor.sizes import is_size

from ..refusals import refuse

_DTYPE_NAMES = {"float": "float32", "int": "int32", "uint": "uint32", "uint1": "bool"}


def dtype_of(name: Any) -> DType:
    try:
        return find_dtype(_DTYPE_NAMES.get(str(name).lower(), str(name).lower()))
    except Error:
        refuse(Kind.TYPE, f"the AI Core has no dtype {name}")


def to_ir(value: Any) -> Any:
    """An expression of the IR, or a Python number."""
    if isinstance(value, PrimExpr):
        return value.expr
    if not isinstance(value, numbers.Real | Scalar | ir.Expr):
        refuse(Kind.TYPE, f"a number or an element of a tensor is needed here, not {type(value).__name__}")
    return scalar(value)


def from_ir(value: Any) -> Any:
    found = ir.as_expr(scalar(value))
    if not isinstance(found, ir.Const):
        return (Var if isinstance(found, ir.Var) else PrimExpr)(found)
    if found.dtype is BOOL:
        return bool(found.value)
    return (FloatImm if found.dtype.is_float else IntImm)(found.dtype.name, found.value)


def lifted(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of the language's scalars, as one of TVM's expressions."""

    def apply(*operands: Any) -> Any:
        return from_ir(function(*(wrap(to_ir(it)) for it in operands)))

    return apply


def combined(symbol: str, left: Any, right: Any) -> Any:
    """As in C, `/` of two integers drops the fraction."""
    a, b = to_ir(left), to_ir(right)
    if symbol == "/" and not any(ir.as_expr(it).dtype.is_float for it in (a, b)):
        return lifted(maths.truncdiv)(left, right)
    return from_ir(ir.binary(symbol, a, b))


def _operator(symbol: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        if not isinstance(other, PrimExpr | numbers.Real):
            return NotImplemented
        return combined(symbol, other, self) if is_reflected else combined(symbol, self, other)

    return apply


class PrimExpr:
    # Without this, a NumPy number on the left would make an array of it.
    __array_ufunc__ = None

    def __init__(self, expr: ir.Expr) -> None:
        self.expr = expr

    @property
    def dtype(self) -> str:
        return self.expr.dtype.name

    @property
    def value(self) -> Any:
        if not is_size(known := ir.simplify_expr(self.expr)):
            cause = f"Python needs the value of `{self}`, which is known only when the kernel runs"
            refuse(
                Kind.TYPE, cause, "choose with `tvm.select`, and join conditions with `tvm.all` or `tvm.any`"
            )
        return Scalar(known).value

    def astype(self, dtype: str) -> Any:
        return from_ir(ir.cast(self.expr, dtype_of(dtype)))

    def equal(self, other: Any) -> Any:
        return combined("==", self, other)

    def same_as(self, other: Any) -> bool:
        return isinstance(other, PrimExpr) and self.expr == other.expr

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rshift__ = _operator("<<"), _operator(">>")
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")

    def __pow__(self, exponent: Any, modulus: Any = None, /) -> Any:
        if isinstance(self, ConstExpr):
            return self.value**exponent
        is_whole = isinstance(exponent, int) and exponent >= 0
        return lifted(maths.pow)(
            self if is_whole or self.expr.dtype.is_float else self.astype("float32"), exponent
        )

    def __neg__(self) -> Any:
        return from_ir(ir.unary("-", self.expr))

    def __invert__(self) -> Any:
        return from_ir(ir.unary("~", self.expr))

    def __hash__(self) -> int:
        return hash(self.expr)

    def __bool__(self) -> bool:
        known = ir.simplify(ir.cast(self.expr, BOOL))
        found = decided(known) if isinstance(known, ir.Expr) else known
        return bool(self.value if found is None else found)

    def __index__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __deepcopy__(self, memo: Any) -> PrimExpr:
        return self

    def __repr__(self) -> str:
        return ir.show(self.expr)


class Var(PrimExpr):
    """An axis, or a size that each call gives."""

    @property
    def name(self) -> str:
        return ir.show(self.expr)


class ConstExpr(PrimExpr):
    def __init__(self, dtype: str, value: float) -> None:
        super().__init__(ir.const(value, dtype_of(dtype)))

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class FloatImm(ConstExpr):
    pass


class IntImm(ConstExpr, int):
    """A size in a tensor's shape is one."""

    def __new__(cls, dtype: str, value: int) -> IntImm:
        return int.__new__(cls, ir.const(value, dtype_of(dtype)).value)


Expr, ExprOp, UIntImm = PrimExpr, PrimExpr, IntImm


def Cast(dtype: str, value: Any) -> Any:
    return from_ir(ir.cast(to_ir(value), dtype_of(dtype)))


def _node(symbol: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: combined(symbol, a, b)


EQ, NE, LT, LE, GT, GE = map(_node, ("==", "!=", "<", "<=", ">", ">="))
And, Or = _node("and"), _node("or")
Not, Select = lifted(maths.Not), lifted(maths.if_then_else)
