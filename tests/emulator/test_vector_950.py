"""The dtypes, calls and behaviour that the 950 adds to the vector calls on tensors."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e5m2

from ascendtile import Error
from tests.emulator.tensors_950 import Calls

RNG = np.random.default_rng(0)
N = 300


def integers(dtype, count=N):
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype)


def floats(dtype=np.float32, count=N):
    return (RNG.standard_normal(count) * 4).astype(dtype)


def bits(truths, count):
    """As whole repeats hold them."""
    return np.packbits(np.pad(truths, (0, -len(truths) % count)), bitorder="little")


I8, J8, I16, I32, J32 = (integers(it) for it in (np.int8, np.int8, np.int16, np.int32, np.int32))
I64, J64, U64 = integers(np.int64), integers(np.int64), integers(np.uint64)
F, G, H, K, BF, BG = (floats(it) for it in (np.float32,) * 2 + (np.float16,) * 2 + (bfloat16,) * 2)
Z, W = (F + 1j * G).astype(np.complex64), (G - 2j * F).astype(np.complex64)
SHIFTS = RNG.integers(0, 20, N).astype(np.int16)
PICKS = RNG.random(N) < 0.5
ORDER = RNG.permutation(N).astype(np.uint32)
TINY = np.float32([1e-40, 4, -1e-40])
WIDE = I32.astype(np.int64) * J32
NANS = np.float32([np.nan, 1, np.nan, 2])
FP4 = np.clip(BF, -6, 6).astype(np.float32).astype(float4_e2m1fn)
FP4_BYTES = FP4.view(np.uint8)[::2] | FP4.view(np.uint8)[1::2] << 4
EDGES = np.float32([1000, -1000, np.nan, 3])

PRELUDE = """
constexpr BinaryConfig kLeft = {0};
constexpr SqrtConfig kExact = {SqrtAlgo::PRECISION_0ULP_FTZ_FALSE};
constexpr auto kScalar = SELMODE::VSEL_TENSOR_SCALAR_MODE;
constexpr auto kRint = RoundMode::CAST_RINT, kNone = RoundMode::CAST_NONE;
"""
# Each call, with its inputs and its outputs.
EXACT = {
    "Add(O<i8>(), A<i8>(), B<i8>(), 300)": ((I8, J8), I8 + J8),
    "SetCtrlSpr<53, 53>(1); Add(O<i8>(), A<i8>(), B<i8>(), 300)": (
        (I8, J8),
        np.clip(I8.astype(int) + J8, -128, 127).astype(np.int8),
    ),
    "Mul(O<u64>(), A<u64>(), A<u64>(), 300)": ((U64,), U64 * U64),
    "Div(O<i64>(), A<i64>(), B<i64>(), 3)": (
        (np.int64([7, -7, 5]), np.int64([2, 2, 0])),
        np.int64([3, -3, -1]),
    ),
    "Max(O<i64>(), A<i64>(), B<i64>(), 300)": ((I64, J64), np.maximum(I64, J64)),
    "Sub(O<bf>(), A<bf>(), B<bf>(), 128, 2, {})": ((BF, BG), (BF - BG)[:256]),
    "And(O<i32>(), A<i32>(), B<i32>(), 300)": ((I32, J32), I32 & J32),
    "Neg(O<i16>(), A<i16>(), 300)": ((I16,), -I16),
    "Subs(O<float>(), 1.5f, A<float>(), 300)": ((F,), np.float32(1.5) - F),
    "Divs(O<half>(), A<half>(), 3, 300)": ((H,), H / np.float16(3)),
    "Adds(O<float>(), A<float>(), B<float>()[5], 300)": ((F, G), F + G[5]),
    "Divs<BinaryDefaultType, true, kLeft>(O<float>(), A<float>()[3], B<float>(), 64, 2, {})": (
        (F, G),
        F[3] / G[:128],
    ),
    "Adds<float, false>(O<float>(), A<float>(), 1, 300)": ((F,), F + 1),
    "Ors(O<i64>(), A<i64>(), 12, 300)": ((I64,), I64 | 12),
    "ShiftRight(O<i16>(), A<i16>(), B<i16>(), 300)": ((I16, SHIFTS), I16 >> np.minimum(SHIFTS, 15)),
    "ShiftLeft(O<i32>(), A<i32>(), 40, 300)": ((I32,), I32 * 0),
    "AbsSub(O<half>(), A<half>(), B<half>(), 300)": ((H, K), abs(H - K)),
    "Prelu(O<float>(), A<float>(), B<float>(), 300)": ((F, G), np.where(F > 0, F, F * G)),
    "MulsCast(O<half>(), A<float>(), 1.f, 2)": ((np.float32([2049, -2049]),), np.float16([2050, -2050])),
    "Mull(O<i32>(), P<i32>(), A<i32>(), B<i32>(), 300)": (
        (I32, J32),
        WIDE.astype(np.int32),
        (WIDE >> 32).astype(np.int32),
    ),
    "Duplicate(O<float>(), -1, 1); MulAddDst(O<float>(), A<float>(), A<float>(), 1)": (
        (np.float32([1 + 2**-13]),),
        np.float32([2**-12 + 2**-26]),
    ),
    "Sqrt(O<float>(), A<float>(), 2)": ((TINY,), np.float32([0, 2])),
    "Sqrt<float, kExact>(O<float>(), A<float>(), 2)": ((TINY,), np.sqrt(TINY[:2])),
    "Truncate<bf, RoundMode::CAST_FLOOR>(O<bf>(), A<bf>(), 300)": ((BF,), np.floor(BF)),
    "Cast(O<fp8_e4m3fn_t>(), A<float>(), kRint, 300)": ((F,), F.astype(float8_e4m3fn)),
    "Cast(O<fp8_e5m2_t>(), A<float>(), kRint, 300); Cast(P<float>(), O<fp8_e5m2_t>(), kNone, 300)": (
        (F,),
        F.astype(float8_e5m2),
        F.astype(float8_e5m2).astype(np.float32),
    ),
    "SetCtrlSpr<48, 48>(0); Cast(O<fp8_e4m3fn_t>(), A<float>(), kRint, 4)": (
        (EDGES,),
        np.float32([448, -448, 0, 3]).astype(float8_e4m3fn),
    ),
    "Cast(O<fp4x2_e2m1_t>(), A<bf>(), kRint, 300); Cast(P<bf>(), O<fp4x2_e2m1_t>(), kNone, 300)": (
        (BF,),
        FP4_BYTES,
        FP4.astype(bfloat16),
    ),
    "Cast(O<u8>(), A<i16>(), kNone, 300)": ((I16 >> 6,), np.clip(I16 >> 6, 0, 255).astype(np.uint8)),
    "Cast(O<double>(), A<i64>(), kRint, 300)": ((I64,), I64.astype(np.float64)),
    "Cast(O<complex32>(), A<complex64>(), kRint, 300)": ((Z,), Z.view(np.float32).astype(np.float16)),
    "Compare(O<u8>(), A<i64>(), B<i64>(), CMPMODE::LT, 300)": ((I64, J64), bits(I64 < J64, 32)),
    "Compare(O<u8>(), A<float>(), A<float>(), CMPMODE::NE, 4)": ((NANS,), bits(np.isnan(NANS), 64)),
    "Compares(O<u8>(), 5, A<i8>(), CMPMODE::GT, 300)": ((I8,), bits(I8 < 5, 128)),
    "Compare(O<u8>(), A<float>(), B<float>(), CMPMODE::GE, 20, 1, {})": ((F, G), bits((F >= G)[:20], 64)),
    "Select(O<i8>(), C<u8>(), A<i8>(), B<i8>(), SELMODE::VSEL_TENSOR_TENSOR_MODE, 300)": (
        (I8, J8, bits(PICKS, 8)),
        np.where(PICKS, I8, J8),
    ),
    "Select(O<i64>(), C<u8>(), A<i64>(), B<i64>(), SELMODE::VSEL_CMPMASK_SPR, 300)": (
        (I64, J64, bits(PICKS, 8)),
        np.where(np.resize(PICKS[:32], N), I64, J64),
    ),
    "Select<BinaryDefaultType, u8, kLeft>(O<half>(), C<u8>(), A<half>()[1], B<half>(), kScalar, 300)": (
        (H, K, bits(PICKS, 8)),
        np.where(PICKS, H[1], K),
    ),
    "Duplicate(O<u64>(), A<u64>()[2], 300)": ((U64,), np.full(N, U64[2])),
    "Copy(O<i8>(), A<i8>(), 299); Copy(P<i8>(), A<i8>(), 200, 1, {1, 1, 8, 8})": ((I8,), I8[:299], I8[:200]),
    "Brcb(O<i64>(), A<i64>(), 2, {})": ((I64,), I64[:16].repeat(4)),
    "CreateVecIndex(O<i64>(), -5, 300)": ((), np.arange(-5, 295)),
    "Gather(O<i8>(), A<i8>(), B<u32>(), 0, 300)": ((I8, ORDER), I8[ORDER]),
    "Gather(O<i64>(), A<i64>(), B<u32>(), 0, 300)": ((I64, ORDER * 8), I64[ORDER]),
    "Scatter(O<half>(), A<half>(), B<u32>(), 0, 300)": ((H, ORDER * 2), H[np.argsort(ORDER)]),
    "u64 kept; GatherMask(O<i8>(), A<i8>(), B<u8>(), true, 300, {1, 1, 8, 8}, kept)": (
        (I8, bits(PICKS, 8)),
        I8[PICKS],
    ),
    "Interleave(O<half>(), P<half>(), A<half>(), B<half>(), 300)": (
        (H, K),
        *np.stack([H, K], 1).reshape(2, N),
    ),
    "DeInterleave(O<i64>(), P<i64>(), A<i64>(), 300)": ((I64,), I64[::2], I64[1::2]),
    "ReduceSum(O<i64>(), A<i64>(), {}, 300)": ((I64,), I64.sum(keepdims=True)),
    "ReduceMax(O<i16>(), A<i16>(), A<i16>(), 300, true)": ((I16,), np.int16([I16.max(), I16.argmax()])),
    "ReduceRepeat<ReduceType::SUM>(O<i32>(), A<i16>(), 128, 2, 1, 1, 8)": (
        (I16,),
        I16[:256].reshape(2, 128).sum(1, np.int32),
    ),
    "BlockReduceMax(O<float>(), A<float>(), 1, 16, 1, 1, 8)": (
        (F,),
        np.float32([F[:8].max(), F[8:16].max(), *[-np.inf] * 6]),
    ),
    # A count leaves the mask register as it was.
    """SetVectorMask<float>(3); Abs(P<float>(), A<float>(), 9);
       Abs<float, false>(O<float>(), A<float>(), 0, 1, {}); ResetMask()""": (
        (F,),
        abs(F[:3]),
        abs(F[:9]),
    ),
}
CLOSE = {
    "Mul(O<complex64>(), A<complex64>(), B<complex64>(), 300)": ((Z, W), Z * W),
    "Divs(O<complex64>(), A<complex64>(), complex64(1, 2), 300)": ((Z,), Z / np.complex64(1 + 2j)),
    "Abs(O<float>(), A<complex64>(), 300)": ((Z,), abs(Z)),
    "ExpSub(O<float>(), A<half>(), B<half>(), 300)": ((H, K), np.exp(H.astype(np.float32) - K)),
    "ReduceSum(O<float>(), A<float>(), Unwritten<float>(), 300)": ((abs(F),), abs(F).sum(keepdims=True)),
}
REFUSED = {
    "Mul(O<i8>(), A<i8>(), B<i8>(), 8)": "illegal",
    "Interleave(O<i8>(), P<i8>(), A<i8>(), B<i8>(), 7)": "illegal",
    "SetCtrlSpr<47, 47>(1)": "illegal",
    "Duplicate(B<u32>(), 1 << 20, 8); Scatter(O<float>(), A<float>(), B<u32>(), 0, 1)": "out-of-bounds",
    "Adds(O<float>(), A<float>(), Ub<float>(256 * 1024, 8), 8)": "out-of-bounds",
}
FOUND = {
    "Duplicate(Ub<float>(250 * 1024, 8), 1, 8)": "out-of-bounds",
    "Scatter(O<float>(), A<float>(), B<u32>(), 0, 8)": "race",
    "DataCopy(B<u8>(), memory, 32); Muls(O<float>(), A<float>(), B<float>()[1], 8)": "race",
    "Muls(O<float>(), A<float>(), Unwritten<float>()[1], 8)": "uninitialised",
}
CALLS = Calls([*EXACT, *CLOSE, *REFUSED, *FOUND], PRELUDE)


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


@pytest.mark.parametrize("call", FOUND)
def test_findings(call):
    assert FOUND[call] in [finding.kind for finding in CALLS.run(call)[1]]
