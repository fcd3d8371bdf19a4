"""Integer ops that take several vector instructions."""

from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import I64
from ascendtile.ops import elementwise
from ascendtile.ops import integers as records
from ascendtile.ops.checks import require_dtype, require_held
from ascendtile.ops.dtypes import INTEGERS
from ascendtile.ops.record import In, InOrScalar, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..vector.evaluation import compute
from ..vector.exact_casts import converted, converted_exactly
from ..vector.integer_maths import apply
from ..vector.operands import operands
from ..vector.views import matched
from .registry import lowers


def integer_op(b: Emitter, symbol: str, dst: ir.Region, *sources: Any) -> None:
    with operands(b, dst, *sources) as (target, *values):
        compute(b, target, values, partial(apply, symbol))


@lowers(records.convert)
def convert(b: Emitter, dst: Out, src: In, fits: bool) -> None:
    with matched(b, [dst, src]) as (target, source):
        compute(b, target, [source], partial(converted_exactly if fits else converted, dtype=dst.dtype))


@lowers(records.floordiv, "//")
@lowers(records.floormod, "%")
def divide(symbol: str, b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    for source in (src0, src1):
        require_held(b, source, dst.dtype)
    if not isinstance(src1, ir.Region | ir.Broadcast):
        b.require(
            ir.negation(ir.equal(ir.cast(src1, dst.dtype), 0)), Kind.ILLEGAL, "a tile is divided by zero"
        )
    integer_op(b, symbol, dst, src0, src1)


@lowers(elementwise.bitwise_lshift, "<<")
@lowers(elementwise.bitwise_rshift, ">>")
def shift(symbol: str, b: Emitter, dst: Out, src0: In, scalarValue: InOrScalar) -> None:
    """The count keeps its own dtype, in which it cannot wrap into range."""
    if isinstance(src0, ir.Region):
        require_dtype(src0, dst.dtype)
    if isinstance(scalarValue, ir.Region):
        require_dtype(scalarValue, *INTEGERS)
    elif not isinstance(scalarValue, ir.Broadcast):
        _require_count(b, scalarValue)
    with operands(b, dst, src0, scalarValue, mixed=True) as (target, source, count):
        count = count if isinstance(scalarValue, ir.Region | ir.Broadcast) else ir.as_expr(scalarValue)
        compute(b, target, [source, count], partial(apply, symbol))


def _require_count(b: Emitter, count: Scalar) -> None:
    require_held(b, count, I64, wraps=True)
    if isinstance(value := ir.as_expr(count), ir.Const) and value.value < 0:
        raise Error(Kind.ILLEGAL, f"a shift by {value.value} bits")
