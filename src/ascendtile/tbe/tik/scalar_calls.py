"""The scalar unit's instructions, and printing."""

import re
from collections.abc import Callable
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F16, F32, I16, U16, U64
from ascendtile.ops import debug

from . import arguments
from .calls import call, declare
from .conversions import ROUNDINGS
from .program import Program
from .tensors import Tensor
from .values import combined, node_of


def _ones(p: Program, value: Any) -> Any:
    """Adds neighbouring fields of bits, which double in width at each step."""
    count = p.let("bits", ir.cast(value, U64))
    for width in (1, 2, 4, 8, 16, 32):
        fields = ir.const((2**64 - 1) // (2**width + 1), U64)
        low, high = (ir.binary("&", it, fields) for it in (count, ir.binary(">>", count, width)))
        count = p.let("bits", ir.binary("+", low, high))
    return count


def _leading_zeros(p: Program, value: Any) -> Any:
    smeared = p.let("bits", ir.cast(value, U64))
    for distance in (1, 2, 4, 8, 16, 32):
        smeared = p.let("bits", ir.binary("|", smeared, ir.binary(">>", smeared, distance)))
    return 64 - _ones(p, smeared)


def _root(p: Program, value: Any) -> Any:
    """That of an integer is exact, and is rounded down. The chip takes the magnitude first."""
    size = p.let("size", ir.unary("abs", value))
    estimate = ir.unary("sqrt", ir.cast(size, F32))
    if ir.as_expr(size).dtype.is_float:
        return estimate
    root = p.let("root", ir.maximum(ir.cast(estimate, U64), 1))
    better = p.let("root", (root + ir.cast(size, U64) // root) // 2)
    return better - ir.cast(ir.binary(">", better * better, ir.cast(size, U64)), U64)


_UNARY: dict[str, Callable[[Program, Any], Any]] = {
    "abs": lambda p, value: ir.unary("abs", value),
    "sqrt": _root,
    "countbit1": _ones,
    "countbit0": lambda p, value: 64 - _ones(p, value),
    "countleading0": _leading_zeros,
}


def _unary(function: Callable[[Program, Any], Any], p: Program, dst: Any, src: Any) -> None:
    arguments.variable(p, "dst", dst).assign(p.let("result", function(p, p.read(node_of(src)))))


def _binary(operator: str, p: Program, dst: Any, src0: Any, src1: Any) -> None:
    arguments.variable(p, "dst", dst).assign(combined(operator, p.read(node_of(src0)), p.read(node_of(src1))))


for _name, _function in _UNARY.items():
    declare(f"scalar_{_name}", _unary, _function)
for _name in ("max", "min"):
    declare(f"scalar_{_name}", _binary, _name)


def rounded(value: ir.Expr, rounding: str) -> ir.Expr:
    """A float as a whole number, by one of the roundings of `vconv`."""
    wide = ir.cast(value, F32)
    if rounding != "ROUND":
        return ir.unary({"FLOOR": "floor", "CEIL": "ceil", "TRUNC": "trunc"}.get(rounding, "round"), wide)
    whole = ir.unary("trunc", wide)
    return ir.binary("+", whole, ir.unary("trunc", (wide - whole) * 2))


def _rounded_to_odd(p: Program, value: ir.Expr) -> ir.Expr:
    """Of the two float16 on either side of a float32, the one whose last bit is set."""
    nearest = p.let("nearest", ir.cast(value, F16))
    bits, size = ir.reinterpret(nearest, U16), ir.unary("abs", ir.cast(nearest, F32))
    step = ir.cast(size < ir.unary("abs", value), I16) - ir.cast(size > ir.unary("abs", value), I16)
    return ir.reinterpret(ir.cast(ir.select(ir.equal(bits % 2, 0), bits + step, bits), U16), F16)


@call()
def scalar_conv(p: Program, round_mode: Any, dst: Any, src: Any) -> None:
    target = arguments.variable(p, "dst", dst)
    rounding = arguments.choice(p, "round_mode", round_mode or "", ROUNDINGS)
    value, dtype = ir.as_expr(p.let("value", p.read(node_of(src)))), target.node.dtype
    if value.dtype.is_float and dtype.is_integer:
        value = rounded(value, rounding)
    elif rounding == "ODD" and (value.dtype, dtype) == (F32, F16):
        value = _rounded_to_odd(p, value)
    elif rounding not in ("NONE", "RINT"):
        raise p.error(
            Kind.ARGUMENT, f"the conversion from {value.dtype} to {dtype} has no round_mode {round_mode!r}"
        )
    target.assign(value)


_CONVERSION = re.compile(r"(%[-+ #0]*\d*(?:\.\d*)?[hl]*[a-zA-Z])|%%")


def _print_elements(p: Program, conversion: str, tensor: Tensor) -> None:
    arguments.tensor(p, "a printed tensor", tensor, Memory.UB, Memory.GM)
    with p.loop(p.read(ir.product(tensor.extents)), "element") as index:
        offset, rest = p.read(tensor.place.offset), index
        for axis in reversed(tensor.axes):
            offset = offset + rest % p.read(axis.extent) * p.read(axis.stride)
            rest = rest // p.read(axis.extent)
        with p.when(index > 0):
            p.add(debug.printf(" "))
        p.add(debug.printf(conversion, p.let("value", tensor.place._replace(offset=offset).load())))


@call()
def printf(p: Program, format_string: str, *values: Any) -> None:
    """A tensor prints all its elements, each by the conversion that stands for it."""
    conversions = [match for match in _CONVERSION.finditer(format_string) if match[1]]
    if len(conversions) != len(values):
        raise p.error(
            Kind.ARGUMENT, f"the format takes {len(conversions)} values, and is given {len(values)}"
        )
    start, pending = 0, []
    for match, value in zip(conversions, values, strict=True):
        if not isinstance(value, Tensor):
            pending.append(value if isinstance(value, str) else p.read(node_of(value)))
            continue
        p.add(debug.printf(format_string[start : match.start()], *pending))
        _print_elements(p, match[1], value)
        start, pending = match.end(), []
    p.add(debug.printf(format_string[start:], *pending))
