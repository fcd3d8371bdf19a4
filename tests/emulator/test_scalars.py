"""Calls on single values, system variables and special registers."""

import ml_dtypes
import numpy as np
import pytest
from harness import cases

PRELUDE = """
#define EACH for (int i = 0, at = 0; i < count; ++i)
#define LOG(...) out.SetValue(at++, __VA_ARGS__)
#define BITS(...) LOG(GetScalarBitcodeValue(__VA_ARGS__))
#define REAL const float x = given.ReinterpretCast<float>().GetValue(i);
template <typename T> void Limits(GlobalTensor<int64_t> out) {
  int at = 0;
  BITS(NumericLimits<T>::Max()); BITS(NumericLimits<T>::Lowest()); BITS(NumericLimits<T>::Min());
}
"""
LIMITED = {
    "int8_t": np.int8,
    "uint16_t": np.uint16,
    "int32_t": np.int32,
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "float": np.float32,
}
BODIES = {
    "bits": """EACH { const uint64_t x = given.ReinterpretCast<uint64_t>().GetValue(i);
        LOG(GetBitCount<1>(x)); LOG(ScalarGetCountOfValue<0>(x)); LOG(GetSFFValue<1>(x));
        LOG(ScalarGetSFFValue<0>(x)); LOG(CountLeadingZero(x)); LOG(CountBitsCntSameAsSignBit(x)); }""",
    "integers": """EACH { REAL LOG(Cast<float, int32_t, RoundMode::CAST_RINT>(x));
        LOG(Cast<float, int32_t, RoundMode::CAST_FLOOR>(x));
        LOG(Cast<float, int32_t, RoundMode::CAST_CEIL>(x));
        LOG(ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(x)); }""",
    "floats": """EACH { REAL BITS(half(x)); BITS(Cast(x)); BITS(ToFloat(ToBfloat16(x)));
        BITS(Cast<float, half, RoundMode::CAST_ODD>(x)); }""",
    "limits": "".join(f"Limits<{name}>(out[{3 * at}]);" for at, name in enumerate(LIMITED)),
    "system": """int at = 4 * GetBlockIdx(); const int64_t start = GetSystemCycle();
        while (GetSystemCycle() == start) {}
        LOG(block_idx); LOG(2 * block_num); LOG(g_coreType == AIV); { int block_idx = 9; LOG(block_idx); }""",
    "registers": """int at = 0; uint16_t type, operation; SetSaturationFlag<SaturationMode::FLOAT>(true);
        LOG(GetCtrlSpr<48, 48>()); SetCtrlSpr<48, 48>(1); LOG(GetSaturationFlag<SaturationMode::FLOAT>());
        LOG(GetSaturationFlag<SaturationMode::CAST>());
        SetStoreAtomicConfig<AtomicDtype::ATOMIC_S16, AtomicOp::ATOMIC_SUM>();
        GetStoreAtomicConfig(type, operation); LOG(type);""",
    "a fresh state": """auto ub = Ub<int>(0, 8); Duplicate(ub, 1, 8); Sync();
        SetAtomicAdd<int>(); InitSocState();
        DataCopy(out.ReinterpretCast<int>(), ub, 8);""",
    "another mode": "Cast<float, half, RoundMode::CAST_RINT>(1);",
    "another bit": "SetCtrlSpr<60, 60>(1);",
    "a scalar atomic": "AtomicAdd(out_, int64_t(1));",
    "an uncached float": "ReadGmByPassDCache((float*)given_);",
}


def kernel(name):
    return cases(BODIES, prelude=PRELUDE, out="int64_t*", count="int", given="uint8_t*")[name]


def run(name, width, values=None, blocks=1):
    values = np.zeros(1, np.int64) if values is None else values
    out = np.full((len(values), width), -7, np.int64)
    kernel(name)(out=out, count=len(values), blocks=blocks, given=values.view(np.uint8))
    return out


def test_counting_bits():
    rng = np.random.default_rng(0)
    shifted = rng.integers(-(2**63), 2**63, 300) >> rng.integers(0, 64, 300) << rng.integers(0, 9, 300)
    values = np.append(shifted, [0, -1]).view(np.uint64)
    for value, row in zip(values, run("bits", 6, values).tolist(), strict=True):
        bits = f"{value:064b}"
        same = len(bits) - len(bits.lstrip(bits[0]))
        found = [bits.count("1"), bits.count("0"), bits[::-1].find("1"), bits[::-1].find("0")]
        assert row == [*found, 64 - len(bits.lstrip("0")), -1 if same == 64 else same - 1]


def test_rounding_to_integers():
    x = np.append(np.random.default_rng(1).integers(-999, 999, 300) / 4, [3e9, -3e9]).astype(np.float32)
    wide = x.astype(np.float64)
    expected = np.stack([np.rint(wide), np.floor(wide), np.ceil(wide), np.trunc(wide + np.sign(wide) / 2)], 1)
    assert np.array_equal(run("integers", 4, x), expected.clip(-(2**31), 2**31 - 1))


def test_narrowing_floats():
    rng = np.random.default_rng(2)
    x = (rng.standard_normal(2000) * 2.0 ** rng.integers(-26, 13, 2000)).astype(np.float32)
    nearest, brain = x.astype(np.float16), x.astype(ml_dtypes.bfloat16)
    truncated = nearest.view(np.uint16) - (np.abs(nearest) > np.abs(x))
    expected = [
        nearest.view(np.uint16),
        brain.view(np.uint16),
        brain.astype(np.float32).view(np.uint32),
        truncated | (nearest != x),
    ]
    assert np.array_equal(run("floats", 4, x), np.stack(expected, 1))


def test_numeric_limits():
    for dtype, row in zip(LIMITED.values(), run("limits", 3 * len(LIMITED)).reshape(-1, 3), strict=True):
        whole = np.issubdtype(dtype, np.integer)
        info = np.iinfo(dtype) if whole else ml_dtypes.finfo(dtype)
        expected = np.array([info.max, info.min, info.min if whole else info.tiny], dtype)
        assert np.array_equal(row, expected.view(f"u{expected.itemsize}"))


def test_system_variables():
    assert run("system", 8, blocks=2).tolist() == [[0, 4, 1, 9, 1, 4, 1, 9]]


def test_registers_read_back():
    assert run("registers", 4).tolist() == [[0, 0, 1, 3]]


def test_init_soc_state_turns_atomics_off():
    assert run("a fresh state", 4).view(np.int32).tolist() == [[1] * 8]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("another mode", "float32 to float16 in this mode"),
        ("another bit", "only bit 48"),
        ("a scalar atomic", "AtomicAdd does not exist on this chip"),
        ("an uncached float", "does not take float32"),
    ],
)
def test_what_the_chip_lacks_is_refused(name, text):
    kernel(name).fails("illegal", text, out=np.zeros(1, np.int64), count=0, given=np.zeros(8, np.uint8))
