"""Other formulas for a product, which suit the cube better. `restating.py` decides where they pay."""

from collections.abc import Callable, Sequence
from functools import reduce as fold
from operator import add
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F32, I8, I32
from ascendtile.language import maths

from ..formulas import Map, Reduce, Tensor, compute, defined, reduce
from ..launches import IsStored
from ..offsets import flattened, unflattened
from ..rewriting import Restatement
from ..sizes import axis_of, length_of, size_of
from .operands import Product, axes_in, element_of, unwidened

DIGITS = 3
_BASE = 128.0
_EXPONENT_BITS = 0x7F800000
_GREATEST_BF16 = 3.3895313892515355e38
_MOST_ADDENDS = 8


def _load(tensor: Tensor, indices: Sequence[ir.Int]) -> ir.Load:
    return ir.Load(tensor, tuple(indices), tensor.dtype)


def _tensor(name: str, axes: Sequence[ir.Var], value: ir.Expr, dtype: DType | None = None) -> ir.Load:
    """The element, at these axes, of a new tensor that holds the value."""
    shape = tuple(map(length_of, axes))
    return _load(defined(name, shape, dtype or value.dtype, Map(tuple(axes), value)), axes)


def _sum(product: Product, left: ir.Expr, right: ir.Expr, dtype: DType | None = None) -> Tensor:
    formula, like = product.formula, product.tensor
    term = ir.binary("*", *(ir.cast(it, formula.value.dtype) for it in (left, right)))
    return defined(
        like.name, like.shape, dtype or like.dtype, Reduce(formula.axes, formula.reduced, "+", term)
    )


def _result(product: Product, value: ir.Expr) -> Tensor:
    like = product.tensor
    stored = value if value.dtype is F32 and like.dtype.is_float else ir.cast(value, like.dtype)
    return defined(like.name, like.shape, like.dtype, Map(product.formula.axes, stored))


def with_factors(product: Product, left: ir.Expr, right: ir.Expr) -> Tensor:
    if product.scale is None:
        return _sum(product, left, right)
    total = _load(_sum(product, left, right, product.formula.value.dtype), product.formula.axes)
    return _result(product, ir.binary("*", total, product.scale))


def in_int32(product: Product, left: ir.Load, right: ir.Load) -> Tensor:
    """The cube can store a product of int8 only as it has summed it."""
    formula, like = product.formula, product.tensor
    term = ir.cast(left, I32) * ir.cast(right, I32)
    total = defined(like.name, like.shape, I32, Reduce(formula.axes, formula.reduced, "+", term))
    return _result(product, _load(total, formula.axes))


def through(factor: ir.Expr, base: Tensor) -> ir.Load:
    """A factor that is a view, as an element of the tensor that it views."""
    load = unwidened(factor)
    while isinstance(load, ir.Load) and isinstance(load.buffer, Tensor) and load.buffer is not base:
        load = unwidened(element_of(load.buffer, load.indices))
    assert isinstance(load, ir.Load)
    return load


def as_matrix(product: Product, factor: ir.Expr, dtype: DType) -> ir.Load:
    """The factor as a dense tensor of its own."""
    own, formula = product.own_axes(factor), product.formula
    shared = [it for it in formula.axes if it in axes_in(factor) and it not in own]
    order = (*own, *formula.reduced) if factor is product.left else (*formula.reduced, *own)
    return _tensor("operand", (*shared, *order), ir.cast(unwidened(factor), dtype))


def converted(tensor: Tensor, dtype: DType) -> Tensor:
    return compute(tensor.shape, lambda *at: maths.cast(tensor[at], dtype), name=tensor.name)


