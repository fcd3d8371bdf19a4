"""The vectoriser's shorter forms keep every bit: random expressions are evaluated before and after."""

import random

import numpy as np

from ascendtile import ir
from ascendtile.analysis.facts import Facts
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import BOOL, F16, F32, I8, I16, I32, I64, U8, U16
from ascendtile.passes.vectorise.domain import Domain
from ascendtile.passes.vectorise.legalise import legalised

COUNT = 512
DTYPES = (BOOL, I8, U8, I16, U16, I32, I64, F16, F32)
PLACE = ir.counter("i", COUNT)
DOMAIN = Domain((), Facts(), lambda _: False).with_axis(PLACE, COUNT)
NUMBERS = (0, 1, -1, 2, 3, 4, 15, 100, 127, -128, 255, 300, 2049, 40000, 0.5, -2.5, 0.1, 1e5)
FUNCTIONS = {
    **{op: ir.BINARY[op] for op in (*"+-*/&|^%", "//", ">>", "and", "or", *ir.COMPARISONS)},
    **{"min": np.minimum, "max": np.maximum, "<<": np.left_shift},
    **{"abs": np.abs, "~": np.invert, "not": np.logical_not, "round": np.rint, "floor": np.floor},
}


def tile_of(dtype, rng):
    if not dtype.is_float:
        return (rng.integers(-(2**63), 2**63, COUNT) >> rng.integers(0, 64, COUNT)).astype(dtype.name)
    values = rng.standard_normal(COUNT) * 2.0 ** rng.integers(-3, 14, COUNT)
    values[::7] = np.rint(values[::7] * 2) / 2
    return np.concatenate([[np.nan, np.inf, -np.inf, -0.0], values[4:]]).astype(dtype.name)


def expression(draw, loads, dtype, depth):
    def operand(of=dtype):
        return expression(draw, loads, of, depth - 1)

    def number():
        return ir.const(draw.choice(NUMBERS), dtype)

    def comparison():
        of = draw.choice(DTYPES[1:])
        other = operand(of) if draw.random() < 0.5 else ir.const(draw.choice(NUMBERS), of)
        return ir.binary(draw.choice(sorted(ir.COMPARISONS)), operand(of), other)

    kind = draw.random()
    if depth <= 0:
        return ir.cast(draw.choice(loads[draw.choice([it for it in DTYPES if it.bits <= dtype.bits])]), dtype)
    if dtype is BOOL:
        return comparison()
    if kind < 0.3:
        return ir.cast(operand(draw.choice(DTYPES)), dtype)
    if kind < 0.4:
        return ir.select(comparison(), operand(), draw.choice([operand, number])())
    if kind < 0.55:
        return ir.unary(
            draw.choice(["-", "abs", *(["round", "floor"] if dtype.is_float else "~")]), operand()
        )
    if kind < 0.65 and not dtype.is_float:
        return ir.binary(draw.choice(["//", "%", "<<", ">>"]), operand(), draw.choice([1, 3, 7]))
    op = draw.choice(["min", "max", "min", "max", *"+-*", *("/" if dtype.is_float else "&|^")])
    return ir.binary(op, operand(), draw.choice([operand, number])())


def converted(values, dtype):
    if values.dtype.kind != "f" or not dtype.is_integer:
        return values.astype(dtype.name)
    low, high = I32.limits if dtype is U16 else dtype.limits
    return np.clip(np.nan_to_num(values.astype(float)), low, min(high, 2**62)).astype(int).astype(dtype.name)


def evaluated(value, tiles):
    match value:
        case ir.Const(number, dtype):
            return np.full(COUNT, number, dtype.name)
        case ir.Load(buffer):
            return tiles[buffer]
        case ir.Cast(operand, dtype):
            return converted(evaluated(operand, tiles), dtype)
        case ir.Select(test, then, otherwise):
            return np.where(*(evaluated(it, tiles) for it in (test, then, otherwise)))
        case ir.Unary(op, operand):
            return (np.negative if op == "-" else FUNCTIONS[op])(evaluated(operand, tiles))
    return FUNCTIONS[value.op](evaluated(value.left, tiles), evaluated(value.right, tiles))


@np.errstate(all="ignore")
def test_a_legalised_expression_has_the_same_value(count=600):
    draw, rng = random.Random(0), np.random.default_rng(0)
    buffers = [ir.Buffer(f"{it}_{n}", (COUNT,), it, Memory.UB, None) for it in DTYPES for n in "ab"]
    tiles = {it: tile_of(it.dtype, rng) for it in buffers}
    loads = {of: [ir.Load(it, (PLACE,), of) for it in buffers if it.dtype is of] for of in DTYPES}
    for _ in range(count):
        wide = expression(draw, loads, draw.choice([I16, I32, I64, F32, F32]), draw.randint(1, 3))
        value = ir.cast(wide, draw.choice(DTYPES))
        once = legalised(value, DOMAIN)
        for shorter in (once, legalised(once, DOMAIN)):
            actual, expected = evaluated(shorter, tiles), evaluated(value, tiles)
            message = f"{ir.show(value)} became {ir.show(shorter)}"
            assert actual.dtype == expected.dtype, message
            assert np.array_equal(actual, expected, equal_nan=value.dtype.is_float), message
