"""The elementwise instructions against NumPy, over masks, strides, repeats and dtypes."""

import numpy as np
import pytest
from vector_rig import FLOATS, MOVED, NUMBERS, TYPES, Family, apply, fixed, forms, saturated, width

RELU = (*FLOATS, "int16_t")
BITS = ("int16_t", "uint16_t")
SHIFTED = (*BITS, "int32_t", "uint32_t")
SUMS = (*FLOATS, ("float", "half"))
RELU_CASTS = (("half", "float"), ("int8_t", "half"), ("int8_t", "int16_t"))


def relu(x):
    return np.maximum(x, 0)


def wide(x):
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


def narrowed(x, dst):
    return x if dst.dtype.kind == "f" else saturated(np.rint(wide(x)), dst.dtype)


def exact(x):
    return wide(x) if x.dtype.kind == "i" else x


def rounded_shift(a, by, d):
    return (wide(a) + (1 << int(by) >> 1) * (a.dtype.kind == "i")) >> int(by)


# Each formula takes the sources, and then what the destination held. A pair of types is (dst, source).
UNARY = {
    "Abs": (FLOATS, lambda a, d: np.abs(a)),
    "Exp": (FLOATS, lambda a, d: np.exp(wide(a))),
    "Ln": (FLOATS, lambda a, d: np.log(wide(a))),
    "Not": (BITS, lambda a, d: ~a),
    "Reciprocal": (FLOATS, lambda a, d: 1 / a),
    "Relu": ((*FLOATS, "int32_t"), lambda a, d: relu(a)),
    "Rsqrt": (FLOATS, lambda a, d: 1 / np.sqrt(wide(a))),
    "Sqrt": (FLOATS, lambda a, d: np.sqrt(a)),
}
BINARY = {
    "Add": (NUMBERS, lambda a, b, d: a + b),
    "AddRelu": (RELU, lambda a, b, d: relu(a + b)),
    "And": (BITS, lambda a, b, d: a & b),
    "Div": (FLOATS, lambda a, b, d: a / b),
    "FusedMulAdd": (FLOATS, lambda a, b, d: a * d + b),
    "FusedMulAddRelu": (FLOATS, lambda a, b, d: relu(a * d + b)),
    "Max": (NUMBERS, lambda a, b, d: np.maximum(a, b)),
    "Min": (NUMBERS, lambda a, b, d: np.minimum(a, b)),
    "Mul": (NUMBERS, lambda a, b, d: a * b),
    "MulAddRelu": (FLOATS, lambda a, b, d: relu(a * d + b)),
    "Or": (BITS, lambda a, b, d: a | b),
    "Sub": (NUMBERS, lambda a, b, d: a - b),
    "SubRelu": (RELU, lambda a, b, d: relu(a - b)),
    "AddReluCast": (RELU_CASTS, lambda a, b, d: narrowed(relu(exact(a) + b), d)),
    "SubReluCast": (RELU_CASTS, lambda a, b, d: narrowed(relu(exact(a) - b), d)),
    "MulAddDst": (SUMS, lambda a, b, d: a.astype(d.dtype) * b + d),
    "MulCast": ((("int8_t", "half"), ("uint8_t", "half")), lambda a, b, d: narrowed(a * b, d)),
}
WITH_SCALAR = {
    "Adds": (NUMBERS, lambda a, s, d: a + s),
    "Axpy": (SUMS, lambda a, s, d: a.astype(d.dtype) * s + d),
    "LeakyRelu": (FLOATS, lambda a, s, d: np.where(np.signbit(a), a * s, a)),
    "Maxs": (NUMBERS, lambda a, s, d: np.maximum(a, s)),
    "Mins": (NUMBERS, lambda a, s, d: np.minimum(a, s)),
    "Muls": (NUMBERS, lambda a, s, d: a * s),
    "ShiftLeft": (SHIFTED, lambda a, s, d: wide(a) << int(s)),
    "ShiftRight": (SHIFTED, lambda a, s, d: wide(a) >> int(s)),
}
TWO_TYPES = {"AddReluCast", "SubReluCast", "MulAddDst", "MulCast", "Axpy"}
ACCUMULATING = ("Add", "Sub", "Mul", "Max", "Min", "AddRelu", "SubRelu")
# These are series or take two steps, and are compared with a result in double precision.
ULPS = {"Exp": 1, "Ln": 1, "Rsqrt": 1}


