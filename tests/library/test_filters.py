"""Quantisation, masks, TopK and padding, against NumPy."""

import numpy as np
import pytest
from library_rig import CPP, Out, Rig, uniform
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

PRELUDE = """
#define X(index) TENSOR(T, index)
#define AS(type, index) TENSOR(type, index)
#define ABC {uint32_t(a), uint32_t(b), uint32_t(c)}
#define TOP_K(given, skips, mode) \\
  TopK<T, given, skips, false, TopKMode::mode>(X(0), AS(int, 1), X(2), AS(int, 3), AS(bool, 4), tmp, \\
      abs(int(s)), {}, {a, b, c}, s > 0)
int abs(int value) { return value < 0 ? -value : value; }
"""
FLOATS, HALVES = (np.float32, np.float16), (np.float16, bfloat16)
MASKS = (np.uint8, np.int16, np.int32)
CALLS = {
    "quant": (FLOATS, "AscendQuant(AS(int8_t, 0), X(1), tmp, s, 0.5f, a)"),
    "channels": (FLOATS, "AscendQuant(AS(int8_t, 0), X(1), tmp, X(2), X(3))"),
    "dequant": ((np.float32, bfloat16), "AscendDequant(X(0), AS(int, 1), X(2), tmp, ABC)"),
    "dequant scalar": ((np.float32, bfloat16), "AscendDequant(X(0), AS(int, 1), s, tmp, ABC)"),
    "dequant packed": ((np.float16,), "AscendDequant(X(0), AS(int, 1), AS(uint64_t, 2), tmp, ABC)"),
    "rows": (HALVES, "AscendAntiQuant<int8_t, T, false>(X(0), AS(int8_t, 1), X(2), X(3), tmp, a)"),
    "columns": (
        HALVES,
        "AscendAntiQuant<int8_t, T, true>(X(0), AS(int8_t, 1), X(2), X(3), tmp, a, {0, 0, 0, 2})",
    ),
    "nibbles": (
        HALVES,
        "AscendAntiQuant<int4b_t, T, false>(X(0), AS(int8_t, 1).ReinterpretCast<int4b_t>(), T(s), tmp, a)",
    ),
    "drop": (FLOATS, "DropOut(X(0), X(1), AS(uint8_t, 2), tmp, s, ABC)"),
    **{
        ("unless", mask): (FLOATS, f"Select(X(0), X(1), T(s), AS({CPP[mask]}, 2), tmp, ABC)")
        for mask in MASKS
    },
    "where": (FLOATS, "Select(X(0), T(s), X(0), AS(bool, 1), tmp, ABC)"),
    "top": (FLOATS, "TOP_K(false, true, TOPK_NORMAL)"),
    "small": (FLOATS, "TOP_K(true, false, TOPK_NSMALL)"),
    "pad": (FLOATS, "Pad(X(0), X(1), PadParams(s, -(c + int(s)) & (32 / sizeof(T) - 1), -7), tmp, ABC)"),
    "unpad": (FLOATS, "UnPad(X(0), X(1), UnPadParams(0, c), {uint32_t(a), uint32_t(b)})"),
}
RIG = Rig(
    {
        (name, dtype): f"using T = {CPP[dtype]}; {call}"
        for name, (dtypes, call) in CALLS.items()
        for dtype in dtypes
    },
    PRELUDE,
)
each_float = pytest.mark.parametrize("dtype", FLOATS)


def integers(shape, dtype, low, high):
    return np.random.default_rng(5).integers(low, high, shape).astype(dtype)


