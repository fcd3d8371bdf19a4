"""Copy, Brcb, CreateVecIndex, the transposes and the sorts, against NumPy."""

import numpy as np
import pytest
from vector_rig import FLOATS, MASKED, MOVED, NUMBERS, TYPES, Family, fixed, forms, width

TRANSPOSED = ("int8_t", "uint8_t", "half", "int16_t", "uint16_t", "float", "int32_t", "uint32_t")
SQUARE = ("half", "int16_t", "uint16_t")
LISTS = ("tensors", "addresses", "tensors of addresses")


def listed_blocks(t):
    """Block `i` of the destination is `C[i]`, and of the source `C[16 + i]`."""
    return f"""LocalTensor<{t}> to[16], from[16]; uint64_t at[32]; auto held = C(uint64_t)[64];
    for (int i = 0; i < 16; ++i) {{
      to[i] = D({t})[C(int)(i) * 32 / sizeof({t})], from[i] = A({t})[C(int)(16 + i) * 32 / sizeof({t})];
      held(i) = at[i] = to[i].GetPhyAddr(), held(16 + i) = at[16 + i] = from[i].GetPhyAddr();
    }}
    TransDataTo5HDParams params(p.x[1], p.x[2], p.times, p.repeat[0], p.repeat[1]);
    if (p.x[0] == 0) TransDataTo5HD<{t}>(to, from, params);
    if (p.x[0] == 1) TransDataTo5HD<{t}>(at, at + 16, params);
    if (p.x[0] == 2) TransDataTo5HD<{t}>(held, held[16], params)"""


def merge(t):
    return f"""uint16_t lengths[4], taken[4]; LocalTensor<{t}> lists[4];
    for (int i = 0, at = 0; i < 4; at += lengths[i++] * 8 / sizeof({t}))
      lengths[i] = p.x[i], lists[i] = A({t})[at];
    MrgSort(D({t}), MrgSortSrcList<{t}>(lists[0], lists[1], lists[2], lists[3]),
            MrgSort4Info(lengths, p.x[5], p.x[4], p.times));
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    for (int i = 0; i < 4; ++i) p.out[i] = taken[i]"""


COPY = "p.times, CopyRepeatParams(p.block[0], p.block[1], p.repeat[0], p.repeat[1])"
IMAGES = "TransposeParamsExt(p.x[0], p.x[1], p.x[2], p.x[3], TransposeType(11 + p.x[4]))"
FAMILY = Family(
    {
        **{("Copy", t): forms("Copy", t, f"D({t}), A({t})", COPY, count="") for t in MOVED},
        **{
            ("Brcb", t): f"Brcb(D({t}), A({t}), p.times, BrcbRepeatParams(p.block[0], p.repeat[0]))"
            for t in MOVED
        },
        **{
            ("CreateVecIndex", t): forms(
                "CreateVecIndex",
                t,
                f"D({t}), p.Scalar<{t}>()",
                "p.times, p.block[0], p.repeat[0]",
                register=False,
            )
            for t in NUMBERS
        },
        **{("Transpose", t): f"Transpose(D({t}), A({t}))" for t in (*SQUARE, "float")},
        **{("images", t): f"Transpose(D({t}), A({t}), C(uint8_t), {IMAGES})" for t in TRANSPOSED},
        **{("TransDataTo5HD", t): listed_blocks(t) for t in TRANSPOSED},
        **{("Sort32", t): f"Sort32(D({t}), A({t}), B(uint32_t), p.times)" for t in FLOATS},
        **{("MrgSort", t): merge(t) for t in FLOATS},
    }
)


@pytest.mark.parametrize("kind", MOVED)
def test_copy(kind):
    for t in FAMILY.trials(("Copy", kind), kind, kind, count=24):
        walk, (dst, source) = t.walk(width(kind), styles=MASKED), t.areas
        if walk.style == "counter":  # Here alone, the counter is the length of each repeat.
            walk.mask, walk.block[0], walk.repeat[0] = t.draw(1, 150), 1, t.draw(19, 24)
            walk.active = np.ones((walk.times, walk.mask), bool)
        dst[walk.index(0, width(kind))[walk.active]] = source[walk.index(1, width(kind))[walk.active]]
        t.check(walk)