def signatures(table):
    return [
        (name, *(kind if isinstance(kind, tuple) else (kind, kind)))
        for name, (kinds, _) in table.items()
        for kind in kinds
    ]


def call(name, to, source):
    second = "" if name in UNARY else f", B({source})" if name in BINARY else f", p.Scalar<{source}>()"
    types = f"{to}, {source}" if name in TWO_TYPES else to
    tail = "p.times, " + ("BINARY" if name in BINARY else "UNARY")
    return forms(name, types, f"D({to}), A({source}){second}", tail)


OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "&": "And", "|": "Or"}
FAMILY = Family(
    {
        **{key: call(*key) for key in signatures(UNARY | BINARY | WITH_SCALAR)},
        **{
            ("Duplicate", t): forms(
                "Duplicate", t, f"D({t}), p.Scalar<{t}>()", "p.times, p.block[0], p.repeat[0]"
            )
            for t in MOVED
        },
        **{
            ("rounded", t): f"ShiftRight(D({t}), A({t}), p.Scalar<{t}>(), p.mask, p.times, UNARY, true)"
            for t in SHIFTED
        },
        **{
            symbol: "D({0}) = A({0}) {1} B({0})".format("int32_t" if symbol in "&|" else "float", symbol)
            for symbol in OPERATORS
        },
        **{
            ("saturated", t): f"SetSaturationFlag<SaturationMode::{mode}>(true);" + call("Mul", t, t)
            for t, mode in [("half", "FLOAT"), ("int16_t", "INT"), ("int32_t", "INT")]
        },
        "bfloat16": "Add(D(bfloat16_t), A(bfloat16_t), B(bfloat16_t), 64)",
        "integer division": "Div(D(int32_t), A(int32_t), B(int32_t), 64)",
        "of another chip": "Subs<half, false>(D(half), A(half), half(1), 64)",
        "in L1": "Abs(D(half), LocalTensor<half>(TPosition::A1, 0, 64), 64)",
    }
)


@pytest.mark.parametrize(("name", "to", "source"), signatures(UNARY | BINARY | WITH_SCALAR))
def test_each_instruction(name, to, source):
    formula = (UNARY | BINARY | WITH_SCALAR)[name][1]
    for t in FAMILY.trials((name, to, source), to, source, source):
        walk = t.walk(width(to), width(source))
        if to == source and walk.style in ("count", "dense") and t.draw(0, 1):
            t.alias(1)
        dst, a, b = t.areas
        scalar = TYPES[source].type(t.draw(0, width(to))) if "Shift" in name else b[0]
        if name in WITH_SCALAR:
            apply(walk, lambda a, d, s=scalar: formula(a, s, d), dst, a)
        else:
            apply(walk, formula, dst, *((a, b) if name in BINARY else (a,)))
        t.check(walk, scalar, ulps=ULPS.get(name, 0))


@pytest.mark.parametrize("kind", MOVED)
def test_duplicate(kind):
    for t in FAMILY.trials(("Duplicate", kind), kind, kind):
        walk, (dst, values) = t.walk(width(kind)), t.areas
        dst[walk.index(0, width(kind))[walk.active]] = values[0]
        t.check(walk, values[0])


@pytest.mark.parametrize("kind", SHIFTED)
def test_a_right_shift_can_round(kind):
    for t in FAMILY.trials(("rounded", kind), kind, kind):
        walk, by = t.walk(width(kind), styles=["bits"]), TYPES[kind].type(t.draw(0, width(kind)))
        apply(walk, lambda a, d, by=by: rounded_shift(a, by, d), *t.areas)
        t.check(walk, by)


def saturated_product(a, b, d):
    return np.nan_to_num(a * b) if d.dtype.kind == "f" else saturated(wide(a) * b, d.dtype)


