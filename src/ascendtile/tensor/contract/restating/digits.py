"""16-bit floats times dequantised int8 weights, as an exact product of int8. The weights stay as they are.

Each row of the floats is cut into int8 digits, and the weights' scales and offsets apply to the sums.
"""

from collections.abc import Callable, Sequence
from functools import reduce as fold
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import Chip, DType
from ascendtile.hardware.dtypes import BF16, F16, F32, I8, I32
from ascendtile.language import maths

from ...formulas import Map, Tensor, compute, reduce
from ...launches import IsStored
from ...nests import typical_volume
from ...rewriting import Restatement
from ...sizes import axis_of
from ..blocking import pass_cycles
from ..matrices import Form
from ..operands import Product, axes_in, element_of, unwidened
from .terms import dense_cycles, element, in_place_of, mapped, summed

_DIGITS = 3
_BASE = 128.0
_EXPONENT_BITS = 0x7F800000


class Affine(NamedTuple):
    """`weight * slope + offset`, where only the int8 weight depends on the reduced axes."""

    weight: ir.Load
    slope: ir.Expr | None = None
    offset: ir.Expr | None = None


def affine_in(value: ir.Expr, reduced: Sequence[ir.Var], is_stored: IsStored) -> Affine | None:
    value = unwidened(value)
    if isinstance(value, ir.Load) and isinstance(tensor := value.buffer, Tensor):
        if tensor.dtype is I8:
            return Affine(value)
        is_open = isinstance(tensor.formula, Map) and tensor.dtype.is_float and not is_stored(tensor)
        return affine_in(element_of(tensor, value.indices), reduced, is_stored) if is_open else None
    if not (isinstance(value, ir.Binary) and value.op in ("+", "-", "*") and value.dtype is F32):
        return None
    moving, fixed = value.left, _without_views(value.right, reduced, is_stored)
    if fixed is None and value.op != "-":
        moving, fixed = value.right, _without_views(value.left, reduced, is_stored)
    if fixed is None or not (inner := affine_in(moving, reduced, is_stored)):
        return None
    if value.op == "*":
        slope = fixed if inner.slope is None else inner.slope * fixed
        return Affine(inner.weight, slope, None if inner.offset is None else inner.offset * fixed)
    start = ir.const(0, F32) if inner.offset is None else inner.offset
    return inner._replace(offset=ir.binary(value.op, start, fixed))


def _without_views(value: ir.Expr, reduced: Sequence[ir.Var], is_stored: IsStored) -> ir.Expr | None:
    """The value in float32, if it does not depend on the reduced axes. A broadcast may hide that."""
    while not ir.variables(value).isdisjoint(reduced):
        load = unwidened(value)
        tensor = load.buffer if isinstance(load, ir.Load) else None
        if not (isinstance(tensor, Tensor) and isinstance(tensor.formula, Map)) or is_stored(tensor):
            return None
        assert isinstance(load, ir.Load)
        value = element_of(tensor, load.indices)
    return ir.cast(value, F32)


class Digits(NamedTuple):
    """Each row of a matrix of floats, as a unit times int8 digits to the base 128."""

    digits: Tensor
    """The axes are the batch, the digit, the row, and the place in the row."""
    unit: Tensor
    total: Tensor
    """The row's sum, in units."""


def _units(x: Tensor) -> tuple[Tensor, Tensor]:
    """A power of two for each row, of which its elements are under 128 times as large; and its inverse."""
    most = reduce("max", x.shape[:-1], x.shape[-1:], lambda *at: maths.abs(maths.cast(x[at], F32)), F32)

    def power(*at: Any) -> Any:
        exact = maths.reinterpret(F32, maths.reinterpret(I32, most[at]) & _EXPONENT_BITS)
        return maths.if_then_else(maths.isnan(most[at]), most[at], maths.max(exact, 2.0**-119) * (2 / _BASE))

    unit = compute(most.shape, power, name="unit")
    return unit, compute(most.shape, lambda *at: 1 / maths.min(unit[at], 2.0**121))


