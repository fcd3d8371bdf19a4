"""Compare, Select, GatherMask and the gathers, against NumPy."""

import operator

import numpy as np
import pytest
from vector_rig import AREA, FLOATS, MOVED, Family, fixed, forms, width

# With NaN, even NE is false.
MODES = [operator.lt, operator.gt, operator.eq, operator.le, operator.ge, lambda a, b: (a < b) | (a > b)]
EQ = 2
COMPARED = (*FLOATS, "int32_t")
PATTERNS = ["10", "01", "1000", "0100", "0010", "0001", "1"]


def comparisons(t):
    return {
        (name, t): forms(
            name, f"{t}, uint8_t", f"D(uint8_t), A({t}), {second}, CMPMODE(p.x[0])", f"p.times, {params}"
        )
        for name, second, params in [
            ("Compare", f"B({t})", "BINARY"),
            ("Compares", f"p.Scalar<{t}>()", "UNARY"),
            ("CompareScalar", f"p.Scalar<{t}>()", "UNARY"),
        ]
    }


def selections(t):
    def select(second, mode):
        operands = f"D({t}), C(uint8_t), A({t}), {second}, SELMODE({mode})"
        return forms("Select", "", operands, "p.times, BINARY", register=False)

    return {
        ("Select", t, 0): select(f"B({t})", 0),
        ("Select", t, 1): select(f"p.Scalar<{t}>()", 1),
        ("Select", t, 2): select(f"B({t})", 2),
        (
            "register",
            t,
        ): f"Compare(A({t}), B({t}), CMPMODE(p.x[0]), p.mask, BINARY); Sync(); GetCmpMask(D(uint8_t))",
        ("from register", t): "SetCmpMask(C(uint8_t)); Sync(); SetRegister(p);"
        f"Select<{t}, SELMODE::VSEL_CMPMASK_SPR>(D({t}), A({t}), B({t}), p.times, BINARY)",
    }


def gathers(t):
    params = "p.x[1], p.x[2], GatherMaskParams(p.block[1], p.times, p.repeat[1], p.repeat[2]), p.out[0])"
    operands = f"D({t}), A({t}), B(uint32_t), p.x[0]"
    return {
        ("Gather", t): forms("Gather", "", operands, "p.times, p.repeat[0]", register=False),
        ("GatherMask", t): f"if (p.x[0]) GatherMask(D({t}), A({t}), uint8_t(p.x[0]), {params};"
        f"else GatherMask(D({t}), A({t}), B(uint{width(t)}_t), {params};"
        "p.out[1] = GetGatherMaskRemainCount()",
    }


FAMILY = Family(
    {
        **{key: call for t in COMPARED for key, call in comparisons(t).items()},
        **{key: call for t in FLOATS for key, call in selections(t).items()},
        **{key: call for t in MOVED for key, call in gathers(t).items()},
        **{
            (
                "Gatherb",
                t,
            ): f"Gatherb(D({t}), A({t}), B(uint32_t), p.times, {{uint8_t(p.block[0]), uint8_t(p.repeat[0])}})"
            for t in ("uint16_t", "uint32_t")
        },
        "operator": "D(uint8_t) = A(float) <= B(float)",
        "bilinear": "BilinearInterpolation(D(half), A(half), B(uint32_t),"
        "Ub<half>(p.at[2] + 8192, p.x[4]), p.mask[0],"
        "p.x[0], p.x[1], p.block[0], p.x[2], p.x[3], C(uint8_t))",
    }
)


def packed(truths):
    return np.packbits(truths.ravel(), bitorder="little")


def unpacked(area):
    return np.unpackbits(area.view(np.uint8), bitorder="little").astype(bool)


def coarse(t):
    """Makes equal sources likely."""
    for area in t.areas[1:]:
        area[:] = np.round(area / 4) if area.dtype.kind == "f" else area % 3
    t.keep()


@pytest.mark.parametrize("name", ["Compare", "Compares", "CompareScalar"])
@pytest.mark.parametrize("kind", COMPARED)
def test_comparisons_cover_whole_repeats(name, kind):
    for t in FAMILY.trials((name, kind), "uint8_t", kind, kind, count=24):
        coarse(t)
        walk, (dst, a, b) = t.walk(width(kind), styles=["count", "dense", "prefix", "bits"]), t.areas
        if walk.style == "count":
            walk.mask = walk.active.size
        mode = EQ if kind == "int32_t" else t.seed // 4
        second = b[walk.index(2, width(kind))] if name == "Compare" else b[0]
        bits = packed(MODES[mode](a[walk.index(1, width(kind))], second))
        dst[: len(bits)] = bits
        t.check(walk, b[0], [mode])


