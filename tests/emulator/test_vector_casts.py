"""Cast in every pair of types and rounding mode, and the conversions that scale."""

import numpy as np
import pytest
from vector_rig import TYPES, Family, apply, fixed, forms, saturated, width

MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
NONE, DIRECTED, EITHER = MODES[:1], MODES[1:6], MODES[:6]
PAIRS = {
    **{("half", source): NONE for source in ("int4b_t", "int8_t", "uint8_t")},
    **{("float", source): NONE for source in ("int16_t", "half", "bfloat16_t")},
    **{(to, "half"): EITHER for to in ("int4b_t", "int8_t", "uint8_t")},
    **{(to, "half"): DIRECTED for to in ("int16_t", "int32_t")},
    **{(to, "float"): DIRECTED for to in ("int16_t", "int32_t", "int64_t", "bfloat16_t", "float")},
    ("int16_t", "int32_t"): NONE,
    ("int64_t", "int32_t"): NONE,
    ("int32_t", "int64_t"): NONE,
    ("int32_t", "bfloat16_t"): DIRECTED,
    ("float", "int64_t"): DIRECTED,
    ("half", "int16_t"): EITHER,
    ("float", "int32_t"): EITHER,
    ("half", "float"): MODES,
}


def cast(to, source):
    return forms("Cast", f"{to}, {source}", f"D({to}), A({source}), RoundMode(p.x[0])", "p.times, UNARY")


def dequant(to, table, second_half):
    flags = f"{table:d}, {second_half:d}"
    scale = (
        "float scales[16]; int16_t offsets[16]; bool signs[16];"
        "for (int i = 0; i < 16; ++i) scales[i] = p.Scalar<float>() * (1 << i % 4), offsets[i] = p.x[0] + i,"
        "signs[i] = p.x[1]; SetDeqScale(C(uint64_t), VdeqInfo(scales, offsets, signs)); Sync();"
        if table
        else "SetDeqScale(p.Scalar<float>(), p.x[0], p.x[1]);"
    )
    return f"""{scale}
    if (p.style == kCount) CastDequant<{to}, int16_t, {flags}>(D({to}), A(int16_t), p.mask[0]);
    else CastDeq<{to}, int16_t, true, {flags}>(D({to}), A(int16_t), p.mask, p.times, UNARY)"""


QUANTISED = [
    (to, table, half) for to in ("int8_t", "uint8_t") for table in (False, True) for half in (False, True)
]
SCALE = "SetDeqScale(p.Scalar<half>());"
FAMILY = Family(
    {
        **{pair: cast(*pair) for pair in [*PAIRS, ("bfloat16_t", "half")]},
        **{key: dequant(*key) for key in QUANTISED},
        "wrapping": "SetSaturationFlag<SaturationMode::CAST>(false);" + cast("int16_t", "int32_t"),
        "scaled": SCALE + cast("half", "int32_t"),
        "AddDeqRelu": SCALE
        + forms("AddDeqRelu", "half, int32_t", "D(half), A(int32_t), B(int32_t)", "p.times, BINARY"),
    }
)


def to_whole(x, mode):
    away = np.copysign(np.floor(np.abs(x) + 0.5), x)
    return {"FLOOR": np.floor(x), "CEIL": np.ceil(x), "TRUNC": np.trunc(x), "ROUND": away}.get(
        mode, np.rint(x)
    )


def to_float(source, dtype, mode):
    """Picks one of the two values of `dtype` that each source lies between."""
    x, nearest = exactly(source), source.astype(dtype)
    below = np.where(exactly(nearest) > x, np.nextafter(nearest, dtype.type(-np.inf)), nearest)
    above = np.where(exactly(nearest) < x, np.nextafter(nearest, dtype.type(np.inf)), nearest)
    tie = x - exactly(below) == exactly(above) - x
    return {
        "FLOOR": below,
        "CEIL": above,
        "TRUNC": np.where(x > 0, below, above),
        "ROUND": np.where(tie, np.where(x > 0, above, below), nearest),
        "ODD": np.where(below.view(f"u{dtype.itemsize}") & 1, below, above),
    }.get(mode, nearest)


def exactly(x):
    return (x if x.dtype.kind in "iu" else x.astype(np.float32)).astype(np.longdouble)


def converted(source, dtype, mode):
    if dtype.kind in "iu":
        return saturated(to_whole(exactly(source), mode), dtype)
    return to_whole(exactly(source), mode) if dtype == source.dtype else to_float(source, dtype, mode)