@each_float
def test_quantisation_rounds_in_half_and_saturates(dtype):
    x, scale, offset = (
        uniform((3, 160), dtype, -50, 50),
        uniform(160, dtype, seed=1),
        uniform(160, dtype, seed=2),
    )

    def expected(scale, offset):
        return np.rint(np.float16(x) * np.float16(scale) + np.float16(offset)).clip(-128, 127).ravel()

    assert_array_equal(RIG(("quant", dtype), Out(477, np.int8), x, a=477, s=3.3)[0], expected(3.3, 0.5)[:477])
    result = RIG(("channels", dtype), Out(480, np.int8), x, scale, offset, tmp=512)[0]
    assert_array_equal(result, expected(scale, offset))


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name in CALLS if "dequant" in name for dtype in CALLS[name][0]]
)
@pytest.mark.parametrize(("rows", "columns", "used"), [(3, 136, 131), (1, 64, 16)])
def test_dequantisation(name, dtype, rows, columns, used):
    x, scale = integers((rows, columns), np.int32, -9999, 9999), uniform(used, bfloat16).astype(np.float32)
    given = scale.view(np.uint32) + np.uint64(0xABC << 32) if "packed" in name else scale.astype(dtype)
    pitch = columns + -columns % (32 // np.dtype(dtype).itemsize)
    result = RIG((name, dtype), np.zeros((rows, pitch), dtype), x, given, a=rows, b=columns, c=used, s=0.3)[0]
    if rows == 1:  # One row is taken as several of `used` elements.
        x, result = x.reshape(-1, used), result.reshape(-1, used)
    expected = np.float32(x[:, :used]) * (np.float32(0.3) if "scalar" in name else scale)
    assert_array_equal(result[:, :used], expected.astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_weights_are_expanded_by_groups(dtype):
    working = np.float16 if dtype == np.float16 else np.float32
    weights = integers((64, 96), np.int8, -128, 128)
    offset, scale = (uniform((2, 96), dtype, seed=seed) for seed in (1, 2))
    expected = ((working(weights) + working(offset).repeat(32, 0)) * working(scale).repeat(32, 0)).astype(
        dtype
    )
    assert_array_equal(RIG(("rows", dtype), Out((64, 96), dtype), weights, offset, scale, a=64)[0], expected)
    result = RIG(("columns", dtype), Out((96, 64), dtype), weights.T, offset.T, scale.T, a=64)[0]
    assert_array_equal(result, expected.T)
    nibbles = np.stack([weights << 4 >> 4, weights >> 4], -1).ravel()
    assert_array_equal(
        RIG(("nibbles", dtype), Out(nibbles.size, dtype), weights, a=64, s=0.5)[0], nibbles / 2
    )


@each_float
@pytest.mark.parametrize(("columns", "mask_columns"), [(160, 160), (144, 160), (256, 32), (208, 32)])
def test_drop_out_by_bytes_and_by_bits(dtype, columns, mask_columns):
    by_bits = mask_columns < columns
    x, mask = uniform((3, columns), dtype), integers((3, mask_columns), np.uint8, 0, 256 if by_bits else 2)
    x[:, ::5] = np.inf
    kept = (np.unpackbits(mask, 1, bitorder="little") if by_bits else mask)[:, :columns]
    result = RIG(("drop", dtype), Out(x.shape, dtype), x, mask, a=3, b=columns, c=mask_columns, s=0.25)[0]
    assert_array_equal(result, np.where(kept, 4 * x, 0))


@each_float
@pytest.mark.parametrize("kind", MASKS)
def test_select_by_whole_elements(dtype, kind):
    x, mask = uniform((3, 144), dtype), integers((3, 160), kind, -1, 2) << (8 * np.dtype(kind).itemsize - 1)
    x[:, ::5] = np.nan
    options, chosen = {"a": 3, "b": 144, "c": 160, "s": -1.5}, mask[:, :144] != 0
    result = RIG((("unless", kind), dtype), Out(x.shape, dtype), x, mask, **options)[0]
    assert_array_equal(result, np.where(chosen, -1.5, x))
    assert_array_equal(RIG(("where", dtype), x, mask != 0, **options)[0], np.where(chosen, x, -1.5))


@each_float
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("inner", "used", "k"), [(32, 32, 32), (160, 150, 37), (1024, 1000, 5)])
def test_top_k_is_stable_and_passes_over_padding(dtype, sign, inner, used, k):
    x, finished = integers((3, inner), dtype, 1, 99), np.array([False, True, False])
    x[:, used:] = sign * 999
    values, indices = (np.zeros((3, k + -k % (32 // np.dtype(it).itemsize)), it) for it in (dtype, np.int32))
    tensors = values, indices, x, np.int32([0]), finished
    values, indices, *_ = RIG(("top", dtype), *tensors, a=3, b=inner, c=used, s=sign * k, tmp=16 * inner)
    order = np.argsort(-sign * x[:, :used], 1, kind="stable")[:, :k]
    assert_array_equal(values[:, :k], np.take_along_axis(x, order, 1))
    assert_array_equal(indices[:, :k], np.where(finished[:, None], used, order))


@each_float
def test_top_k_packs_small_rows(dtype):
    x, labels = uniform((9, 32), dtype), integers((9, 32), np.int32, 0, 9999)
    results = RIG(
        ("small", dtype), Out((9, 3), dtype), Out((9, 3), np.int32), x, labels, a=9, b=32, c=30, s=3
    )
    order = np.argsort(-x[:, :30], 1, kind="stable")[:, :3]
    for result, source in zip(results, (x, labels), strict=False):
        assert_array_equal(result, np.take_along_axis(source, order, 1))


@each_float
@pytest.mark.parametrize(("stored", "width", "left"), [(141, 141, 0), (141, 141, 2), (144, 141, 0)])
def test_pad_and_unpad(dtype, stored, width, left):
    x = uniform((16, stored), dtype)
    padded = RIG(("pad", dtype), Out((16, 144), dtype), x, a=16, b=stored, c=width, s=left)[0]
    assert_array_equal(padded, np.pad(x[:, :width], [(0, 0), (left, 3 - left)], constant_values=-7))
    assert_array_equal(
        RIG(("unpad", dtype), Out((16, 141), dtype), padded, a=16, b=144, c=3)[0], padded[:, :141]
    )


@pytest.mark.parametrize(
    ("name", "match", "options"),
    [
        ("dequant", "calCount", {"a": 1, "b": 8, "c": 9}),
        ("drop", "keepProb", {"a": 1, "b": 8, "c": 8, "s": 0}),
        ("top", "multiple of 32", {"a": 1, "b": 40, "c": 8, "s": 1}),
        ("top", "k of 9|k .*9", {"a": 1, "b": 32, "c": 8, "s": 9}),
        ("pad", "leftPad", {"a": 1, "b": 8, "c": 6, "s": 1}),
        ("unpad", "whole blocks", {"a": 1, "b": 7, "c": 1}),
    ],
)
def test_a_bad_call_is_refused(name, match, options):
    RIG.fails("illegal", match, (name, np.float32), *[uniform(64)] * 5, **options)