def test_an_operator_compares_the_whole_source():
    t = FAMILY.trial("operator", "uint8_t", "float", "float")
    t.areas[0][: AREA // 32] = packed(t.areas[1] <= t.areas[2])
    t.check()


@pytest.mark.parametrize("kind", FLOATS)
def test_a_comparison_into_the_register(kind):
    for t in FAMILY.trials(("register", kind), "uint8_t", kind, kind):
        coarse(t)
        walk, (dst, a, b), mode = t.walk(width(kind), styles=["bits"]), t.areas, t.seed % 6
        truths = MODES[mode](a[walk.index(1, width(kind))[0]], b[walk.index(2, width(kind))[0]])
        dst[:16] = 0
        dst[: len(truths) // 8] = packed(truths & walk.active[0])
        t.check(walk, x=[mode])


@pytest.mark.parametrize("mode", [0, 1, 2, "from register"])
@pytest.mark.parametrize("kind", FLOATS)
def test_select(kind, mode):
    bare = mode == "from register"
    for t in FAMILY.trials((mode, kind) if bare else ("Select", kind, mode), kind, kind, kind, "uint64_t"):
        styles = ["register", "counter"] if bare else ["count", "dense", "rows", "prefix", "bits"]
        walk, (dst, a, b, bits) = t.walk(width(kind), styles=styles), t.areas
        chosen = unpacked(bits)[: walk.active.size].reshape(walk.active.shape)
        to, first, second = (walk.index(operand, width(kind)) for operand in range(3))
        results = np.where(
            chosen if mode in (1, 2) else chosen[0], a[first], b[0] if mode == 1 else b[second]
        )
        dst[to[walk.active]] = results[walk.active]
        t.check(walk, b[0])


@pytest.mark.parametrize("kind", MOVED)
def test_gather(kind):
    size = width(kind) // 8
    for t in FAMILY.trials(("Gather", kind), kind, kind, "uint32_t"):
        (dst, source, offsets), base = t.areas, t.draw(0, 100)
        picked = t.rng.integers(0, len(source) - base, len(offsets))
        offsets[:] = picked * size
        t.keep()
        walk = t.walk(width(kind), styles=["count", "prefix", "bits"])
        walk.block[0] = 1
        values = source[base + picked[: walk.active.size].reshape(walk.active.shape)]
        dst[walk.index(0, width(kind))[walk.active]] = values[walk.active]
        t.check(walk, x=[base * size])


@pytest.mark.parametrize("kind", ["uint16_t", "uint32_t"])
def test_gather_blocks(kind):
    for t in FAMILY.trials(("Gatherb", kind), kind, kind, "uint32_t"):
        dst, source, offsets = t.areas
        offsets[:] = t.rng.integers(0, AREA // 32, len(offsets)) * 32
        t.keep()
        walk = t.walk(width(kind), styles=["prefix"])
        blocks = source.reshape(AREA // 32, -1)[offsets[: 8 * walk.times] // 32]
        dst[walk.index(0, width(kind)).ravel()] = blocks.ravel()
        t.check(walk)


@pytest.mark.parametrize("kind", MOVED)
def test_gather_mask(kind):
    for t in FAMILY.trials(("GatherMask", kind), kind, kind, "uint64_t", count=32):
        walk, (dst, source, bits) = t.walk(width(kind), styles=["prefix"]), t.areas
        pattern, counted = t.seed // 2 % 8 if t.seed < 16 else 0, t.seed % 2
        lanes = t.draw(1, 200) if counted else walk.active.shape[1]
        walk.active = np.ones((walk.times, lanes), bool)
        repeat, lane = np.indices(walk.active.shape)
        if pattern:
            kept = np.array([digit == "1" for digit in PATTERNS[pattern - 1]])[
                lane % len(PATTERNS[pattern - 1])
            ]
        else:
            kept = unpacked(bits)[repeat * walk.repeat[2] * 256 + lane]
        dst[: kept.sum()] = source[walk.index(1, width(kind))[kept]]
        assert t.check(walk, x=[pattern, counted, lanes * counted])[:2].tolist() == [kept.sum()] * 2


@pytest.mark.parametrize("per_block", [False, True])
def test_bilinear_interpolation(per_block):
    for t in FAMILY.trials("bilinear", "half", "half", "half", count=8):
        (dst, source, weights), across, down = t.areas, t.draw(1, 4), t.draw(1, 4)
        weights, offsets = weights[4096:], weights.view(np.uint32)[: across * down * 8]
        source[:], weights[:] = t.rng.integers(-8, 9, len(source)), t.rng.integers(-8, 9, len(weights))
        offsets[:] = t.rng.integers(0, AREA // 32, len(offsets)) * 32
        t.keep()
        count, pitch, mask = across * down * (8 if per_block else 1), 16 * t.draw(8, 20), t.draw(1, 128)
        terms = source.reshape(-1, 16)[offsets // 32].reshape(count, -1) * weights[:count, None]
        dst[: down * pitch].reshape(down, pitch)[:, :mask] = terms.reshape(down, across, 128).sum(axis=1)[
            :, :mask
        ]
        t.check(fixed("prefix", mask), x=[across, per_block, pitch, down, -(-count // 16) * 16], scratch=[3])


def test_what_the_chip_refuses():
    FAMILY.trial(("Compare", "int32_t")).fails("illegal", "only for equality", fixed("count", 64))
    FAMILY.trial(("Compare", "half")).fails("illegal", "whole repeats", fixed("count", 64))
    FAMILY.trial(("GatherMask", "half")).fails("illegal", "pattern of 1 to 7", fixed("prefix", 1), x=[8])


@pytest.mark.parametrize(
    ("offset", "kind", "text"), [(2, "misaligned", "multiples of 4"), (2**20, "out-of-bounds", "")]
)
def test_a_bad_offset_is_a_fault(offset, kind, text):
    t = FAMILY.trial(("Gather", "float"), "float", "float", "uint32_t")
    t.areas[2][:] = offset
    t.keep()
    t.fails(kind, text, fixed("count", 8))