def with_pitch(tensor: Tensor, pitch: int, wider: int) -> Tensor:
    """The same tensor, as a view of a copy in which each run of `pitch` elements has room for `wider`."""

    def padded(row: Any, col: Any) -> Any:
        position = ir.as_expr(row * pitch + col)
        element = _load(tensor, unflattened(position, tensor.shape))
        return ir.select(col < pitch, element, 0)

    axes = axis_of(tensor.size // pitch), axis_of(wider)
    copy = _tensor(tensor.name, axes, padded(*axes)).buffer
    assert isinstance(copy, Tensor)
    indices = tuple(map(axis_of, tensor.shape))
    position = flattened(indices, tensor.shape).to_expr()
    return defined(
        tensor.name,
        tensor.shape,
        tensor.dtype,
        Map(indices, _load(copy, unflattened(position, (axes[0].length, pitch)))),
    )


def parts_of(tensor: Tensor) -> list[Tensor]:
    """Three tensors of bfloat16 that add up to this one of float32, to within its own rounding.

    Each part is rounded towards zero by enough to leave a rest. So no part of a number is 0 or has another
    sign, and a product with an infinity is what it would have been.
    """

    def leading(rest: Tensor) -> Tensor:
        return compute(tensor.shape, lambda *at: maths.cast(rest[at] * (1 - 1.01 * 2**-8), BF16), name="part")

    def without(rest: Tensor, part: Tensor) -> Tensor:
        bound = _GREATEST_BF16
        return compute(
            tensor.shape, lambda *at: rest[at] - maths.clamp(maths.cast(part[at], F32), -bound, bound)
        )

    rest = without(tensor, first := leading(tensor))
    return [first, second := leading(rest), converted(without(rest, second), BF16)]


def sum_of_products(product: Product, pairs: Sequence[tuple[ir.Expr, ir.Expr]]) -> Tensor:
    terms = (_load(_sum(product, *pair, F32), product.formula.axes) for pair in pairs)
    return _result(product, fold(add, terms))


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


def digits_of(x: Tensor, batch: int) -> Digits:
    """It keeps 21 bits from a row's highest down. A row with an infinity keeps only its infinities."""
    scale, bound = _units(x)[1], _BASE - _BASE**-2
    rests = [compute(x.shape, lambda *at: maths.clamp(x[at] * scale[at[:-1]], -bound, bound))]
    while len(rests) < DIGITS:
        rests.append(compute(x.shape, lambda *at, it=rests[-1]: (it[at] - maths.trunc(it[at])) * _BASE))

    def digit(*at: Any) -> Any:
        which, place = at[batch], (*at[:batch], *at[batch + 1 :])
        value = maths.cast(maths.round(rests[-1][place]), I8)
        for number in reversed(range(DIGITS - 1)):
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
    return Digits(compute((*x.shape[:batch], DIGITS, *x.shape[batch:]), digit, name="digits"), unit, total)


def in_digits(
    product: Product, floats: ir.Expr, affine: Affine, cut: Callable[[Tensor, int], Digits]
) -> Restatement:
    """The cube multiplies the weights as they are, exactly, by the digits of the other factor."""
    formula, own = product.formula, product.own_axes(floats)
    batch = [it for it in formula.axes if it in axes_in(floats) and it not in own]
    rows, which = (*batch, *own), axis_of(DIGITS, "digit")
    x = unwidened(floats)
    if not (isinstance(x, ir.Load) and x.indices == (*rows, *formula.reduced)):
        x = _tensor("rows", (*rows, *formula.reduced), x)
    assert isinstance(x.buffer, Tensor)
    digits, unit, total = cut(x.buffer, len(batch))
    axes = (*batch, which, *own, *(it for it in formula.axes if it not in rows))
    digit = _load(digits, (*batch, which, *own, *formula.reduced))
    term = ir.cast(digit, I32) * ir.cast(affine.weight, I32)
    sums = defined(
        product.tensor.name, tuple(map(length_of, axes)), I32, Reduce(axes, formula.reduced, "+", term)
    )
    places = (ir.substitute(ir.cast(_load(sums, axes), F32), {which: at}) for at in reversed(range(DIGITS)))
    value = fold(lambda low, high: low * (1 / _BASE) + high, places)
    value = value if affine.slope is None else value * affine.slope
    value = value if affine.offset is None else value + affine.offset * _load(total, rows)
    value = value * _load(unit, rows)
    value = value if product.scale is None else value * product.scale
    return Restatement(_result(product, value), (sums, unit, total))


def addends_of(tensor: Tensor) -> list[Tensor]:
    """The sums that a tensor adds up element by element, or else the tensor itself."""

    def terms(value: ir.Expr) -> list[ir.Expr]:
        is_sum = isinstance(value, ir.Binary) and value.op == "+"
        return (
            [*terms(value.left), *terms(value.right)] if isinstance(value, ir.Binary) and is_sum else [value]
        )

    if not isinstance(formula := tensor.formula, Map):
        return [tensor]
    loads = terms(formula.value)
    sums = [it.buffer for it in loads if isinstance(it, ir.Load) and it.indices == formula.axes]
    found = [
        it
        for it in sums
        if isinstance(it, Tensor) and it.shape == tensor.shape and isinstance(it.formula, Reduce)
    ]
    return found if len(found) == len(loads) > 1 else [tensor]


def split_depth(tensor: Tensor, length: int, dtype: DType) -> Restatement:
    """The sum of partial products, each over so much of the one reduced axis. Cores can share them."""
    formulas = [it.formula for it in addends_of(tensor) if isinstance(it.formula, Reduce)]
    count, rest = divmod(size_of(formulas[0].reduced[0]), length)

    def partial(parts: int, depth: int, first: int) -> Tensor:
        part, step, axes = axis_of(parts, "part"), axis_of(depth, "k"), formulas[0].axes
        shape, sums = (parts, *tensor.shape), []
        for it in formulas:
            moved = {**dict(zip(it.axes, axes, strict=True)), it.reduced[0]: first + part * length + step}
            formula = Reduce((part, *axes), (step,), "+", ir.substitute(it.value, moved))
            sums.append(_load(defined(tensor.name, shape, it.value.dtype, formula), formula.axes))
        whole = _tensor(tensor.name, (part, *axes), ir.cast(fold(add, sums), dtype)).buffer
        assert isinstance(whole, Tensor)
        return whole

    stored = partial(count, length, 0), *([partial(1, rest, count * length)] if rest else [])
    summed = stored[0]
    if count > _MOST_ADDENDS:
        summed = reduce("sum", (1, *tensor.shape), (count,), lambda _, *at: stored[0][(at[-1], *at[:-1])])
    terms = [(it, part) for it in (summed, *stored[1:]) for part in range(it.shape[0])]
    total = compute(
        tensor.shape,
        lambda *at: fold(add, (it[(part, *at)] for it, part in terms)),
        tensor.dtype,
        tensor.name,
    )
    return Restatement(total, stored)
