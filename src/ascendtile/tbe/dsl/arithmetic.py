"""The DSL's elementwise arithmetic. Each call rounds its result, as its instruction does."""

import operator
from collections.abc import Callable
from typing import Any

from ascendtile.hardware.dtypes import BOOL, F32, I64
from ascendtile.language import maths
from ascendtile.tensor import formulas

from ..refusals import check_among
from ..tvm.tensor import Tensor, inner_of
from .operands import (
    as_float,
    cast,
    dtype_of_value,
    finite,
    for_arithmetic,
    mapped,
    number,
    saturated,
    unchanged,
)


def _plus(a: Any, b: Any) -> Any:
    return saturated(a + b)


def _minus(a: Any, b: Any) -> Any:
    return saturated(a - b)


def _times(a: Any, b: Any) -> Any:
    return saturated(a * b)


def _relu(x: Any) -> Any:
    return maths.max(x, 0)


def _of_two(
    name: str, function: Callable[[Any, Any], Any], prepare: Callable[..., Any] = for_arithmetic
) -> Callable[[Tensor, Tensor], Tensor]:
    def call(lhs: Tensor, rhs: Tensor) -> Tensor:
        return mapped(name, function, lhs, rhs, prepare=prepare)

    return call


def _with_scalar(name: str, function: Callable[[Any, Any], Any]) -> Callable[[Tensor, Any], Tensor]:
    def call(raw_tensor: Tensor, scalar: Any) -> Tensor:
        return mapped(name, lambda it: function(it, number(scalar, dtype_of_value(it))), raw_tensor)

    return call


def _of_floats(name: str, function: Callable[[Any], Any]) -> Callable[..., Tensor]:
    def call(raw_tensor: Tensor, impl_mode: Any = None, priority_flag: Any = None) -> Tensor:
        """Both options ask for precision, which the result always has."""
        return mapped(name, function, raw_tensor, prepare=as_float)

    return call


vadd, vsub, vmul = _of_two("vadd", _plus), _of_two("vsub", _minus), _of_two("vmul", _times)
vmax, vmin, vgcd = _of_two("vmax", maths.max), _of_two("vmin", maths.min), _of_two("vgcd", maths.gcd)
vand, vor = _of_two("vand", operator.and_, unchanged), _of_two("vor", operator.or_, unchanged)
vaddrelu = _of_two("vaddrelu", lambda a, b: _relu(_plus(a, b)))
vsubrelu = _of_two("vsubrelu", lambda a, b: _relu(_minus(a, b)))
vadds, vsubs = _with_scalar("vadds", _plus), _with_scalar("vsubs", _minus)
vmaxs, vmins = _with_scalar("vmaxs", maths.max), _with_scalar("vmins", maths.min)
vmuls = _with_scalar("vmuls", _times)
vexp = _of_floats("vexp", lambda it: finite(maths.exp(it)))
vrec = _of_floats("vrec", lambda it: finite(1 / it))
vlog = _of_floats("vlog", lambda it: finite(maths.log(it), may_be_nan=True))
vsqrt = _of_floats("vsqrt", lambda it: finite(maths.sqrt(it), may_be_nan=True))
vrsqrt = _of_floats("vrsqrt", lambda it: finite(maths.rsqrt(it), may_be_nan=True))
vtanh, vsigmoid = _of_floats("vtanh", maths.tanh), _of_floats("vsigmoid", maths.sigmoid)


def vabs(raw_tensor: Tensor) -> Tensor:
    return mapped("vabs", maths.abs, raw_tensor)


def vrelu(raw_tensor: Tensor) -> Tensor:
    return mapped("vrelu", _relu, raw_tensor)


def vlrelu(raw_tensor: Tensor, alpha: Any = 0) -> Tensor:
    def element(x: Any) -> Any:
        return maths.if_then_else(x > 0, x, _times(x, number(alpha, dtype_of_value(x))))

    return mapped("vlrelu", element, raw_tensor)


def vnot(raw_tensor: Tensor) -> Tensor:
    function = maths.Not if inner_of(raw_tensor).dtype is BOOL else operator.invert
    return mapped("vnot", function, raw_tensor, prepare=unchanged)


def vlogic(lhs: Tensor, rhs: Tensor | None = None, operation: str = "logic_and") -> Tensor:
    functions: dict[str, Any] = {"logic_and": maths.And, "logic_or": maths.Or, "logic_not": maths.Not}
    check_among("`operation`", operation, functions)
    operands = [lhs] if operation == "logic_not" else [lhs, rhs]
    return mapped("vlogic", functions[operation], *operands, prepare=lambda it: cast(it, BOOL))


def vdiv(lhs: Tensor, rhs: Tensor) -> Tensor:
    """A quotient of int64 is rounded down. Other integers are divided as floats."""
    if inner_of(lhs).dtype is I64:
        return mapped("vdiv", operator.floordiv, lhs, rhs)
    return mapped("vdiv", lambda a, b: finite(a / b, may_be_nan=True), lhs, rhs, prepare=as_float)


def vmod(lhs: Tensor, rhs: Tensor) -> Tensor:
    """The remainder has the sign of the divisor."""
    return mapped("vmod", operator.mod, lhs, rhs)


def _into(total: Tensor) -> Callable[[formulas.Tensor], formulas.Tensor]:
    """Factors of float16 may be added to a total of float32."""
    return (lambda it: cast(it, F32)) if inner_of(total).dtype is F32 else for_arithmetic


def vaxpy(lhs: Tensor, rhs: Tensor, scalar: Any) -> Tensor:
    def element(x: Any, y: Any) -> Any:
        return _plus(_times(x, number(scalar, dtype_of_value(x))), y)

    return mapped("vaxpy", element, lhs, rhs, prepare=_into(rhs))


def vmla(tensor_0: Tensor, tensor_1: Tensor, tensor_2: Tensor) -> Tensor:
    operands = tensor_0, tensor_1, tensor_2
    return mapped("vmla", lambda x, y, z: _plus(_times(x, y), z), *operands, prepare=_into(tensor_2))


def vmadd(tensor_0: Tensor, tensor_1: Tensor, tensor_2: Tensor) -> Tensor:
    """The first is multiplied by the third, unlike in `vmla`."""
    return mapped("vmadd", lambda x, y, z: _plus(_times(x, z), y), tensor_0, tensor_1, tensor_2)


def vmaddrelu(tensor_0: Tensor, tensor_1: Tensor, tensor_2: Tensor) -> Tensor:
    return vrelu(vmadd(tensor_0, tensor_1, tensor_2))


def clip(data: Tensor, max_value: Any, min_value: Any) -> Tensor:
    return vmins(vmaxs(data, min_value), max_value)


def vsignbit(raw_tensor: Tensor) -> Tensor:
    """1 where the sign bit is set, and otherwise 0, in the tensor's dtype."""
    return mapped("vsignbit", lambda it: maths.copysign(1.0, it) < 0, raw_tensor, prepare=as_float)
