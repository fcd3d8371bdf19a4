"""Elementwise ops that are one vector instruction, or nearly."""

from typing import Any

from ascendtile.hardware.dtypes import F16, F32
from ascendtile.ir import Broadcast, Mode, Region, cast, unary
from ascendtile.ops import elementwise as records
from ascendtile.ops.checks import require_finite_factor, require_held
from ascendtile.ops.dtypes import NUMBERS
from ascendtile.ops.record import In, InOrNumber, InOrScalar, InOut, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..vector.operands import is_tile, operands, splat
from ..vector.repeats import elementwise, move
from ..vector.scaling import divide, multiply
from ..vector.terms import OPERATORS
from ..vector.views import Source, View
from .integers import integer_op
from .registry import lowers


@lowers(records.exp, "Exp")
@lowers(records.ln, "Ln")
@lowers(records.absolute, "Abs")
@lowers(records.sqrt, "Sqrt")
@lowers(records.rsqrt, "Rsqrt")
@lowers(records.reciprocal, "Reciprocal")
@lowers(records.relu, "Relu")
def one_source(instruction: str, b: Emitter, dst: Out, src0: In) -> None:
    if instruction == "Abs" and dst.dtype.is_integer:
        integer_op(b, "abs", dst, src0)
        return
    with operands(b, dst, src0) as (target, source):
        elementwise(b, instruction, target, [source])


def _subtract_scalar(b: Emitter, dst: View, src: Source, scalar: Any) -> None:
    elementwise(b, "Adds", dst, [src], unary("-", cast(scalar, dst.dtype)))


_WITH_SCALAR = {"Sub": _subtract_scalar, "Mul": multiply, "Div": divide}
"""The instructions whose form with a scalar is missing, or needs care."""


@lowers(records.add, "Add")
@lowers(records.sub, "Sub")
@lowers(records.mul, "Mul")
@lowers(records.div, "Div")
@lowers(records.maximum, "Max")
@lowers(records.minimum, "Min")
def two_sources(instruction: str, b: Emitter, dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    if instruction not in ("Sub", "Div") and not isinstance(src0, Region | Broadcast):
        src0, src1 = src1, src0
    for source in (src0, src1):
        require_held(b, source, dst.dtype, wraps=instruction not in ("Max", "Min"))
    if dst.dtype not in NUMBERS:
        integer_op(b, OPERATORS[instruction], dst, src0, src1)
        return
    with operands(b, dst, src0, src1) as (target, left, right):
        if is_tile(left) and is_tile(right):
            elementwise(b, instruction, target, [left, right])
        elif not is_tile(left):
            elementwise(b, instruction, target, [splat(b, target, left), right])
        elif instruction in _WITH_SCALAR:
            _WITH_SCALAR[instruction](b, target, left, src1)
        else:
            elementwise(b, f"{instruction}s", target, [left], right)


@lowers(records.leaky_relu)
def leaky_relu(b: Emitter, dst: Out, src0: In, scalar_value: Scalar) -> None:
    require_finite_factor(b, scalar_value, dst.dtype)
    with operands(b, dst, src0, scalar_value) as (target, source, slope):
        elementwise(b, "LeakyRelu", target, [source], slope)


@lowers(records.axpy)
def axpy(b: Emitter, dst: InOut, src0: In, scalar_value: Scalar) -> None:
    require_finite_factor(b, scalar_value, src0.dtype)
    with operands(b, dst, src0, mixed=(dst.dtype, src0.dtype) == (F32, F16)) as (target, source):
        elementwise(b, "Axpy", target, [source], cast(scalar_value, src0.dtype), mode=Mode.UPDATE)


@lowers(records.mul_add_dst)
def mul_add_dst(b: Emitter, dst: InOut, src0: In, src1: In) -> None:
    widening = (dst.dtype, src0.dtype, src1.dtype) == (F32, F16, F16)
    with operands(b, dst, src0, src1, mixed=widening) as (target, *sources):
        elementwise(b, "MulAddDst", target, sources, mode=Mode.UPDATE)


@lowers(records.materialise)
def materialise(b: Emitter, dst: Out, src: InOrScalar) -> None:
    with operands(b, dst, src) as (target, source):
        move(b, target, source)
