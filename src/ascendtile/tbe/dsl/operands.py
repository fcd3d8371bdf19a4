"""What the DSL's calls share: the checks of their operands, and the casts that TBE adds."""

from collections.abc import Callable, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind, located
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, F16, F32, I32
from ascendtile.language import maths
from ascendtile.language.values import scalar, wrap
from ascendtile.opdef import dims
from ascendtile.tensor import formulas
from ascendtile.tensor.library import elementwise

from .. import platform
from ..refusals import refuse
from ..tvm.expr import to_ir
from ..tvm.tensor import Tensor, inners_of

_LARGEST = {F16: 65504.0, F32: 3.4028234663852886e38}


def dtype_of_value(value: Any) -> DType:
    return ir.as_expr(scalar(value)).dtype


def saturated(value: Any) -> Any:
    """A sum, a product or a cast as the SoC gives it. Those of float32 seldom overflow, and are left."""
    return finite(value) if dtype_of_value(value) is F16 else value


def finite(value: Any, may_be_nan: bool = False) -> Any:
    """A function's result as the SoC gives it. `may_be_nan` says that finite operands can make a NaN of it.

    Files count on this in float32 too, as when they divide by 0 and multiply the quotient by a mask.
    """
    dtype = dtype_of_value(value)
    if dtype not in _LARGEST or not platform.current().saturates:
        return value
    held = maths.clamp(value, -_LARGEST[dtype], _LARGEST[dtype])
    return maths.if_then_else(maths.isnan(value), maths.cast(0, dtype), held) if may_be_nan else held


def cast_value(value: Any, dtype: DType) -> Any:
    """A float drops its fraction. What is too large for a narrower dtype stops at that dtype's limit."""
    source = dtype_of_value(value)
    if source is dtype or BOOL in (source, dtype):
        return maths.cast(value, dtype)
    if dtype.is_float:
        return saturated(maths.cast(value, dtype)) if source.bits > 8 else maths.cast(value, dtype)
    if source.bits > dtype.bits or (source.is_float and dtype.bits < 32):
        value = maths.cast(value, F32) if source.is_float and dtype.bits == 16 else value
        low, high = dtype.limits
        value = maths.min(value if source.is_unsigned else maths.max(value, low), high)
    return maths.cast(value, dtype)


def cast(x: formulas.Tensor, dtype: DType) -> formulas.Tensor:
    return x if x.dtype is dtype else elementwise(lambda it: cast_value(it, dtype), x, dtype=dtype)


def for_arithmetic(x: formulas.Tensor) -> formulas.Tensor:
    """The vector unit has no arithmetic on 8 bits, so TBE computes on those as float16."""
    return cast(x, F16) if x.dtype.bits <= 8 else x


def as_float(x: formulas.Tensor) -> formulas.Tensor:
    return x if x.dtype.is_float else cast(x, F16 if x.dtype.bits <= 8 else F32)


def number(value: Any, dtype: DType) -> Any:
    """A scalar operand, in the dtype of the tensor that it goes with."""
    if isinstance(value, Tensor):
        refuse(Kind.TYPE, "this takes a scalar, not a tensor", "use the call for two tensors, such as `vmul`")
    found = to_ir(value)
    if dtype is I32 and isinstance(found, float):
        found = max(min(found, dtype.limits[1]), dtype.limits[0])
    return saturated(wrap(ir.cast(found, dtype)))


def check_shapes(name: str, operands: Sequence[formulas.Tensor]) -> None:
    shapes = [it.shape for it in operands]
    if other := next((it for it in shapes if not dims.same_shape(it, shapes[0])), None):
        cause = f"`{name}` needs tensors of one shape, not {dims.show(shapes[0])} and {dims.show(other)}"
        if dims.is_static(*shapes[0], *other):
            refuse(Kind.SHAPE, cause, "call `broadcast` first")
        raise dims.Undecided(cause, formulas.current_span())


def check_dtypes(name: str, operands: Sequence[formulas.Tensor]) -> None:
    if len(dtypes := dict.fromkeys(it.dtype.name for it in operands)) > 1:
        cause = f"`{name}` needs tensors of one dtype, not {' and '.join(dtypes)}"
        refuse(Kind.TYPE, cause, "call `cast_to` first")


def mapped(
    name: str,
    function: Callable[..., Any],
    *tensors: Any,
    prepare: Callable[[formulas.Tensor], formulas.Tensor] = for_arithmetic,
    dtype: DType | None = None,
) -> Tensor:
    """The call `name`, which applies a function to tensors of one shape and dtype."""
    operands = list(map(prepare, inners_of(tensors)))
    check_shapes(name, operands)
    check_dtypes(name, operands)
    return Tensor(elementwise(function, *operands, dtype=dtype, name=name))


def unchanged(x: formulas.Tensor) -> formulas.Tensor:
    return x


def axis_in(axis: Any, rank: int) -> int:
    with located(formulas.current_span()):
        return dims.axis_of(int(axis), rank)