@pytest.mark.parametrize("kind", MOVED)
def test_brcb(kind):
    for t in FAMILY.trials(("Brcb", kind), kind, kind):
        walk, (dst, source) = t.walk(width(kind), styles=["dense", "prefix"]), t.areas
        dst[walk.index(0, width(kind)).ravel()] = np.repeat(source[: 8 * walk.times], 256 // width(kind))
        t.check(walk)


@pytest.mark.parametrize("kind", NUMBERS)
def test_create_vec_index(kind):
    for t in FAMILY.trials(("CreateVecIndex", kind), kind):
        walk, first = t.walk(width(kind), styles=["count", "prefix", "bits"]), t.draw(-2048, -1000)
        walk.active = walk.active[:20]  # As far as a half counts exactly.
        if walk.style == "count":
            walk.mask = int(walk.active.sum())
        else:
            walk.repeat[0] = 8 * walk.block[0] + t.draw(0, 8)
        indices = first + np.arange(walk.active.size).reshape(walk.active.shape)
        t.areas[0][walk.index(0, width(kind))[walk.active]] = indices[walk.active]
        t.check(walk, TYPES[kind].type(first))


@pytest.mark.parametrize("kind", SQUARE)
@pytest.mark.parametrize("in_place", [False, True])
def test_transposing_a_fractal(kind, in_place):
    t = FAMILY.trial(("Transpose", kind), kind, kind)
    if in_place:
        t.alias(1)
    t.areas[0][:256] = t.areas[1][:256].reshape(16, 16).T.ravel()
    t.check()


@pytest.mark.parametrize("kind", TRANSPOSED)
def test_transposing_images(kind):
    for t in FAMILY.trials(("images", kind), kind, kind, count=8):
        n, c, h, w, to_planes = t.draw(1, 3), t.draw(1, 9), t.draw(1, 3), 32 * t.draw(1, 2), t.seed % 2
        images = t.areas[1][: n * c * h * w].reshape((n, h * w, c) if to_planes else (n, c, h * w))
        t.areas[0][: images.size] = images.transpose(0, 2, 1).ravel()
        t.check(x=[n, c, h, w, to_planes], scratch=[3])


@pytest.mark.parametrize("kind", TRANSPOSED)
@pytest.mark.parametrize("given", LISTS)
def test_transposing_listed_blocks(kind, given):
    per_block = 256 // width(kind)
    for t in FAMILY.trials(("TransDataTo5HD", kind), kind, kind, kind, "int32_t", count=8):
        blocks = t.areas[3][:32].reshape(2, 16)
        for side in blocks:
            side[:] = t.rng.permutation(48)[:16] if t.draw(0, 1) else np.arange(16) * t.draw(1, 3)
        t.keep()
        times, halves = t.draw(1, 4), [t.draw(0, 1), t.draw(0, 1)]
        steps = [t.draw(48, 60), t.draw(0, 60), 0] if times > 1 else [0, 0, 0]
        dst, source = (area.reshape(-1, per_block) for area in t.areas[:2])
        if per_block == 32:
            dst, source = dst[:, 16 * halves[0] :][:, :16], source[:, 16 * halves[1] :][:, :16]
        for repeat in range(times):
            dst[blocks[0] + repeat * steps[0]] = source[blocks[1] + repeat * steps[1]].T.reshape(16, -1)
        t.check(fixed("count", 0, times, repeat=steps), x=[LISTS.index(given), *halves], scratch=[3])


def records(scores, indices):
    """A score's bits in the low word, and its index in the high one."""
    return scores.view(f"u{scores.itemsize}").astype(np.uint64) | indices.astype(np.uint64) << np.uint64(32)


@pytest.mark.parametrize("kind", FLOATS)
def test_sort32_is_descending_and_stable(kind):
    for t in FAMILY.trials(("Sort32", kind), "uint64_t", kind, "uint32_t", plain=True):
        (dst, scores, indices), times = t.areas, t.draw(1, 100)
        scores[:] = np.round(scores * 2)
        scores[::37], scores[5::41] = np.inf, -np.inf
        t.keep()
        order = (
            np.argsort(-scores[: 32 * times].reshape(times, 32), kind="stable")
            + 32 * np.arange(times)[:, None]
        )
        dst[: 32 * times] = records(scores[order], indices[order]).ravel()
        t.check(fixed("count", 0, times))


@pytest.mark.parametrize("kind", FLOATS)
@pytest.mark.parametrize("how", ["once", "suspending", "repeated"])
def test_merging(kind, how):
    for t in FAMILY.trials(("MrgSort", kind), "uint64_t", "uint64_t", count=12):
        times = t.draw(2, 4) if how == "repeated" else 1
        lengths = [t.draw(1, 200)] * 4 if times > 1 else [t.draw(1, 400) for _ in range(t.draw(2, 4))]
        runs = [-np.sort(t.rng.integers(-50, 50, length)) for length in lengths * times]
        scores, (dst, source) = np.concatenate(runs).astype(TYPES[kind]), t.areas
        source[: len(scores)] = records(scores, np.arange(len(scores)))
        t.keep()
        order = (
            np.argsort(-scores.reshape(times, -1), kind="stable") + sum(lengths) * np.arange(times)[:, None]
        )
        order, ends = order.ravel(), np.cumsum(lengths)
        if how == "suspending":
            order = order[: np.argmax(np.isin(order, ends - 1)) + 1]
        dst[: len(order)] = source[order]
        x = [*[*lengths, 0, 0][:4], 2 ** len(lengths) - 1, how == "suspending"]
        taken = t.check(fixed("count", 0, times), x=x)
        if how == "suspending":
            assert taken.tolist() == np.bincount(np.searchsorted(ends, order, "right"), minlength=4).tolist()


@pytest.mark.parametrize(
    ("name", "walk", "x", "text"),
    [
        (("Transpose", "float"), None, [], "does not take float32"),
        (("images", "half"), None, [1, 2, 3, 3], "whole 32-byte blocks"),
        (("Sort32", "half"), fixed("count", 0, 256), [], "repeat count of 0 to 255"),
        (("MrgSort", "half"), fixed("count", 0), [4, 4, 4, 4, 5], "validBit of 3, 7 or 15"),
        (("MrgSort", "half"), fixed("count", 0), [4096, 4, 0, 0, 3], "list length of 0 to 4095"),
        (("MrgSort", "half"), fixed("count", 0, 2), [4, 8, 4, 4, 15], "lists of one length"),
    ],
)
def test_what_the_chip_refuses(name, walk, x, text):
    FAMILY.trial(name).fails("illegal", text, walk, x=x)


@pytest.mark.parametrize("name", ["Brcb", "MrgSort", "Sort32"])
def test_these_cannot_work_in_place(name):
    t = FAMILY.trial((name, "float"), "float", "float")
    t.alias(1)
    t.fails("illegal", "cannot write over its source", fixed("count", 0, 2), x=[4, 4, 4, 4, 15])
