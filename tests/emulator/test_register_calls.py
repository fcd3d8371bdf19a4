"""The results of the 950's calls on registers, against NumPy. All cases share one build."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest

from ascendtile.emulator import CheckLevel, CheckSettings
from ascendtile.hardware import CHIPS, DAV_3510
from tests.harness import cases, snippet

CHIP = next(chip for chip in CHIPS if chip.arch is DAV_3510)
BF16, E4M3, E2M1 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn
F16, F32, C64 = np.float16, np.float32, np.complex64
NAMES = {"float16": "half", "float32": "float", "complex64": "complex64", "float8_e4m3fn": "fp8_e4m3fn_t"}
SLOT = 512
RANDOM = np.random.default_rng(0)

PRELUDE = """
using namespace AscendC::Reg;
using Mode = MaskMergeMode;
template <typename T> using Two = RegTensor<T, RegTraitNumTwo>;
template <typename T> RegTensor<T> L(T* from) { RegTensor<T> r; LoadAlign(r, from); return r; }
template <typename T> Two<T> L2(T* from) { Two<T> r; LoadAlign(r, from); return r; }
template <typename T, const RegTrait& trait = RegTraitNumOne> MaskReg First(uint32_t count) {
  return UpdateMask<T, trait>(count);
}
template <typename T, typename U> void S(T* to, U& r) {
  auto all = CreateMask<uint8_t>();
  StoreAlign(to, r, all);
}
template <int place, RoundMode rounding, SatMode saturation = SatMode::SAT>
constexpr CastTrait kCast{RegLayout(place), saturation, Mode::ZEROING, rounding};
"""
CASES = {}


def cxx(dtype):
    name = np.dtype(dtype).name
    return NAMES.get(name, f"{name}_t")


def case(name, body, expected, *inputs, before="", close=False):
    """`body` reads through the pointers `a`, `b` and `c`, and stores through `out`, which starts as zeros."""
    CASES[name] = (body, np.asarray(expected), inputs, before, close)


def values(dtype, registers=1, low=-100, high=100):
    count = registers * 256 // np.dtype(dtype).itemsize
    if dtype is C64:
        return values(F32, registers).view(C64)
    if np.issubdtype(dtype, np.integer):
        return RANDOM.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    return RANDOM.uniform(low, high, count).astype(dtype)


def first(count, array, rest=0):
    return np.where(np.arange(len(array)) < count, array, np.asarray(rest, array.dtype))


def woven(*arrays):
    return np.stack(arrays, axis=1).ravel()


def lanewise(call, dtype, meaning, arguments="x, y", close=False, registers=1, **bounds):
    a, b, c = (values(dtype, registers, **bounds) for _ in range(3))
    load, trait = ("L2", ", RegTraitNumTwo") if registers == 2 else ("L", "")
    body = f"""auto x = {load}(a), y = {load}(b), z = {load}(c); auto m = First<{cxx(dtype)}{trait}>(27);
        {call}(z, {arguments}, m); S(out, z);"""
    with np.errstate(all="ignore"):
        expected = first(27, meaning(a, b, c).astype(dtype), c if "MERGING" in call else 0)
    case(f"{call}-{cxx(dtype)}-{registers}", body, expected, a, b, c, close=close)


def truncated_quotient(a, b, _):
    return np.array(
        [abs(int(x)) // abs(int(y)) * (-1 if (x < 0) != (y < 0) else 1) for x, y in zip(a, b, strict=True)],
        a.dtype,
    )


def arithmetic():
    for dtype in (np.int8, np.uint16, np.int32, np.int64, F16, BF16, F32):
        lanewise("Add", dtype, lambda a, b, _: a + b)
        lanewise("Max", dtype, lambda a, b, _: np.maximum(a, b))
    for dtype in (np.int16, np.uint32, F16, F32):
        lanewise("Mul", dtype, lambda a, b, _: a * b)
        lanewise("Div", dtype, (lambda a, b, _: a / b) if dtype in (F16, F32) else truncated_quotient)
    lanewise("Min<float, Mode::MERGING>", F32, lambda a, b, _: np.minimum(a, b))
    lanewise("Sub", np.int64, lambda a, b, _: a - b, registers=2)
    lanewise("MulAddDst", np.uint64, lambda a, b, c: a * b + c, registers=2)
    lanewise("Muls", np.int64, lambda a, *_: a * 5_000_000_000, "x, int64_t(5000000000)", registers=2)
    lanewise("Mul", C64, lambda a, b, _: a * b, close=True)
    lanewise("Div", C64, lambda a, b, _: a / b, close=True, registers=2)
    lanewise("MulAddDst", F32, lambda a, b, c: a.astype(float) * b + c)
    lanewise("MulDstAdd", F32, lambda a, b, c: c.astype(float) * a + b)
    lanewise("Axpy", F16, lambda a, _, c: a.astype(float) * 3 + c, "x, half(3)")
    lanewise("AbsSub", F32, lambda a, b, _: abs(a - b))
    lanewise("Prelu", F32, lambda a, b, _: np.where(a > 0, a, a * b))
    lanewise("Xor", np.uint8, lambda a, b, _: a ^ b)
    lanewise("Neg", np.int16, lambda a, *_: -a, "x")
    lanewise("ShiftRights", np.int32, lambda a, *_: a >> 31, "x, int16_t(40)")
    lanewise("ShiftLefts", np.uint8, lambda a, *_: a << 3, "x, int16_t(3)")
    lanewise("Truncate<float, RoundMode::CAST_CEIL>", F32, lambda a, *_: np.ceil(a) + 0, "x")
    for call, meaning in {
        "Exp": np.exp,
        "Ln": np.log,
        "Log2": np.log2,
        "Log10": np.log10,
        "Sqrt": np.sqrt,
    }.items():
        lanewise(call, F32, lambda a, *_, f=meaning: f(a), "x", close=True, low=0.1, high=20)

    tiny = np.full(64, 2.0**-130, F32)
    divide = "auto x = L(a), y = L(b); auto m = First<float>(64); {}(x, x, y, m); S(out, x);"
    exact = "static constexpr DivSpecificMode exact{Mode::ZEROING, true, DivAlgo::PRECISION_0ULP_FTZ_FALSE};"
    case("flushed", divide.format("Div"), tiny * 0, tiny, tiny * 0 + 2)
    case("subnormal", exact + divide.format("Div<float, &exact>"), tiny / 2, tiny, tiny * 0 + 2)

    a, b = values(np.uint32), values(np.uint32)
    wide = "auto x = L(a), y = L(b); RegTensor<uint32_t> r, h; MaskReg c, m = First<float>(64);"
    both = (a.astype(np.uint64) * b).view(np.uint32)
    case("Mull", wide + "Mull(r, h, x, y, m); S(out, r); S(out + 64, h);", np.r_[both[::2], both[1::2]], a, b)
    case("carry", wide + "Sub(c, r, x, y, m); AddC(c, r, x, x, c, m); S(out, r);", a + a + (a >= b), a, b)
    h, g = values(F16, high=3, low=-3), values(F16, high=3, low=-3)
    body = "auto x = L(a), y = L(b); RegTensor<float> r; auto m = First<half>(128);"
    expected = np.exp(h[1::2].astype(F32) - g[1::2])
    case(
        "ExpSub",
        body + "ExpSub<float, half, RegLayout::ONE>(r, x, y, m); S(out, r);",
        expected,
        h,
        g,
        close=True,
    )
    z = values(C64, 2)
    body = "auto x = L2(a); RegTensor<float> r; auto m = First<float>(64); Abs(r, x, m); S(out, r);"
    case("modulus", body, abs(z), z, close=True)


def cast(source, target, place, rounding, meaning, saturation="SAT", before=""):
    """The narrower elements lie at `place` among the bytes of a wider one."""
    wide, narrow = sorted((source.itemsize, np.dtype(target).itemsize), reverse=True)
    ratio = wide // narrow
    if source.itemsize < wide:
        expected = meaning(first(40, source)[place::ratio]).astype(target)
    else:
        expected = np.zeros(256 // narrow, target)
        expected[place::ratio] = meaning(first(40, source)).astype(target)
    to, of = cxx(target), cxx(source.dtype)
    trait = f"kCast<{place}, RoundMode::CAST_{rounding}, SatMode::{saturation}>"
    body = f"""auto x = L(a); RegTensor<{to}> r; auto m = First<{of}>(40);
        Cast<{to}, {of}, {trait}>(r, x, m); S(out, r);"""
    case(f"Cast-{of}-{to}-{rounding}-{saturation}", body, expected, source, before=before)


def casts():
    by_call = "SetCtrlSpr<60, 60>(0);"
    big = values(F32, low=-1e5, high=1e5)
    cast(values(F16), F32, 1, "NONE", np.asarray)
    cast(values(F32), BF16, 1, "RINT", np.asarray)
    cast(values(F32), F16, 0, "RINT", np.asarray)
    cast(values(F32), BF16, 0, "TRUNC", lambda x: (x.view(np.uint32) >> 16 << 16).view(F32))
    cast(values(F32), E4M3, 2, "RINT", np.asarray)
    cast(values(E4M3), F32, 3, "NONE", np.asarray)
    cast(values(np.int8), np.int32, 2, "NONE", np.asarray)
    cast(values(np.int32), F32, 0, "RINT", np.asarray)
    cast(values(np.int32), np.int64, 1, "NONE", np.asarray)
    cast(values(F16, low=-300, high=300), np.int8, 1, "RINT", lambda x: np.rint(x).clip(-128, 127))
    cast(big, np.int16, 0, "FLOOR", lambda x: np.floor(x).clip(-32768, 32767))
    cast(big, np.int16, 0, "FLOOR", lambda x: np.floor(x).astype(np.int64), "NO_SAT", by_call)
    cast(big, F16, 1, "NONE", lambda x: x.clip(-65504, 65504), "SAT", by_call)
    cast(values(np.int32), np.uint8, 3, "NONE", np.asarray, "NO_SAT", by_call)
    x = values(F32)
    body = "auto x = L(a); Two<int64_t> r; auto m = First<float>(50);"
    call = "Cast<int64_t, float, kCast<0, RoundMode::CAST_TRUNC>>(r, x, m); S(out, r);"
    case("Cast-two", body + call, first(50, x.astype(np.int64)), x)
    h = values(BF16, low=-6, high=6)
    body = """auto x = L(a); RegTensor<fp4x2_e2m1_t> r; auto m = First<half>(128);
        Cast<fp4x2_e2m1_t, bfloat16_t, kCast<1, RoundMode::CAST_RINT>>(r, x, m);
        S(out, (RegTensor<uint8_t>&)r);"""
    codes = h.astype(E2M1).view(np.uint8)
    zeros = np.zeros(64, np.uint8)
    case("Cast-fp4", body, woven(zeros, codes[::2] | codes[1::2] << 4, zeros, zeros), h)


def reductions():
    def reduce(name, call, source, expected, count, target=None, load="L", trait=""):
        kind = f"RegTensor<{cxx(target or source.dtype)}{trait}>"
        body = f"""auto x = {load}(a); {kind} r; auto m = First<{cxx(source.dtype)}{trait}>({count});
            {call}(r, x, m); S(out, r);"""
        case(name, body, np.asarray(expected, target or source.dtype), source)

    def tree(array, left):
        return array if len(array) == left else tree(array[::2] + array[1::2], left)

    x, h, words, longs = values(F32), values(F16), values(np.int16), values(np.int64, 2)
    reduce("sum", "Reduce<ReduceType::SUM>", h, tree(first(99, h), 1), 99)
    reduce("wide sum", "ReduceSum", words, [words[:99].sum()], 99, np.int32)
    reduce("max", "Reduce<ReduceType::MAX>", x, [x[:50].max(), np.int32(x[:50].argmax()).view(F32)], 50)
    reduce(
        "long min",
        "ReduceMin",
        longs,
        [longs[:60].min(), longs[:60].argmin()],
        60,
        None,
        "L2",
        ", RegTraitNumTwo",
    )
    reduce("block min", "ReduceDataBlock<ReduceType::MIN>", words, words.reshape(8, 16).min(axis=1), 128)
    reduce("pairs", "PairReduceElem", x, tree(first(33, x), 32), 33)
    a, start = values(np.uint8), values(np.uint16)
    counts = np.bincount(a[:200], minlength=256).cumsum()[128:]
    body = """auto x = L(a); auto r = L(b); auto m = First<uint8_t>(200);
        Histograms<uint8_t, uint16_t, HistogramsBinType::BIN1, HistogramsType::ACCUMULATE>(r, x, m);
        S(out, r);"""
    case("Histograms", body, (start + counts).astype(np.uint16), a, start)


def moves():
    a, b, places = values(np.int16), values(np.int16), values(np.uint16)
    load = "auto x = L(a), y = L(b); MaskReg k, j, m = First<half>(128);"
    less = load + "Compare<int16_t, CMPMODE::LT>(k, x, y, m);"
    case("Interleave", load + "Interleave(x, y, x, y); S(out, x); S(out + 128, y);", woven(a, b), a, b)
    both = np.r_[a, b]
    case("DeInterleave", load + "DeInterleave(x, y, x, y); S(out, y);", both[1::2], a, b)
    case("Select", less + "Select(x, x, y, k); S(out, x);", np.minimum(a, b), a, b)
    case(
        "Broadcast",
        less + "Duplicate<int16_t, HighLowPart::LOWEST, Mode::MERGING>(y, x, k); S(out, y);",
        np.where(a < b, a[0], b),
        a,
        b,
    )
    case("Gather", load + "auto i = L(c); Gather(y, x, i); S(out, y);", a[places % 128], a, b, places)
    case(
        "Unsqueeze", less + "Unsqueeze(x, k); S(out, x);", (np.cumsum(a < b) - (a < b)).astype(np.int16), a, b
    )
    unpack = "RegTensor<int32_t> r; UnPack<int32_t, int16_t, HighLowPart::HIGHEST>(r, x); S(out, r);"
    case("UnPack", load + unpack, a[64:].astype(np.int32), a, b)
    pack = "RegTensor<uint8_t> r; Pack<uint8_t, int16_t, HighLowPart::HIGHEST>(r, x); S(out, r);"
    case("Pack", load + pack, np.r_[np.zeros(128, np.uint8), a.astype(np.uint8)], a, b)
    squeeze = """Reg::ClearSpr<SpecialPurposeReg::AR>(); UnalignReg u;
        Squeeze<int16_t, Reg::GatherMaskMode::STORE_REG>(x, x, k); StoreUnAlign(out, x, u);
        Squeeze<int16_t, Reg::GatherMaskMode::STORE_REG>(y, y, k); StoreUnAlign(out, y, u);
        StoreUnAlignPost(out, u);"""
    case("Squeeze", less + squeeze, np.r_[a[a < b], b[a < b]], a, b)
    case(
        "Arange",
        "RegTensor<float> r; Arange<float, IndexOrder::DECREASE_ORDER>(r, 2); S(out, r);",
        np.arange(65, 1, -1, F32),
    )
    case("long Arange", "Two<int64_t> r; Arange(r, 1LL << 40); S(out, r);", np.arange(64) + 2**40)

    def bits(array):
        return np.packbits(array, bitorder="little")

    none, truths = np.zeros(128, bool), a < b
    case("StoreMask", less + "StoreAlign(out, k);", bits(woven(truths, none)), a, b)
    case("packed mask", less + "StoreAlign<uint8_t, MaskDist::DIST_PACK>(out, k);", bits(truths), a, b)
    case(
        "mask logic",
        less + "j = CreateMask<half, MaskPattern::M3>(); Xor(k, k, j, m); Pack(k, k); StoreAlign(out, k);",
        bits(truths ^ (np.arange(128) % 3 == 0)),
        a,
        b,
    )
    case(
        "woven masks",
        less + "Interleave<half>(j, k, k, m); StoreAlign(out, k);",
        bits(woven(truths[64:], none[:64], ~none[:64], none[:64])),
        a,
        b,
    )
    raw = np.unpackbits(a.view(np.uint8), bitorder="little")
    case(
        "LoadMask",
        "MaskReg k; LoadAlign<int16_t, MaskDist::DIST_DS>(k, a); StoreAlign(out, k);",
        bits(raw[:512:2]),
        a,
    )
    case(
        "MaskGen",
        load + "MaskGenWithRegTensor<int16_t, 3>(k, x); StoreAlign(out, k);",
        bits(raw[384:512].repeat(2)),
        a,
        b,
    )


def transfers():
    a, places = values(np.uint16, 2), RANDOM.permutation(256)[:128].astype(np.uint16)
    zeros, in_bytes = np.zeros(128, np.uint16), a.view(np.uint8)
    loads = {
        "BRC_B16": np.full(128, a[0]),
        "US_B16": a[:64].repeat(2),
        "DS_B16": a[::2],
        "UNPACK_B16": woven(a[:64], zeros[:64]),
        "UNPACK4_B8": in_bytes[:64].astype(np.uint32).view(np.uint16),
        "BLK": np.tile(a[:16], 8),
        "E2B_B16": a[:8].repeat(16),
    }
    for name, expected in loads.items():
        case(
            name,
            f"RegTensor<uint16_t> r; LoadAlign<uint16_t, LoadDist::DIST_{name}>(r, a); S(out, r);",
            expected,
            a,
        )
    thirds = np.arange(64) % 3 == 0
    stores = {
        "NORM_B32": a[:128] * thirds.repeat(2),
        "FIRST_ELEMENT_B16": a[:1],
        "PACK_B32": a[:128:2] * thirds,
        "PACK4_B32": (in_bytes[:256:4] * thirds).view(np.uint16),
    }
    load = "auto x = L(a), y = x; auto m = CreateMask<float, MaskPattern::M3>(), all = First<half>(128);"
    for name, expected in stores.items():
        case(name, load + f"StoreAlign<uint16_t, StoreDist::DIST_{name}>(out, x, m);", expected, a)
    swap = """LoadAlign<uint16_t, LoadDist::DIST_DINTLV_B16>(x, y, a);
        StoreAlign<uint16_t, StoreDist::DIST_INTLV_B16>(out, y, x, m);"""
    case("two registers", load + swap, woven(a[1::2], a[::2]), a)
    steps = """for (uint16_t i = 0; i < 2; ++i) {
        MicroAPI::DataCopy<uint16_t, PostLiteral::POST_MODE_UPDATE>(x, a, 128);
        MicroAPI::DataCopy(out, x, CreateAddrReg<uint16_t>(1 - i, 128), all); }"""
    case("steps", load + steps, np.roll(a, 128), a)
    blocks = "LoadAlign<uint16_t, DataCopyMode::DATA_BLOCK_COPY>(x, a, 2, all); S(out, x);"
    case("blocks", load + blocks, a.reshape(8, 32)[:, :16].ravel(), a)
    blocks = "StoreAlign<uint16_t, DataCopyMode::DATA_BLOCK_COPY>(out, x, 2, all);"
    case("strided blocks", load + blocks, np.c_[a[:128].reshape(8, 16), zeros.reshape(8, 16)].ravel(), a)
    gather = "auto i = L(b); auto some = First<half>(100);"
    case("gather", load + gather + "Gather(x, a, i, some); S(out, x);", first(100, a[places]), a, places)
    expected = first(100, in_bytes[places].astype(np.uint16))
    case("byte gather", load + gather + "Gather(x, (uint8_t*)a, i, some); S(out, x);", expected, a, places)
    expected = np.zeros(256, np.uint16)
    expected[places[:100]] = a[:100]
    case("scatter", load + gather + "Scatter(out, x, i, some);", expected, a, places)
    longs, order = values(np.int64, 2), RANDOM.permutation(64).astype(np.uint32)
    body = "auto i = L(b); Two<int64_t> r; auto m = First<float>(64); Gather(r, a, i, m); S(out, r);"
    case("long gather", body, longs[order], longs, order)
    unaligned = """UnalignReg in, to; a += 3; out += 5; LoadUnAlignPre(in, a);
        for (int i = 0; i < 3; ++i) { LoadUnAlign(x, in, a, 37); StoreUnAlign(out, x, to, 37); }
        StoreUnAlignPost(out, to, 0);"""
    case("unaligned", load + unaligned, np.r_[zeros[:5], a[3:114]], a)


for family in (arithmetic, casts, reductions, moves, transfers):
    family()


def block(number, body, expected, inputs, before, _):
    pointers = [("out", expected), *zip("abc", inputs, strict=False)]
    declared = "".join(
        f"auto* {name} = ({cxx(array.dtype)}*){at * SLOT};" for at, (name, array) in enumerate(pointers)
    )
    return f"if (which == {number}) {{ {before} __VEC_SCOPE__ {{ {declared} {body} }} }}"


@cache
def all_cases():
    blocks = "\n".join(block(number, *row) for number, row in enumerate(CASES.values()))
    body = f"""auto ub = Ub<uint8_t>(0, {4 * SLOT}); DataCopy(ub, data, {4 * SLOT}); Sync();
        {blocks}
        Sync(); DataCopy(data, ub, {SLOT});"""
    return snippet(body, prelude=PRELUDE, chip=CHIP, data="uint8_t*", which="int")


@pytest.mark.parametrize(
    "checks", [CheckSettings(), CheckSettings(level=CheckLevel.WARN)], ids=["plain", "checked"]
)
def test_results(checks):
    wrong = []
    for number, (name, (_, expected, inputs, _, close)) in enumerate(CASES.items()):
        data = np.zeros((4, SLOT), np.uint8)
        for slot, array in zip(data[1:], inputs, strict=False):
            slot[: array.nbytes] = array.view(np.uint8)
        assert not all_cases()(data=data, which=number, checks=checks).findings, name
        result = data[0].view(expected.dtype)
        wanted = np.zeros_like(result)
        wanted[: len(expected)] = expected
        if not (np.allclose(result, wanted, 1e-5, 1e-6) if close else result.tobytes() == wanted.tobytes()):
            wrong.append(name)
    assert not wrong


SETUP = "RegTensor<float> x; RegTensor<half> h; RegTensor<int8_t> b; auto m = First<float>(64);"
REFUSALS = {
    "Mul(b, b, b, m);": ("illegal", "Reg::Mul does not take int8"),
    "Sub<float, Mode::MERGING>(x, x, x, m);": ("illegal", "has no MERGING mode"),
    "Cast<float, int8_t, kCast<0, RoundMode::CAST_NONE>>(x, b, m);": (
        "illegal",
        "cannot make float32 from int8",
    ),
    "Cast<float, half, kCast<2, RoundMode::CAST_NONE>>(x, h, m);": ("illegal", "layout from ZERO to ONE"),
    "Cast<int8_t, half, kCast<0, RoundMode::CAST_ODD>>(b, h, m);": ("illegal", "rounding mode"),
    "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_LOAD>();": ("illegal", "no barrier between"),
    "Store((float*)0, x, 65);": ("illegal", "at most 64 elements"),
    "UnalignReg u; StoreUnAlign((float*)0, x, u);": ("illegal", "must follow a Squeeze"),
    "LoadAlign(x, (float*)16);": ("misaligned", "32-byte aligned"),
    "StoreAlign((float*)(248 * 1024 - 32), x, m);": ("out-of-bounds", "writes bytes 253920 to 254176 of UB"),
    "RegTensor<uint32_t> i; Duplicate(i, 1 << 20); Gather(x, (float*)0, i, m);": (
        "out-of-bounds",
        "reads bytes",
    ),
}


@cache
def refusals():
    bodies = {body: f"__VEC_SCOPE__ {{ {SETUP} {body} }}" for body in REFUSALS}
    return cases(bodies | {"outside": "CreateMask<float>();"}, prelude=PRELUDE, chip=CHIP)


@pytest.mark.parametrize("body", REFUSALS)
def test_what_the_chip_refuses(body):
    refusals()[body].fails(*REFUSALS[body])


def test_a_call_outside_a_vector_function_is_refused():
    refusals()["outside"].fails("illegal", "Reg::CreateMask can be called only in a vector function")