@pytest.mark.parametrize("kind", ["half", "int16_t", "int32_t"])
def test_results_can_saturate(kind):
    for t in FAMILY.trials(("saturated", kind), kind, kind, kind):
        walk = t.walk(width(kind))
        apply(walk, saturated_product, *t.areas)
        t.check(walk)


@pytest.mark.parametrize("walk", [fixed("count", 192), fixed("prefix", 64, 3)])
def test_a_repeat_that_reads_an_earlier_result_is_a_race(walk):
    t = FAMILY.trial(("Abs", "float", "float"))
    t.addresses[:2] = 256, 0
    assert "repeat 1 reads what an earlier repeat writes" in str(t.findings(walk))


@pytest.mark.parametrize("name", ACCUMULATING)
@pytest.mark.parametrize("kind", FLOATS)
def test_repeats_accumulate_through_the_second_source(name, kind):
    for t in FAMILY.trials((name, kind, kind), kind, kind, kind, count=9, plain=True):
        walk = t.walk(width(kind), styles=["dense", "rows", "bits"])
        walk.repeat[0] = walk.repeat[2] = 0
        walk.block[2] = walk.block[0]
        t.alias(2)
        apply(walk, BINARY[name][1], *t.areas)
        t.check(walk)


@pytest.mark.parametrize("kind", FLOATS)
def test_rows_are_updated_in_place_from_one_block_each(kind):
    for t in FAMILY.trials(("Sub", kind, kind), kind, kind, kind):
        walk, pitch = t.walk(width(kind), styles=["rows"]), t.draw(8, 24)
        walk.block, walk.repeat = [1, 1, 0], [pitch, pitch, 1]
        t.alias(1)
        apply(walk, BINARY["Sub"][1], *t.areas)
        t.check(walk)


@pytest.mark.parametrize(("symbol", "name"), OPERATORS.items())
def test_operators_cover_the_whole_destination(symbol, name):
    t = FAMILY.trial(symbol, *["int32_t" if symbol in "&|" else "float"] * 3)
    dst, a, b = t.areas
    with np.errstate(all="ignore"):
        dst[:] = BINARY[name][1](a, b, dst)
    t.check()


@pytest.mark.parametrize(
    "walk", [fixed("count", 0), fixed("prefix", 0), fixed("prefix", 64, 0), fixed("bits", 0)]
)
def test_no_lanes_is_no_work(walk):
    FAMILY.trial(("Add", "float", "float"), "float", "float", "float").check(walk)


ADD = ("Add", "float", "float")


@pytest.mark.parametrize(
    ("name", "walk", "scalar", "kind", "text"),
    [
        ("bfloat16", None, 0, "illegal", "does not take bfloat16"),
        ("integer division", None, 0, "illegal", "does not take int32"),
        ("of another chip", None, 0, "illegal", "Subs"),
        ("in L1", None, 0, "illegal", "in UB, not in L1"),
        (ADD, fixed("prefix", 65), 0, "illegal", "mask of 0 to 64, not 65"),
        (ADD, fixed("count", 2**64 - 1), 0, "illegal", "count of 0 to"),
        (ADD, fixed("count", 50000), 0, "out-of-bounds", "Add"),
        (ADD, fixed("prefix", 64, 255, repeat=(8, 255, 8)), 0, "out-of-bounds", "Add reads"),
        (ADD, fixed("prefix", 64, block=(0, 1, 1)), 0, "illegal", "block stride of 0"),
        (("ShiftLeft", "int16_t", "int16_t"), fixed("count", 8), 17, "illegal", "distance of 0 to 16"),
    ],
)
def test_what_the_chip_refuses(name, walk, scalar, kind, text):
    FAMILY.trial(name).fails(kind, text, walk, scalar)


@pytest.mark.parametrize("operand", range(3))
@pytest.mark.parametrize("walk", [fixed("count", 8), fixed("prefix", 8, 2), fixed("bits", 5)])
def test_each_operand_must_be_aligned(operand, walk):
    t = FAMILY.trial(ADD)
    t.addresses[operand] += 4
    t.fails("misaligned", "32-byte", walk)
