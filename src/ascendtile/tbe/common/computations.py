"""The helpers of CANN's `impl.util` that take the DSL's tensors."""

from ascendtile.hardware.dtypes import I32
from ascendtile.language import maths

from ..dsl.operands import cast, mapped
from ..tvm.expr import dtype_of
from ..tvm.tensor import Tensor, inner_of
from .context import in_static


def reuse_input_as_output(output_buffer: Tensor, input_buffer: Tensor, kernel_name: str) -> None:
    """The engine gives a result memory of its own, as other nodes may still read the input."""


def uint8_int8_overflow_proc(x: Tensor, x_dtype: str) -> Tensor:
    """A cast that wraps, where `cast_to` stops at the limits."""
    dtype, whole = dtype_of(x_dtype), Tensor(cast(inner_of(x), I32))
    return mapped("wrap", lambda it: maths.cast(it, dtype), whole, dtype=dtype)


int_cast_to_b8 = reduce_int_cast_to_b8 = uint8_int8_overflow_proc


def sign(input_data: Tensor) -> Tensor:
    return mapped("sign", maths.sign, input_data)


def check_batchmatmul_fuse(input_tensor: Tensor) -> bool:
    return False


only_static_support = in_static
