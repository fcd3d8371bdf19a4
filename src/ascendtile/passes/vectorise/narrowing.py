"""Rewrites that keep every bit of a result, and drop conversions or compute in a narrower dtype.

int8(min(max(round(x), -128), 127))   ->   int8(round(x)), which is one conversion
float16(float32(a) + float32(b))      ->   a + b
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, F16, F32, I16, I32
from ascendtile.ops.dtypes import MOVABLE, WHOLE_UP_TO

Varies = Callable[[ir.Expr], object]
"""Whether a value differs between elements."""

_WRAPPING = frozenset({"+", "-", "*", "&", "|", "^"})
"""The low bits of their results depend only on the low bits of their operands."""
_EXTREMES = ("min", "max")


@dataclass(frozen=True, slots=True)
class Whole(ir.Unary):
    """A rounding whose zeros may lose their sign, which makes it one instruction."""


def fits(value: ir.Expr, dtype: DType) -> bool:
    """Whether a dtype holds every value of an integer exactly."""
    low, high = ir.bounds(value)
    least, greatest = (-WHOLE_UP_TO[dtype], WHOLE_UP_TO[dtype]) if dtype.is_float else dtype.limits
    return least <= low and high <= greatest


def saturates(dtype: DType) -> bool:
    """Whether a float's conversion to this dtype does."""
    return dtype.is_integer and (dtype.bits == 8 or not dtype.is_unsigned)


def unwidened(value: ir.Expr) -> ir.Expr:
    """The same number, from before any conversions that could not change it."""
    if type(value) is not ir.Cast or value.dtype is BOOL:
        return value
    source = value.operand
    is_exact = value.dtype is F32 if source.dtype.is_float else fits(source, value.dtype)
    return unwidened(source) if is_exact and source.dtype.bits <= value.dtype.bits else value


