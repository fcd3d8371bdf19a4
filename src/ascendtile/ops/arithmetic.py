"""Elementwise ops that are one vector instruction, or nearly."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I32
from ascendtile.ir import Mode, cast, unary

from .checks import require_finite_factor, require_held
from .dtypes import FLOATS, NUMBERS
from .emitter import Emitter
from .lowering.operands import is_tile, operands, splat
from .lowering.scaling import divide, multiply
from .lowering.vector import Source, elementwise, move
from .lowering.views import View
from .record import In, InOrScalar, InOut, Out, Rows, Scalar, op


def _define_unary(name: str, instruction: str, dtypes: Sequence[DType], reference: Any, text: str) -> None:
    def lower(b: Emitter, dst: Out, src0: In) -> None:
        with operands(b, dst, src0) as (target, source):
            elementwise(b, instruction, target, [source])

    lower.__doc__ = text
    op(f"tile.{name}", dtypes=dtypes, rows=Rows.INDEPENDENT, reference=reference)(lower)


_define_unary("exp", "Exp", FLOATS, np.exp, "e to the power of each element.")
_define_unary("ln", "Ln", FLOATS, np.log, "The natural logarithm.")
_define_unary("abs", "Abs", FLOATS, np.abs, "The magnitude.")
_define_unary("sqrt", "Sqrt", FLOATS, np.sqrt, "The square root.")
_define_unary("rsqrt", "Rsqrt", FLOATS, lambda x: x**-0.5, "One over the square root; coarse on the chip.")
_define_unary(
    "reciprocal", "Reciprocal", FLOATS, lambda x: 1 / x, "One over each element; coarse on the chip."
)
_define_unary("relu", "Relu", (*FLOATS, I32), lambda x: np.maximum(x, 0), "Zero in place of negative values.")

ScalarForm = Callable[[Emitter, View, Source, Any], None]


def _define_binary(
    name: str, dtypes: Sequence[DType], with_scalar: ScalarForm | None, reference: Any, text: str
) -> None:
    instruction = name.capitalize()

    def lower(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
        for source in (src0, src1):
            require_held(b, source, dst.dtype, wraps=name not in ("max", "min"))
        with operands(b, dst, src0, src1) as (target, left, right):
            if is_tile(left) and is_tile(right):
                elementwise(b, instruction, target, [left, right])
            elif not is_tile(left):
                elementwise(b, instruction, target, [splat(b, target, left), right])
            elif with_scalar:
                with_scalar(b, target, left, src1)
            else:
                elementwise(b, f"{instruction}s", target, [left], right)

    lower.__doc__ = text
    op(f"tile.{name}", dtypes=dtypes, rows=Rows.INDEPENDENT, reference=reference)(lower)


def _subtract_scalar(b: Emitter, dst: View, src: Source, scalar: Any) -> None:
    elementwise(b, "Adds", dst, [src], unary("-", cast(scalar, dst.dtype)))


_define_binary("add", NUMBERS, None, np.add, "`src0 + src1`.")
_define_binary("sub", NUMBERS, _subtract_scalar, np.subtract, "`src0 - src1`.")
_define_binary("mul", NUMBERS, multiply, np.multiply, "`src0 * src1`.")
_define_binary("div", FLOATS, divide, np.divide, "`src0 / src1`.")
_define_binary("max", NUMBERS, None, np.maximum, "The greater of `src0` and `src1`.")
_define_binary("min", NUMBERS, None, np.minimum, "The lesser of `src0` and `src1`.")


@op("tile.leaky_relu", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda x, a: np.where(x < 0, x * a, x))
def leaky_relu(b: Emitter, dst: Out, src0: In, scalar_value: Scalar) -> None:
    """Negative elements times `scalar_value`; the others as they are."""
    require_finite_factor(b, scalar_value, dst.dtype)
    with operands(b, dst, src0, scalar_value) as (target, source, slope):
        elementwise(b, "LeakyRelu", target, [source], slope)


@op("tile.axpy", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda y, x, a: y + a * x)
def axpy(b: Emitter, dst: InOut, src0: In, scalar_value: Scalar) -> None:
    """`dst += scalar_value * src0`. A float16 source may be added to float32."""
    require_finite_factor(b, scalar_value, src0.dtype)
    with operands(b, dst, src0, mixed=(dst.dtype, src0.dtype) == (F32, F16)) as (target, source):
        elementwise(b, "Axpy", target, [source], cast(scalar_value, src0.dtype), mode=Mode.UPDATE)


@op("tile.mul_add_dst", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda y, a, b: y + a * b)
def mul_add_dst(b: Emitter, dst: InOut, src0: In, src1: In) -> None:
    """`dst += src0 * src1`. float16 sources may be added to float32."""
    widening = (dst.dtype, src0.dtype, src1.dtype) == (F32, F16, F16)
    with operands(b, dst, src0, src1, mixed=widening) as (target, *sources):
        elementwise(b, "MulAddDst", target, sources, mode=Mode.UPDATE)


@op("tile.spread", rows=Rows.INDEPENDENT, public=False)
def spread(b: Emitter, dst: Out, src: InOrScalar) -> None:
    """Write out a vector that `T.Parallel` broadcasts."""
    with operands(b, dst, src) as (target, source):
        move(b, target, source)