def digits_of(given: Tensor, dtype: DType, batch: int) -> Digits:
    """It keeps 21 bits from a row's highest down. A row with an infinity keeps only its infinities."""
    # The two sets of units below must agree, so both see the rounded values.
    x = compute(given.shape, lambda *at: maths.cast(given[at], dtype), name=given.name)
    scale, bound = _units(x)[1], _BASE - _BASE**-2
    rests = [compute(x.shape, lambda *at: maths.clamp(x[at] * scale[at[:-1]], -bound, bound))]
    while len(rests) < _DIGITS:
        rests.append(compute(x.shape, lambda *at, it=rests[-1]: (it[at] - maths.trunc(it[at])) * _BASE))

    def digit(*at: Any) -> Any:
        which, place = at[batch], (*at[:batch], *at[batch + 1 :])
        value = maths.cast(maths.round(rests[-1][place]), I8)
        for number in reversed(range(_DIGITS - 1)):
            value = maths.if_then_else(which == number, maths.cast(rests[number][place], I8), value)
        return value

    # With a unit of its own, each row's figures need not wait for the digits, and so share their launch.
    unit, inverse = _units(x)
    summed = reduce("sum", unit.shape, x.shape[-1:], lambda *at: x[at], F32)
    total = compute(
        unit.shape,
        lambda *at: maths.if_then_else(
            maths.isinf(summed[at]), maths.sign(summed[at]) * bound, summed[at] * inverse[at]
        ),
        name="total",
    )
    return Digits(compute((*x.shape[:batch], _DIGITS, *x.shape[batch:]), digit, name="digits"), unit, total)


def in_digits(
    product: Product, is_stored: IsStored, cut: Callable[[Tensor, DType, int], Digits], chip: Chip
) -> Restatement | None:
    """`cut` is `digits_of`, shared between the products that have an operand in common."""
    if len(product.formula.reduced) > 1 or not product.can_use(I8):
        return None
    sides = list(zip((product.left, product.right), product.chains(is_stored), strict=True))
    for (floats, chain), (weights, _) in (sides, sides[::-1]):
        if chain and chain[-1].dtype in (F16, BF16) and product.extent(weights) > 1:
            affine = affine_in(weights, product.formula.reduced, is_stored)
            if affine and _pays(product, floats, weights, chip):
                return _restated(product, floats, chain[-1], affine, cut)
    return None


def _pays(product: Product, floats: ir.Expr, weights: ir.Expr, chip: Chip) -> bool:
    """Else the weights are converted first. The vector cores would multiply a single row as they do that."""
    converting = pass_cycles(3 * typical_volume(axes_in(weights)), chip)
    multiplying = dense_cycles(product, floats, Form(F16, product.depth), 2, chip)
    moved = 7 * typical_volume(axes_in(floats)), 14 * typical_volume(product.formula.axes)
    exact = dense_cycles(product, floats, Form(I8, product.depth), 4, chip, _DIGITS)
    return sum(pass_cycles(it, chip) for it in moved) + exact < converting + (
        converting if product.has_vector else multiplying
    )


def _restated(
    product: Product,
    floats: ir.Expr,
    source: Tensor,
    affine: Affine,
    cut: Callable[[Tensor, DType, int], Digits],
) -> Restatement:
    formula, own, x = product.formula, product.own_axes(floats), unwidened(floats)
    batch = [it for it in formula.axes if it in axes_in(floats) and it not in own]
    rows, which = (*batch, *own), axis_of(_DIGITS, "digit")
    is_dense = isinstance(x, ir.Load) and x.indices == (*rows, *formula.reduced)
    matrix = x.buffer if isinstance(x, ir.Load) and is_dense else mapped("rows", (*rows, *formula.reduced), x)
    assert isinstance(matrix, Tensor)
    digits, unit, total = cut(matrix, source.dtype, len(batch))
    axes = (*batch, which, *own, *(it for it in formula.axes if it not in rows))
    term = ir.cast(element(digits, (*batch, which, *own, *formula.reduced)), I32) * ir.cast(
        affine.weight, I32
    )
    sums = summed(product.tensor.name, axes, formula.reduced, term)
    places = (
        ir.substitute(ir.cast(element(sums, axes), F32), {which: at}) for at in reversed(range(_DIGITS))
    )
    value = fold(lambda low, high: low * (1 / _BASE) + high, places)
    value = value if affine.slope is None else value * affine.slope
    value = value if affine.offset is None else value + affine.offset * element(total, rows)
    return Restatement(in_place_of(product, value * element(unit, rows)), (source, sums, unit, total))
