"""Reductions, running sums, broadcasts and sorts, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from library_rig import CPP, Out, Rig, Spent, assert_close, uniform

FLOATS = (np.float32, np.float16)
FOLDS = {
    "Sum": (np.sum, (np.float32,)),
    "Mean": (np.mean, (np.float32,)),
    "Prod": (np.prod, (np.float32,)),
    "Max": (np.max, FLOATS),
    "Min": (np.min, FLOATS),
    "Any": (np.any, (np.float32, np.uint8)),
    "All": (np.all, (np.float32, np.uint8)),
}
PATTERNS = {"AR": 1, "RA": 0, "AR, true": 1}
MOVED = (np.float32, np.float16, ml_dtypes.bfloat16, np.int32, np.int8, np.uint8)
SHAPES = [(1, 1), (3, 5), (9, 64), (17, 131), (300, 20), (2, 1000), (70, 200), (1, 20_000)]

DST, X = "TENSOR(T, 0)", "TENSOR(T, 1)"
SHAPE = "const uint32_t rows = a, columns = b, shape[] = {rows, columns};"
PADDED = "{rows, AlignUp(columns, 32 / sizeof(T)), columns}"
CALLS = {
    **{
        (fold, pattern): (f"Reduce{fold}<T, Pattern::Reduce::{pattern}>({DST}, {X}, tmp, shape, !c)", dtypes)
        for fold, (_, dtypes) in FOLDS.items()
        for pattern in PATTERNS
    },
    "Sum": (f"Sum({DST}, {X}, tmp, {PADDED})", FLOATS),
    "Mean": (f"Mean({DST}, {X}, {PADDED})", FLOATS),
    "wide mean": (f"Mean<T, float>({DST}, {X}, {PADDED})", (np.float16,)),
    "ReduceXorSum": (f"ReduceXorSum({DST}, {X}, TENSOR(T, 2), a)", (np.int16,)),
    ("CumSum", 0): (f"CumSum<T, kDown>({DST}, TENSOR(T, 2), {X}, {{rows, columns}})", FLOATS),
    ("CumSum", 1): (f"CumSum({DST}, TENSOR(T, 2), {X}, {{rows, columns}})", FLOATS),
    ("Broadcast", 0): (
        f"const uint32_t from[] = {{1, columns + c}}; Broadcast<T, 2, 0>({DST}, {X}, shape, from, tmp)",
        MOVED,
    ),
    ("Broadcast", 1): (
        f"const uint32_t from[] = {{rows, 1}}; BroadCast<T, 2, 1>({DST}, {X}, shape, from, tmp)",
        MOVED,
    ),
    "vector": (f"const uint32_t from[] = {{columns}}; Broadcast<T, 1, 0>({DST}, {X}, shape, from)", MOVED),
    "Sort": (
        "LocalTensor<T> scores; auto spare = tmp.ReinterpretCast<T>(), records = TENSOR(T, 2);"
        "Concat(scores, TENSOR(T, 0), spare, 2 * a);"
        "if (b) Sort<T, true>(records, scores, TENSOR(uint32_t, 1), spare, a);"
        "else Sort<T, false>(records, scores, TENSOR(uint32_t, 1), spare, a);"
        "Extract(scores, TENSOR(uint32_t, 1), records, a)",
        FLOATS,
    ),
}
rig = Rig(
    {
        (name, dtype): f"using T = {CPP[dtype]}; {SHAPE} {call}"
        for name, (call, dtypes) in CALLS.items()
        for dtype in dtypes
    },
    prelude="constexpr CumSumConfig kDown{false, false, true};",
)


def padded(x):
    """With rows of whole blocks, and in the padding a value that would spoil any result."""
    extra = -x.shape[1] % (32 // x.itemsize)
    return np.pad(x, ((0, 0), (0, extra)), constant_values=77 if x.dtype == np.uint8 else np.nan)


def terms(fold, shape, dtype, axis):
    if fold in ("Any", "All"):
        rare = uniform(shape, low=0, high=1) < 0.7 / shape[axis]
        return (rare if fold == "Any" else ~rare).astype(dtype)
    return uniform(shape, dtype, 0.9, 1.1) if fold in ("Sum", "Mean", "Prod") else uniform(shape, dtype)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("fold", "dtype"), [(fold, it) for fold, (_, dtypes) in FOLDS.items() for it in dtypes]
)
def test_a_reduction_along_an_axis(fold, dtype, pattern):
    axis = PATTERNS[pattern]
    for shape in SHAPES:
        x = terms(fold, shape, dtype, axis)
        exact = FOLDS[fold][0](x.astype(np.float64), axis)
        tmp = 64 + 2 * padded(x).shape[1] if dtype is np.uint8 else 1280
        source = Spent(padded(x)) if "true" in pattern else padded(x)
        result, after = rig(
            ((fold, pattern), dtype), Out(exact.shape, dtype), source, a=shape[0], b=shape[1], tmp=tmp
        )
        if fold in ("Sum", "Mean", "Prod"):
            assert_close(result, exact, 2 + np.sqrt(shape[axis]))
        else:
            np.testing.assert_array_equal(result, exact)
        if "true" not in pattern:
            np.testing.assert_array_equal(after, padded(x))


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, it) for name in ("Sum", "Mean") for it in FLOATS), ("wide mean", np.float16)]
)
def test_the_sum_or_mean_of_each_row(name, dtype):
    for rows, columns in SHAPES:
        x = uniform((rows, columns), dtype, 0, 1000 if name == "wide mean" else 1)
        exact = (np.sum if name == "Sum" else np.mean)(x.astype(np.float64), 1)
        assert_close(
            rig((name, dtype), Out(rows, dtype), padded(x), a=rows, b=columns, tmp=1280)[0], exact, 3
        )


@pytest.mark.parametrize("limit", [30, 30_000])
def test_a_sum_of_xors_saturates(limit):
    x, y = np.random.default_rng(0).integers(0, limit, (2, 999), np.int16)
    result = rig(("ReduceXorSum", np.int16), Out(1, np.int16), x, y, a=999)[0]
    assert result[0] == min((x ^ y).sum(), 32767)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_running_sum(axis, dtype):
    for rows, columns in (1, 16), (5, 208), (40, 32):
        x = uniform((rows, columns), dtype, 0, 1)
        sums, _, last = rig(
            (("CumSum", axis), dtype), Out(x.shape, dtype), x, Out(columns, dtype), a=rows, b=columns
        )
        assert_close(sums, np.cumsum(x.astype(np.float64), axis), 4 if dtype is np.float32 else 1)
        np.testing.assert_array_equal(last, sums[-1])


@pytest.mark.parametrize("dtype", MOVED)
def test_a_broadcast_keeps_every_bit(dtype):
    def bits(*shape):
        return (
            np.random.default_rng(0).integers(0, 256, (*shape[:-1], shape[-1] * size), np.uint8).view(dtype)
        )

    size = np.dtype(dtype).itemsize
    for rows, length in (1, 1), (1, 7), (3, 5), (300, 32), (19, 160), (7, 333), (3, 8192), (500, 3):
        # CANN repeats only rows of whole blocks along axis 0.
        whole = length + -length % (32 // size) if rows > 1 else length
        for axis, columns, x in (0, whole, bits(1, whole)), (1, length, bits(rows, 1)):
            tmp = 544 + (2 * x.size if size == 1 else 0)
            result = rig(
                (("Broadcast", axis), dtype), Out((rows, columns), dtype), x, a=rows, b=columns, tmp=tmp
            )[0]
            assert result.tobytes() == np.broadcast_to(x, (rows, columns)).tobytes(), (axis, rows, columns)
    for x in bits(1), bits(45):
        assert (
            rig(("vector", dtype), Out(45, dtype), x, a=45, b=x.size)[0].tobytes()
            == np.resize(x, 45).tobytes()
        )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("repeats", [1, 2, 5, 17, 64, 250])
@pytest.mark.parametrize("full", [True, False])
def test_a_sort_is_descending_and_stable(full, repeats, dtype):
    count = 32 * repeats
    scores, indices = uniform(count, high=50).round().astype(dtype), np.arange(count, dtype=np.uint32)
    records = np.zeros(count, np.uint64)
    results = rig(("Sort", dtype), scores, indices, records, a=repeats, b=full, tmp=8 * count)
    runs = scores.reshape(1 if full else repeats, -1)
    order = (np.argsort(-runs, 1, kind="stable") + indices.reshape(runs.shape)[:, :1]).ravel()
    np.testing.assert_array_equal(results[0], scores[order])
    np.testing.assert_array_equal(results[1], order)


def test_bad_calls_are_refused_at_their_line():
    x, sums = uniform((4, 200)), (("Sum", "AR"), np.float32)
    rig.fails("illegal", "whole blocks", sums, x, x, a=4, b=5, c=1)
    rig.fails("illegal", "number of rows", sums, x, x, a=0, b=8)
    rig.fails("overflow", "ReduceSum needs at least 32 bytes", sums, x, x, a=4, b=200, tmp=0)
    rig.fails("out-of-bounds", "the source", sums, x, x, a=5, b=200)
    rig.fails("illegal", "cannot make 9 elements into 8", (("Broadcast", 0), np.float32), x, x, a=4, b=8, c=1)
    rig.fails("illegal", "whole blocks", (("CumSum", 1), np.float32), x, x, x, a=4, b=5)
    rig.fails("illegal", "repeatTime", ("Sort", np.float32), x, x, x, a=256)
    rig.fails("overflow", "Sort needs at least 1024 bytes", ("Sort", np.float32), x, x, x, a=4, b=1, tmp=512)
