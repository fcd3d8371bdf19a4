"""Reductions against NumPy. Sums are compared exactly, with the chip's pairwise order."""

import numpy as np
import pytest
from vector_rig import FLOATS, MASKED, TYPES, Family, fixed, forms, width

KINDS = {"Sum": (np.add, 0), "Max": (np.maximum, -np.inf), "Min": (np.minimum, np.inf)}
ORDERS = ("value, index", "index, value", "value", "index")
STRIDES = "p.repeat[0], p.block[1], p.repeat[1]"


def renamed(name, kind, t, tail=""):
    return forms(
        f"{name}<ReduceType::{kind.upper()}>",
        "",
        f"D({t}), A({t})",
        f"p.times, {STRIDES}{tail}",
        count="",
        register=False,
    )


def calls(kind, t):
    operands, order = f"D({t}), A({t})", ", ReduceOrder(p.x[0])"
    index = "" if kind == "Sum" else ", bool(p.x[0])"
    table = {
        f"WholeReduce{kind}": forms(f"WholeReduce{kind}", t, operands, f"p.times, {STRIDES}{order}", count="")
        + ("" if kind == "Sum" else f"Sync(); GetReduceMaxMinCount<{t}>(*({t}*)p.out, *({t}*)(p.out + 1))"),
        f"BlockReduce{kind}": forms(f"BlockReduce{kind}", t, f"{operands}, p.times", STRIDES, count=""),
        f"ReduceRepeat{kind}": renamed("ReduceRepeat", kind, t, order),
        f"ReduceDataBlock{kind}": renamed("ReduceDataBlock", kind, t),
        f"Reduce{kind}": forms(
            f"Reduce{kind}",
            t,
            f"{operands}, C({t})",
            f"int32_t(p.times), int32_t(p.repeat[1]){index}",
            count=f"int32_t(p.mask[0]){index}",
            register=False,
        ),
    }
    if kind == "Sum":
        table["PairReduceSum"] = forms("PairReduceSum", t, f"{operands}, p.times", STRIDES, count="")
        table["ReducePairElemSum"] = renamed("ReducePairElem", kind, t)
        table["RepeatReduceSum"] = forms(
            "RepeatReduceSum", t, f"{operands}, p.times", "0, p.block[1], p.repeat[0], p.repeat[1]", count=""
        )
    return {(name, t): call for name, call in table.items()}


FAMILY = Family(
    {
        **{key: call for kind in KINDS for t in FLOATS for key, call in calls(kind, t).items()},
        "integers": "WholeReduceSum(D(int32_t), A(int32_t), 64, 1, 1, 1, 8)",
    }
)


def names(*prefixes):
    return [key for key in FAMILY.numbers if isinstance(key, tuple) and key[0][:-3] in prefixes]


def lanes_of(t, walk, kind):
    """The source by repeat and lane, with the neutral value in inactive lanes."""
    source = t.areas[1]
    return np.where(
        walk.active, source[walk.index(1, 8 * source.itemsize)], source.dtype.type(KINDS[kind][1])
    )


def folded(values, kind, group):
    with np.errstate(all="ignore"):
        for _ in range(group.bit_length() - 1):
            values = KINDS[kind][0](values[:, ::2], values[:, 1::2])
    return values


def styles_of(name):
    return MASKED[:4] if name.startswith("Reduce") else MASKED


def first_holding(values, active, best):
    return int(np.argmax(active & ((values == best) | (values != values))))


@pytest.mark.parametrize(
    ("name", "kind"), names("BlockReduce", "ReduceDataBlock", "PairReduce", "ReducePairElem")
)
def test_blocks_and_pairs(name, kind):
    for t in FAMILY.trials((name, kind), kind, kind):
        walk, group = t.walk(width(kind), styles=styles_of(name)), 2 if "Pair" in name else 256 // width(kind)
        walk.repeat[0] = t.draw(0, 3)
        results = folded(lanes_of(t, walk, name[-3:]), name[-3:], group)
        written = walk.active.reshape(walk.times, -1, group).any(axis=2)
        repeat, position = np.indices(results.shape)
        t.areas[0][(repeat * walk.repeat[0] * results.shape[1] + position)[written]] = results[written]
        t.check(walk)