@pytest.mark.parametrize(("to", "source"), [pair for pair in PAIRS if "int4b_t" not in pair])
def test_each_pair_in_each_mode(to, source):
    for t in FAMILY.trials((to, source), to, source, count=49):
        walk, mode = t.walk(width(to), width(source)), PAIRS[to, source][t.seed // 7 % len(PAIRS[to, source])]
        apply(walk, lambda a, d, mode=mode: converted(a, TYPES[to], mode), *t.areas)
        t.check(walk, x=[MODES.index(mode)])


def nibbles(packed):
    return np.stack([packed << 4, packed], axis=1).ravel() >> 4


def test_to_int4():
    for t in FAMILY.trials(("int4b_t", "half"), "int8_t", "half", count=42):
        walk, mode = t.walk(4, 16, pairs=True), EITHER[t.seed // 7]
        values, source = nibbles(t.areas[0]), t.areas[1][walk.index(1, 16)[walk.active]]
        with np.errstate(invalid="ignore"):
            values[walk.index(0, 4)[walk.active]] = converted(source, np.dtype(np.int8), mode).clip(-8, 7)
        t.areas[0][:] = values[::2] & 15 | values[1::2] << 4
        t.check(walk, x=[MODES.index(mode)])


def test_from_int4():
    for t in FAMILY.trials(("half", "int4b_t"), "half", "int8_t"):
        walk = t.walk(16, 4, pairs=True)
        t.areas[0][walk.index(0, 16)[walk.active]] = nibbles(t.areas[1])[walk.index(1, 4)[walk.active]]
        t.check(walk)


def test_a_narrowing_cast_works_in_place():
    for t in FAMILY.trials(("half", "float"), "float", plain=True):
        walk = t.walk(16, 32, styles=["count", "dense"])
        count, source = walk.active.sum(), t.areas[0]
        t.addresses[1], t.areas[0] = 0, source.view(np.float16)
        t.areas[0][:count] = source[:count].astype(np.float16)
        t.check(walk)


def test_without_saturation_an_integer_keeps_its_low_bits():
    for t in FAMILY.trials("wrapping", "int16_t", "int32_t"):
        walk = t.walk(16, 32)
        apply(walk, lambda a, d: a.astype(np.int16), *t.areas)
        t.check(walk)


def test_int32_to_half_takes_the_scale():
    for t in FAMILY.trials("scaled", "half", "int32_t"):
        walk, scale = t.walk(16, 32), np.float16(t.rng.normal() / 64)
        apply(walk, lambda a, d, scale=scale: a.astype(np.float32) * np.float32(scale), *t.areas)
        t.check(walk, scale)


def test_add_deq_relu():
    for t in FAMILY.trials("AddDeqRelu", "half", "int32_t", "int32_t"):
        walk, scale = t.walk(16, 32), np.float16(t.rng.normal() / 64)
        # The call works in the front of its sources, which must therefore be contiguous.
        walk.block[1:], walk.repeat[1:] = [1, 1], [8, 8]
        apply(
            walk, lambda a, b, d, s=scale: np.maximum((a + b).astype(np.float32) * np.float32(s), 0), *t.areas
        )
        t.check(walk, scale, scratch=(1, 2))


@pytest.mark.parametrize(("to", "table", "second_half"), QUANTISED)
def test_quantising_fills_half_of_each_block(to, table, second_half):
    for t in FAMILY.trials((to, table, second_half), to, "int16_t", count=10):
        walk, offset = t.walk(16, styles=["count", "bits"]), t.draw(-100, 100)
        scale = np.float32(np.float16(t.rng.normal() / 16))  # The chip keeps as many bits as a half has.
        places = walk.index(0, 16)[walk.active]
        entry = places % 16 * table
        scaled = t.areas[1][walk.index(1, 16)[walk.active]] * (scale * 2.0 ** (entry % 4)).astype(np.float32)
        places = places // 16 * 32 + places % 16 + 16 * second_half
        t.areas[0][places] = saturated(np.rint(scaled) + offset + entry, TYPES[to])
        t.check(walk, scale, [offset, to == "int8_t"], scratch=[3])


@pytest.mark.parametrize("pair", PAIRS)
def test_other_modes_are_refused(pair):
    for mode in set(MODES) - set(PAIRS[pair]):
        FAMILY.trial(pair).fails(
            "illegal", f"has no mode CAST_{mode}", fixed("count", 64), x=[MODES.index(mode)]
        )


def test_other_pairs_and_half_bytes_are_refused():
    FAMILY.trial(("bfloat16_t", "half")).fails("illegal", "cannot convert", fixed("count", 64), x=[1])
    FAMILY.trial(("int4b_t", "half")).fails("illegal", "in pairs", fixed("count", 63))