def narrow_comparison(op: str, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    """A comparison of the numbers as they were before they were widened, if one dtype holds both."""
    dtype = unwidened(right if isinstance(left, ir.Const) else left).dtype
    if dtype is not F16 and not (dtype.is_integer and dtype.bits <= 16):
        return ir.binary(op, left, right)
    a, b = _exactly(left, dtype), _exactly(right, dtype)
    return ir.binary(op, left, right) if a is None or b is None else ir.binary(op, a, b)


def _exactly(value: ir.Expr, dtype: DType) -> ir.Expr | None:
    if isinstance(value, ir.Const):
        is_held = (dtype.is_float or math.isfinite(value.value)) and ir.const(
            value.value, dtype
        ).value == value.value
        return ir.const(value.value, dtype) if is_held else None
    source = unwidened(value)
    is_held = source.dtype is dtype or (not source.dtype.is_float and fits(source, dtype))
    return ir.cast(source, dtype) if is_held else None


def narrow_cast(value: ir.Expr, dtype: DType, varies: Varies) -> ir.Expr:
    source = unwidened(value)
    # Between integers a conversion wraps, where that of a float would saturate.
    value = source if dtype.is_float or source.dtype.is_float == value.dtype.is_float else value
    match value:
        case ir.Select(test, ir.Const() as a, ir.Const() as b) if (
            dtype in MOVABLE and not value.dtype.is_float
        ):
            return ir.Select(test, ir.cast(a, dtype), ir.cast(b, dtype), dtype)
        case ir.Cast(operand) if operand.dtype.is_float and saturates(value.dtype) and saturates(dtype):
            low, high = _clamps(operand)[1:]
            if all(it.limits[0] <= low and high <= it.limits[1] for it in (dtype, value.dtype)):
                value = operand
    if value.dtype.is_float and dtype.is_integer:
        return ir.cast(
            _with_plain_zeros(_saturated(value, dtype) if saturates(dtype) else value, varies), dtype
        )
    if value.dtype is F32 and dtype is F16:
        found = _in_half(value, varies)
    else:
        found = _in_fewer_bits(value, dtype, varies) if value.dtype.is_integer else None
    return ir.cast(value if found is None else found, dtype)


def _clamps(value: ir.Expr) -> tuple[ir.Expr, float, float]:
    """What is left of a float without its outermost constant limits, and the range that they keep it in."""
    if isinstance(value, ir.Binary) and value.op in _EXTREMES:
        for inner, limit in ((value.left, value.right), (value.right, value.left)):
            if isinstance(limit, ir.Const) and not math.isnan(limit.value):
                core, low, high = _clamps(inner)
                pick = min if value.op == "min" else max
                return core, pick(low, limit.value), pick(high, limit.value)
    return value, -math.inf, math.inf


def clamped_to(value: ir.Expr, dtype: DType) -> tuple[ir.Expr, int, int] | None:
    """An integer without its constant limits, and those limits, if they keep it within a dtype."""
    core, low, high = _clamps(value)
    return (core, int(low), int(high)) if dtype.limits[0] <= low and high <= dtype.limits[1] else None


def _saturated(value: ir.Expr, dtype: DType) -> ir.Expr:
    """A float that converts to the same integer. Its rounding comes last, where the conversion can do it."""
    # Both 16-bit floats hold every whole number in the range of a byte.
    if (
        isinstance(value, ir.Cast)
        and dtype.bits == 8
        and value.operand.dtype is F32
        and _is_whole(value.operand)
    ):
        value = value.operand
    core, low, high = _clamps(value)
    rounding = core if isinstance(core, ir.Unary) and core.op in ir.ROUNDINGS and _is_whole(value) else None
    core = core if rounding is None else rounding.operand
    if low > dtype.limits[0]:
        core = ir.binary("max", core, low)
    if high < dtype.limits[1]:
        core = ir.binary("min", core, high)
    return core if rounding is None else replace(rounding, operand=core)


def _is_whole(value: ir.Expr) -> bool:
    match value:
        case ir.Const(number):
            return not math.isfinite(number) or number % 1 == 0
        case ir.Binary("min" | "max" | "+" | "-" | "*", left, right):
            return _is_whole(left) and _is_whole(right)
        case ir.Cast(operand):
            return not operand.dtype.is_float or _is_whole(operand)
    return isinstance(value, ir.Unary) and value.op in ir.ROUNDINGS


def _with_plain_zeros(value: ir.Expr, varies: Varies) -> ir.Expr:
    """The value for a user that cannot tell the two zeros apart."""
    match value:
        case ir.Unary(op, operand, dtype) if op in ir.ROUNDINGS and varies(value):
            return Whole(op, operand, dtype)
        case ir.Binary("min" | "max" | "+" | "-" | "*", left, right):
            return replace(
                value, left=_with_plain_zeros(left, varies), right=_with_plain_zeros(right, varies)
            )
    return value


def _in_half(value: ir.Expr, varies: Varies, may_round: bool = True) -> ir.Expr | None:
    """A float32 rounded to float16, as float16 instructions compute it; None if they would round twice.

    Rounding keeps the order, so it may come before a choice. One sum or product of float16 rounds alike
    directly and by way of float32.
    """

    def same(*operands: ir.Expr, rounding: bool = may_round) -> list[ir.Expr]:
        found = [_in_half(it, varies, rounding) for it in operands]
        return [] if any(it is None for it in found) else [it for it in found if it is not None]

    if (exact := _exactly(value, F16)) is not None:
        return exact
    match value:
        case _ if not varies(value):
            return ir.cast(value, F16) if may_round else None
        case ir.Unary("abs", operand) if parts := same(operand):
            return ir.unary("abs", *parts)
        case ir.Binary("*", operand, ir.Const(-1)) if parts := same(operand):
            return ir.binary("*", parts[0], -1)
        case ir.Binary("min" | "max" as op, left, right) if parts := same(left, right):
            return ir.binary(op, *parts)
        case ir.Select(test, then, otherwise) if parts := same(then, otherwise):
            return ir.Select(test, parts[0], parts[1], F16)
        case ir.Binary("+" | "-" | "*" as op, left, right) if may_round:
            return ir.binary(op, *parts) if (parts := same(left, right, rounding=False)) else None
    return None


def _in_fewer_bits(value: ir.Expr, dtype: DType, varies: Varies) -> ir.Expr | None:
    """An integer that comes from narrow ones, computed in the narrowest dtype that gives the same `dtype`."""
    if not isinstance(value, ir.Binary | ir.Unary | ir.Select):
        return None
    if dtype.bits == 8 and (chosen := _choice_in_half(value, dtype, varies)) is not None:
        return chosen
    needed = dtype.bits if dtype.is_integer else 64
    for work in (I16, I32):
        is_enough = work.bits < value.dtype.bits and (fits(value, work) or needed <= work.bits)
        if is_enough and (found := _low_bits(value, work, varies, needed)) is not None:
            return found
    return None


def _choice_in_half(value: ir.Expr, dtype: DType, varies: Varies) -> ir.Expr | None:
    """A choice among bytes. They reach any other dtype by way of float16, so it is made there."""
    if isinstance(value, ir.Select) or (isinstance(value, ir.Binary) and value.op in _EXTREMES):
        names = ("then", "otherwise") if isinstance(value, ir.Select) else ("left", "right")
        parts = {name: _choice_in_half(getattr(value, name), dtype, varies) for name in names}
        return None if any(it is None for it in parts.values()) else replace(value, **parts, dtype=F16)  # type: ignore[arg-type]
    source = unwidened(value)
    is_byte = (source.dtype.bits == 8 or not varies(value)) and fits(source, dtype)
    return ir.cast(source, F16) if is_byte else None


def _low_bits(value: ir.Expr, dtype: DType, varies: Varies, needed: int = 64) -> ir.Expr | None:
    """The value as a narrower integer, if no wide one enters it. Only the `needed` low bits must be right."""

    def each(*operands: ir.Expr, bits: int = needed) -> list[ir.Expr]:
        found = [_low_bits(it, dtype, varies, bits) for it in operands]
        return [] if any(it is None for it in found) else [it for it in found if it is not None]

    if not varies(value):
        return ir.cast(value, dtype)
    match value:
        case ir.Cast(operand) if not operand.dtype.is_float and value.dtype is not BOOL:
            is_kept = fits(operand, value.dtype) or value.dtype.bits >= needed
            if is_kept and isinstance(operand, ir.Cast) and (parts := each(operand)):
                return parts[0]
            if is_kept and operand.dtype.bits <= dtype.bits:
                return ir.cast(operand, dtype)
        case ir.Binary(op, left, right) if _allows(op, left, right, dtype):
            parts = each(left, right, bits=needed if op in _WRAPPING else 64)
            return ir.binary(op, *parts) if parts else None
        case ir.Unary("~", operand) if parts := each(operand):
            return ir.unary("~", *parts)
        case ir.Unary("abs", operand) if fits(operand, dtype) and (parts := each(operand, bits=64)):
            return ir.unary("abs", *parts)
        case ir.Select(test, then, otherwise) if parts := each(then, otherwise):
            return ir.Select(test, parts[0], parts[1], dtype)
    return None


def _allows(op: str, left: ir.Expr, right: ir.Expr, dtype: DType) -> bool:
    """Whether an operation in a narrower dtype gives the low bits of its result."""
    if op in ("<<", ">>"):
        return isinstance(right, ir.Const) and right.value < dtype.bits and (op == "<<" or fits(left, dtype))
    return op in _WRAPPING or (op in (*_EXTREMES, "//", "%") and fits(left, dtype) and fits(right, dtype))