@pytest.mark.parametrize(("name", "kind"), names("WholeReduce", "ReduceRepeat", "RepeatReduce"))
def test_repeats(name, kind):
    operation, words = name[-3:], f"u{width(kind) // 8}"
    for trial in range(48):
        t = FAMILY.trial((name, kind), kind, kind, seed=trial, plain=trial >= 24)
        walk, order = t.walk(width(kind), styles=styles_of(name)), t.draw(0, 3)
        values, dst = lanes_of(t, walk, operation), t.areas[0]
        results = folded(values, operation, values.shape[1])[:, 0]
        for repeat, result in enumerate(results):
            at = repeat * walk.repeat[0]
            index = first_holding(values[repeat], walk.active[repeat], result)
            if operation == "Sum" or ORDERS[order] == "value":
                dst[at] = result
            elif ORDERS[order] == "index":
                dst.view(np.uint32)[at] = index
            else:
                dst[2 * at + order], dst.view(words)[2 * at + 1 - order] = result, index
        out = t.check(walk, x=[order])
        if name in ("WholeReduceMax", "WholeReduceMin"):
            best = KINDS[operation][0].reduce(results)
            np.testing.assert_equal(out[:1].view(TYPES[kind])[0] + 0, best + 0)
            assert out[1] == first_holding(values.ravel(), walk.active.ravel(), best)


def whole_tensor(t, kind):
    walk = t.walk(width(kind), styles=["count", "prefix", "bits"])
    walk.block[1], walk.repeat[1] = 1, 8 if walk.style == "count" else t.draw(8, 20)
    if t.seed % 4 == 0:  # Enough repeats for a second level.
        walk.repeat[1], lanes = 8, walk.active.shape[1]
        walk.active = np.tile(walk.active[0], (t.draw(65, 128), 1))
        if walk.style == "count":
            walk.mask = walk.active.size - t.draw(0, lanes - 1)
            walk.active = np.arange(walk.active.size).reshape(-1, lanes) < walk.mask
    return walk


@pytest.mark.parametrize("kind", FLOATS)
def test_the_sum_of_a_tensor(kind):
    for t in FAMILY.trials(("ReduceSum", kind), kind, kind):
        # Small whole numbers add up exactly in any order.
        t.areas[1][:] = t.rng.integers(-3, 4, len(t.areas[1]))
        t.keep()
        walk = whole_tensor(t, kind)
        t.areas[0][0] = lanes_of(t, walk, "Sum").sum(dtype=np.float64)
        t.check(walk, scratch=[3])


@pytest.mark.parametrize("with_index", [False, True])
@pytest.mark.parametrize(
    ("name", "kind"), [(f"Reduce{name}", kind) for name in ("Max", "Min") for kind in FLOATS]
)
def test_the_extreme_of_a_tensor(name, kind, with_index):
    for t in FAMILY.trials((name, kind), kind, kind, count=36, plain=True):
        t.areas[1][:] = np.round(t.areas[1])  # So that there are ties.
        t.keep()
        walk = whole_tensor(t, kind)
        places = walk.index(1, width(kind))[walk.active]
        winner = places[(np.argmax if name == "ReduceMax" else np.argmin)(t.areas[1][places])]
        t.areas[0][0] = t.areas[1][winner]
        if with_index:
            t.areas[0].view(f"u{width(kind) // 8}")[1] = winner
        t.check(walk, x=[with_index], scratch=[3])


def test_what_the_chip_refuses():
    FAMILY.trial("integers").fails("illegal", "does not take int32")
    FAMILY.trial(("WholeReduceSum", "half")).fails(
        "illegal", "repeat count of 0 to 255", fixed("prefix", 8, 256)
    )
    t = FAMILY.trial(("BlockReduceSum", "float"))
    t.addresses[0] = 16
    t.fails("misaligned", "32-byte", fixed("prefix", 64))
