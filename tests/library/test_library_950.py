"""The high-level calls that the 950 adds, and the dtypes and shapes that it adds to the others."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e5m2

from ascendtile import Error
from tests.emulator.tensors_950 import Calls

RNG = np.random.default_rng(0)
N = 1000


def integers(dtype, count=N):
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype)


def philox(key, counters, rounds):
    words, keys = [np.uint64([it >> 32 * at & 0xFFFFFFFF for it in counters]) for at in range(4)], list(key)
    for _ in range(rounds):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [
            second >> 32 ^ words[1] ^ keys[0],
            second & 0xFFFFFFFF,
            first >> 32 ^ words[3] ^ keys[1],
            first & 0xFFFFFFFF,
        ]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    return np.stack(words, 1).astype(np.uint32).ravel()


def best(rows, k):
    order = np.argsort(-rows.astype(np.int64), kind="stable")[:, :k]
    return np.take_along_axis(rows, order, 1), order.astype(np.int32)


I8, I16, I32, I64, J64 = (integers(it) for it in (np.int8, np.int16, np.int32, np.int64, np.int64))
F, G = (RNG.standard_normal((2, N)) * 4).astype(np.float32)
SMALL = RNG.integers(0, 4, N).astype(np.int8)
TRUTHS = RNG.random(N) < 0.5
SPECIAL = np.float32([np.nan, np.inf, -np.inf, 1, -0.0, 0, -2, 0])
HUGE = (F * np.float32(10) ** RNG.integers(-5, 36, N)).astype(np.float32)
MATRIX, SCALES = F[:768].reshape(6, 128), abs(G) + 1
MEANS = F + (SCALES - F) * np.float32(0.3)
FP4 = np.clip(MATRIX * SCALES[:24].reshape(6, 4).repeat(32, 1), -6, 6).astype(bfloat16).astype(np.float32)
FP4 = FP4.astype(float4_e2m1fn).ravel()
FP4_BYTES = FP4.view(np.uint8)[::2] | FP4.view(np.uint8)[1::2] << 4
EXPONENTS = RNG.integers(120, 130, 24).astype(np.uint8)
CUBE = I16[:210].reshape(5, 6, 7)
RANKS = np.argsort(-I64.astype(object), kind="stable")

PRELUDE = """
constexpr SinConfig kAnyAngle = {SinAlgo::RADIAN_REDUCTION};
constexpr FmodConfig kExact = {FmodAlgo::ITERATION_COMPENSATION};
constexpr SortConfig kFalling = {SortType::RADIX_SORT, true};
constexpr TopKConfig kRadix = {TopKAlgo::RADIX_SELECT};
constexpr LogicalOrsConfig kLeft = {false, 0};
constexpr QuantizeConfig kTokens = {QuantizePolicy::PER_TOKEN, true, RoundMode::CAST_FLOOR};
constexpr QuantizeConfig kChannels = {QuantizePolicy::PER_CHANNEL, false};
constexpr QuantizeConfig kGroups = {QuantizePolicy::PER_GROUP, false};
constexpr AntiQuantizeConfig kWeights = {AntiQuantizePolicy::PER_CHANNEL, true};
constexpr AntiQuantizeConfig kMx = {AntiQuantizePolicy::PER_GROUP, false};
constexpr DequantizeConfig kDown = {DequantizePolicy::PER_GROUP, false, 0};
template <typename T>
void Permute(TransposeType type, u32 n, u32 h, u32 w) { Transpose(O<T>(), A<T>(), type, {n, h, w}); }
"""
# Each call, with its inputs and its outputs.
EXACT = {
    "BitwiseXor(O<i64>(), A<i64>(), B<i64>(), 1000)": ((I64, J64), I64 ^ J64),
    "LogicalXor(O<bool>(), A<i8>(), B<i8>(), 1000)": ((SMALL, TRUTHS), (SMALL != 0) ^ TRUTHS),
    "LogicalNot(O<bool>(), A<float>(), 8)": ((SPECIAL,), SPECIAL == 0),
    "LogicalAnds(O<bool>(), A<i8>(), 2, 1000)": ((SMALL,), SMALL != 0),
    "LogicalOrs<kLeft>(O<bool>(), A<float>()[5], B<float>(), 8)": ((SPECIAL, SPECIAL), SPECIAL != 0),
    "IsNan(O<bool>(), A<float>(), 8); IsInf(P<float>(), A<float>(), 8)": (
        (SPECIAL,),
        np.isnan(SPECIAL),
        np.isinf(SPECIAL).astype(np.float32),
    ),
    "IsFinite(O<bool>(), A<float>(), 8)": ((SPECIAL,), np.isfinite(SPECIAL)),
    "Where(O<i64>(), A<i64>(), B<i64>(), C<bool>(), 1000); Where(P<half>(), 1, 2, C<bool>(), 1000)": (
        (I64, J64, TRUTHS),
        np.where(TRUTHS, I64, J64),
        np.where(TRUTHS, 1, 2).astype(np.float16),
    ),
    "Clamp(O<float>(), A<float>(), B<float>(), 2, 1000)": ((F, G), np.minimum(np.maximum(F, G), 2)),
    "Fma(O<float>(), A<float>(), B<float>(), A<float>(), 1000)": ((F, G), np.float32(np.float64(F) * G + F)),
    "Rint(O<float>(), A<float>(), 1000)": ((F,), np.rint(F)),
    "Fmod<float, false, kExact>(O<float>(), A<float>(), B<float>(), 1000)": ((HUGE, G), np.fmod(HUGE, G)),
    "Power(O<i8>(), A<i8>(), B<i8>(), 999)": ((I8, SMALL), (I8**SMALL)[:999]),
    """WelfordUpdate(O<float>(), P<float>(), A<float>(), B<float>(), C<float>(), {1, 1000, 1000, 0.3f})""": (
        (F, G, SCALES),
        MEANS,
        G + (SCALES - F) * (SCALES - MEANS),
    ),
    "Sign(O<i64>(), A<i64>(), 1000)": ((I64,), np.sign(I64)),
    "Arange(O<i64>(), (i64(1) << 60) + 1, -3, 100)": ((), 2**60 + 1 - 3 * np.arange(100)),
    "PhiloxRandom<10>(O<u32>(), {1, 2}, {~0u - 5, 7, 0, 0}, 999)": (
        (),
        philox((1, 2), range(8 * 2**32 - 6, 8 * 2**32 + 244), 10)[:999],
    ),
    "PhiloxRandom(O<float>(), {1, 2}, {0, 0, 0, 0}, {12, 2, 8})": (
        (),
        np.float32((philox((1, 2), (0, 1, 3, 4), 7) & 0x7FFFFF) / 2**23),
    ),
    "Sort(O<float>(), P<u32>(), A<float>(), 8)": (
        (SPECIAL,),
        np.sort(SPECIAL),
        np.argsort(SPECIAL, kind="stable").astype(np.uint32),
    ),
    "Sort<i64, i64, false, kFalling>(O<i64>(), P<i64>(), A<i64>(), B<i64>(), Unwritten<u8>(), 1000)": (
        (I64, J64),
        I64[RANKS],
        J64[RANKS],
    ),
    """TopK<i8, false, false, false, TopKMode::TOPK_NORMAL, kRadix>(
         O<i8>(), P<i32>(), A<i8>(), {}, {}, 32, {}, {3, 128, 100})""": (
        (I8,),
        *best(I8[:384].reshape(3, 128)[:, :100], 32),
    ),
    """u32 to[] = {2, 5, 3, 7}, from[] = {1, 5, 1, 7}; BroadcastTiling tiling;
       GetBroadcastTilingInfo<i16>(4, to, from, false, tiling);
       Broadcast(O<i16>(), A<i16>(), to, from, &tiling)""": (
        (I16,),
        np.broadcast_to(I16[:35].reshape(1, 5, 1, 7), (2, 5, 3, 7)),
    ),
    "Permute<i16>(TransposeType::TRANSPOSE_ND2ND_021, 5, 6, 7)": ((CUBE,), CUBE.transpose(0, 2, 1)),
    "Permute<i16>(TransposeType::TRANSPOSE_ND2ND_102, 5, 6, 7)": ((CUBE,), CUBE.transpose(1, 0, 2)),
    "Permute<i16>(TransposeType::TRANSPOSE_ND2ND_210, 5, 6, 7)": ((CUBE,), CUBE.transpose(2, 1, 0)),
    "Permute<i8>(TransposeType::TRANSPOSE_ND2NZ_WITH_INTLV, 1, 8, 64)": (
        (I8,),
        I8[:512].reshape(4, 2, 4, 16).transpose(2, 0, 3, 1),
    ),
    """u32 shape[] = {9, 11}; ReduceMax<i8, Pattern::Reduce::AR>(O<i8>(), A<i8>(), shape, false);
       ReduceSum<i64, Pattern::Reduce::RA>(P<i64>(), B<i64>(), shape, false)""": (
        (I8, I64),
        I8[:99].reshape(9, 11).max(1),
        I64[:99].reshape(9, 11).sum(0),
    ),
    "Quantize<kTokens>(O<i8>(), A<float>(), B<float>(), 3.f, {6, 128})": (
        (MATRIX, SCALES * 4),
        np.clip(np.floor(MATRIX * (SCALES * 4)[:6, None] + 3), -128, 127).astype(np.int8),
    ),
    "Quantize<kChannels>(O<fp8_e4m3fn_t>(), A<float>(), B<float>(), 0.f, {6, 128})": (
        (MATRIX, SCALES * 16),
        np.clip(MATRIX * (SCALES * 16)[:128], -448, 448).astype(float8_e4m3fn),
    ),
    "Quantize<kGroups>(O<fp4x2_e2m1_t>(), A<float>(), B<float>(), 0.f, {6, 128, 32})": (
        (MATRIX, SCALES),
        FP4_BYTES,
    ),
    "AscendQuant(O<fp8_e5m2_t>(), A<float>(), 2.f, 1.f, 1000)": ((F,), (F * 2 + 1).astype(float8_e5m2)),
    "AntiQuantize<kWeights>(O<float>(), A<i8>(), B<float>(), C<float>(), {6, 128})": (
        (I8, SCALES, G),
        (I8[:768].reshape(6, 128) + G[:128]) * SCALES[:128],
    ),
    "AntiQuantize<kMx>(O<bf>(), A<fp4x2_e2m1_t>(), B<fp8_e8m0_t>(), 0.f, {6, 128, 32})": (
        (FP4_BYTES, EXPONENTS),
        (FP4.astype(np.float32) * 2 ** (EXPONENTS.repeat(32) - np.float32(127))).astype(bfloat16),
    ),
    "Dequantize<kDown>(O<float>(), A<i32>(), B<float>(), 0.f, {40, 8, 32})": (
        (I32, SCALES),
        np.float32(I32[:320]).reshape(40, 8) * SCALES[:16].reshape(2, 8).repeat(32, 0)[:40],
    ),
}
CLOSE = {
    "Sin<float, false, kAnyAngle>(O<float>(), A<float>(), 1000)": (
        (HUGE,),
        np.float32(np.sin(np.float64(HUGE))),
    ),
    "SinCos(O<float>(), P<float>(), A<float>(), 1000)": (
        (HUGE,),
        np.float32(np.sin(np.float64(HUGE))),
        np.float32(np.cos(np.float64(HUGE))),
    ),
    "Hypot(O<float>(), A<float>(), B<float>(), 1000)": (
        (HUGE, HUGE[::-1].copy()),
        np.hypot(HUGE, HUGE[::-1]),
    ),
    "Hypot(O<float>(), A<float>(), B<float>(), 8)": (
        (SPECIAL, np.roll(SPECIAL, 7)),
        np.hypot(SPECIAL, np.roll(SPECIAL, 7)),
    ),
    # No TPipe is needed for temporary space.
    "Erfc(O<float>(), A<float>(), 2)": ((np.float32([0, 1]),), np.float32([1, 0.15729920705])),
}
REFUSED = {
    "Quantize<kChannels>(O<fp4x2_e2m1_t>(), A<float>(), B<float>(), 0.f, {6, 128})": "illegal",
    "PhiloxRandom<8>(O<u32>(), {1, 2}, {0, 0, 0, 0}, 8)": "illegal",
    "Sort(O<float>(), O<float>(), 8)": "illegal",
    "Where(O<i64>(), 1, 2, C<bool>(), 40000)": "out-of-bounds",
}
CALLS = Calls([*EXACT, *CLOSE, *REFUSED], PRELUDE)


@pytest.mark.parametrize("call", EXACT)
def test_exact_results(call):
    CALLS.check(call, *EXACT[call])


@pytest.mark.parametrize("call", CLOSE)
def test_rounded_results(call):
    CALLS.check(call, *CLOSE[call], rtol=1e-6)


@pytest.mark.parametrize("call", REFUSED)
def test_refusals(call):
    with pytest.raises(Error) as raised:
        CALLS.run(call)
    assert (raised.value.kind, raised.value.span.line) == (REFUSED[call], CALLS.bodies.index(call) + 1)
