"""The 310P and the 310B, whose cube and vector units share a core, against NumPy."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ascendtile import Error
from ascendtile.emulator import CheckLevel, CheckSettings
from ascendtile.hardware import find_chip
from tests.harness import Snippet

P, B = find_chip("Ascend310P3"), find_chip("Ascend310B4")
CHECKED = CheckSettings(level=CheckLevel.WARN, cce_auto_sync=False)
RNG = np.random.default_rng(0)

# Each body finds `x` at the start of UB, and leaves `y` at `Out`, unless it stores `y` itself.
PRELUDE = """
using Pos = TPosition;
template <typename T> LocalTensor<T> At(Pos place, uint32_t address = 0) {
  return {place, address, uint32_t(32768 / sizeof(T))};
}
template <typename T> LocalTensor<T> In(uint32_t address = 0) { return At<T>(Pos::VECCALC, address); }
template <typename T> LocalTensor<T> Out() { return At<T>(Pos::VECCALC, 65536); }
template <typename T> GlobalTensor<T> Gm(void* address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((T*)address);
  return tensor;
}
template <HardEvent event> void Order() { SetFlag<event>(0); WaitFlag<event>(0); }
inline DataCopyEnhancedParams Matrix(int scale = 0, uint64_t value = 0, int store = 0, bool relu = false) {
  DataCopyEnhancedParams params(BlockMode::BLOCK_MODE_MATRIX, DeqScale(scale), value, store, relu, {}, 0);
  params.deqTensorAddr = 2048;
  return params;
}
template <typename C, typename A, typename B> void Multiply(int fractals) {
  DataCopy(At<A>(Pos::A1), In<A>(), 2048 / sizeof(A)); Sync();
  LoadData(At<A>(Pos::A2), At<A>(Pos::A1), LoadData2DParams(0, 2, 1, 0, 0, false, 0));
  LoadData(At<B>(Pos::B2), At<B>(Pos::A1), LoadData2DParams(2, 2, 1, 0, 0, false, 0)); Sync();
  Mmad(At<C>(Pos::CO1), At<A>(Pos::A2), At<B>(Pos::B2), MmadParams(16, 16, 64 / sizeof(A), 0, false, true));
  if (fractals) Order<HardEvent::M_V>();
  DataCopy(Out<C>(), At<C>(Pos::CO1), {1, 1, 0, 0}, Matrix());
}
template <typename T> void Dequantise(int mode, int store, int relu) {
  DataCopy(At<int>(Pos::CO1), In<int>(), {1, 2, 0, 0}, Matrix());
  Duplicate(Out<int>(), 0, 256); Sync();
  const uint64_t scale = In<uint64_t>(2048).GetValue(0);
  DataCopy(Out<T>(), At<int>(Pos::CO1), {2, 1, 0, 0}, Matrix(mode, scale, store, relu));
}
template <typename T> void SortAll(int count) {
  LocalTensor<T> proposals;
  const auto sorted = At<T>(Pos::VECCALC, 98304), spare = At<T>(Pos::VECCALC, 131072);
  Concat(proposals, In<T>(), At<T>(Pos::VECCALC, 32768), count / 16); PipeBarrier<PIPE_V>();
  Sort<T, true>(sorted, proposals, In<uint32_t>(count * sizeof(T)), spare, count / 16);
  Extract(Out<T>(), Out<T>()[count].template ReinterpretCast<uint32_t>(), sorted, count / 16);
}
template <typename T> void Best(int count) {
  TopK<T, false, false, false>(Out<T>(), Out<T>()[32].template ReinterpretCast<int>(), In<T>(),
      In<int>(), In<bool>(), At<uint8_t>(Pos::VECCALC, 32768), 16, TopkTiling(), {2, 96, count}, false);
}
"""
COMMON = {
    "overflow": """
        Mul(Out<half>(), In<half>(), In<half>(), 16);
        Div(Out<float>()[8], In<float>(32), In<float>(64), 8);""",
    "sum": "ReduceSum(Out<float>(), In<float>(), At<float>(Pos::VECCALC, 32768), a);",
    "barrier": "Adds(In<float>(), In<float>(), 1.f, 8); Adds(Out<float>(), In<float>(), 1.f, 8);",
    "through_l1": """
        TPipe pipe; TQueBind<Pos::VECOUT, Pos::A1, 1> up; TQueBind<Pos::A1, Pos::VECIN, 1> down;
        TBuf<Pos::VECCALC> input; pipe.InitBuffer(input, 256);
        pipe.InitBuffer(up, 1, 256); pipe.InitBuffer(down, 1, 256);
        auto l1 = up.AllocTensor<float>(); DataCopy(l1, In<float>(), 64);
        if (a) up.EnQue(l1), l1 = up.DeQue<float>();
        auto ub = down.AllocTensor<float>(); DataCopy(ub, l1, 64); down.EnQue(ub);
        Adds(Out<float>(), down.DeQue<float>(), 1.f, 64);""",
    "core_type": """
        int kind = g_coreType;
        if ASCEND_IS_AIV { kind = -1; }
        if ASCEND_IS_AIC { kind = -2; }
        Duplicate(Out<int>(), kind + int(TOTAL_UB_SIZE), 8);""",
    "cross_flag": "CrossCoreSetFlag<2, PIPE_MTE3>(0);",
    "sync_all": "SyncAll();",
    "select": """
        auto top = Ub<float>(240 * 1024, 2048); Duplicate(top, 5.f, 2048); Sync();
        Select(Out<float>(), In<uint8_t>(), top, 2.f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);""",
}
ONLY_P = {
    "half_sums": "Multiply<half, half, half>(a);",
    "unsigned": "Multiply<int, uint8_t, uint8_t>(a);",
    "mixed_signs": "Multiply<int, uint8_t, int8_t>(a);",
    "to_half": "Dequantise<half>(a, b, c);",
    "to_short": "Dequantise<int16_t>(a, b, c);",
    "to_bytes": "Dequantise<int8_t>(a, b, c);",
    "bias": """
        for (int row = 0; row < a; ++row)
          BroadCastVecToMM(At<float>(Pos::CO1)[256 * row], In<float>(), 3, 1, 0, 1);
        PipeBarrier<PIPE_V>();
        auto params = Matrix(0, 0, 0, true);
        if (b) params.blockMode = BlockMode::BLOCK_MODE_VECTOR;
        DataCopy(Out<half>(), At<float>(Pos::CO1), {1, uint16_t(c), 0, 0}, params);""",
    "nd_to_nz": """
        Duplicate(Ub<half>(TMP_UB_OFFSET, 16), half(7), 16); Sync();
        DataCopy(At<half>(Pos::A1), Gm<half>(x_), Nd2NzParams(1, a, b, 0, c, a, 1, 0));
        Order<HardEvent::MTE2_MTE1>();
        DataCopy(Out<half>(), At<half>(Pos::A1), a * AlignUp(b, 16));""",
    "im2col": """
        const uint8_t pads[4] = {1, 1, 1, 1};
        DataCopy(At<half>(Pos::A1), In<half>(), 2 * 8 * 8 * 16);
        Duplicate(Out<half>(), half(0), 4096); Sync();
        LoadData3DParamsV1<half> params(pads, 8, 8, 0, 1, 2, -1, 1, 1, 1, 3, 3, 1, 1, b, a, 3, 0, half(9));
        LoadData(Out<half>(), At<half>(Pos::A1), params);""",
    "sort_half": "SortAll<half>(a);",
    "sort_float": "SortAll<float>(a);",
    "best_half": "Best<half>(a);",
    "best_float": "Best<float>(a);",
    "field": "ProposalExtract(Out<float>(), In<float>(b), a, 3);",
    "padding": "VectorPadding(Out<float>(), In<float>(), a, b, c);",
    "brcb": """
        auto scratch = Ub<float>(TMP_UB_OFFSET, 8); Duplicate(scratch, 7.f, 8); Sync();
        Brcb(Out<float>(), In<float>(), 1, {1, 8}); Adds(Out<float>()[64], scratch, 0.f, 8);""",
    "fill": "TPipe pipe; InitGlobalMemory(Gm<float>(y_), a, 3.f); return;",
    "spill": """
        TPipe pipe; pipe.InitSpmBuffer(1024);
        pipe.WriteSpmBuffer(In<float>(), 64, 8); pipe.ReadSpmBuffer(Out<float>(), 64, 8);""",
}
ONLY_B = {
    "fixpipe": """
        DataCopy(At<half>(Pos::A1), In<half>(), 512); Sync();
        LoadData(At<half>(Pos::A2), At<half>(Pos::A1), LoadData2DParams(0, 1, 1, 0, 0, false, 0));
        LoadData(At<half>(Pos::B2), At<half>(Pos::A1), LoadData2DParams(1, 1, 1, 0, 0, false, 0)); Sync();
        Mmad(At<float>(Pos::CO1), At<half>(Pos::A2), At<half>(Pos::B2), {16, 16, 16, 0, false, true});
        if (a) Order<HardEvent::M_FIX>();
        Fixpipe<float, float, CFG_NZ>(Out<float>(), At<float>(Pos::CO1),
                                      FixpipeParamsV220(16, 16, 16, 32, false));""",
}


@cache
def kernel_for(chip):
    bodies = COMMON | (ONLY_P if chip is P else ONLY_B)
    cases = "\n".join(f"if (which == {at}) {{ {body} }}" for at, body in enumerate(bodies.values()))
    body = f"""InitSocState(); DataCopy(In<uint8_t>(), x, given); Sync();
        {cases}
        Sync(); DataCopy(y, Out<uint8_t>(), wanted); Sync();"""
    scalars = dict.fromkeys(("which", "given", "wanted", "a", "b", "c"), "int")
    return list(bodies), Snippet(body, "vector", PRELUDE, chip, x="uint8_t*", y="uint8_t*", **scalars)


def run(chip, name, inputs, shape, dtype, a=0, b=0, c=0, finds=()):
    """The body's result. `finds` are the kinds of finding that it must have."""
    names, kernel = kernel_for(chip)
    x = np.concatenate([np.ascontiguousarray(it).reshape(-1).view(np.uint8) for it in inputs])
    x, y = np.pad(x, (0, -len(x) % 32 + 32)), np.zeros(shape, dtype)
    sizes = {"given": len(x) - 32, "wanted": y.nbytes, "a": a, "b": b, "c": c}
    outcome = kernel(checks=CHECKED, which=names.index(name), x=x, y=y.reshape(-1).view(np.uint8), **sizes)
    assert {finding.diagnostic.kind for finding in outcome.findings} == set(finds), outcome.findings
    return y


def whole(shape, dtype, low=-9, high=10):
    return RNG.integers(low, high, shape).astype(dtype)


both = pytest.mark.parametrize("chip", [P, B], ids=lambda chip: chip.name)


@both
def test_results_saturate(chip):
    inputs = [np.full(16, 300, np.float16), np.float32([1, -1, 0, 6] * 2), np.float32([0, 0, 0, 2] * 2)]
    y = run(chip, "overflow", inputs, 16, np.float32)
    assert_array_equal(y[:8].view(np.float16), 65504)
    most = np.finfo(np.float32).max
    assert_array_equal(y[8:12], [most, -most, 0, 3] if chip is P else [np.inf, -np.inf, np.nan, 3])


@both
def test_a_sum_goes_through_its_work_tensor(chip):
    for count in (5, 64, 200, 4200):
        x = whole(count, np.float32)
        assert run(chip, "sum", [x], 8, np.float32, count, finds=["uninitialised"])[0] == x.sum()


@both
def test_only_the_310p_needs_vector_barriers(chip):
    run(chip, "barrier", [np.zeros(8, np.float32)], 8, np.float32, finds=["race"] * (chip is P))


@both
def test_queues_order_copies_between_ub_and_l1(chip):
    x = whole(64, np.float32)
    assert_array_equal(run(chip, "through_l1", [x], 64, np.float32, 1), x + 1)
    run(chip, "through_l1", [x], 64, np.float32, 0, finds=["race"])


@both
def test_a_core_is_neither_kind(chip):
    assert run(chip, "core_type", [np.zeros(8)], 8, np.int32)[0] == (256 if chip is P else 248) << 10


@both
@pytest.mark.parametrize("name", ["cross_flag", "sync_all"])
def test_no_flags_join_cores(chip, name):
    with pytest.raises(Error, match="this chip"):
        run(chip, name, [np.zeros(8)], 8, np.int32)


@both
def test_select_leaves_the_kernels_248_kib_alone(chip):
    bits = whole(32, np.uint8, 0, 256)
    expected = np.where(np.unpackbits(bits[:8], bitorder="little"), 5, 2)
    assert_array_equal(run(chip, "select", [bits], 64, np.float32), expected)


def test_the_310b_has_fixpipe_into_ub():
    a, b = whole((2, 16, 16), np.float16)
    assert_array_equal(run(B, "fixpipe", [a, b], (16, 16), np.float32, 1), a @ b.T)
    run(B, "fixpipe", [a, b], (16, 16), np.float32, 0, finds=["race"])


def test_sums_of_halves_are_rounded_after_each_fractal():
    a, b = whole((2, 2, 16, 16), np.float16, -60, 60)
    first, second = (np.float32(a[at]) @ np.float32(b[at]).T for at in (0, 1))
    expected = np.float16(np.float32(np.float16(first)) + second)
    assert_array_equal(run(P, "half_sums", [a, b], (16, 16), np.float16, 1), expected)
    run(P, "half_sums", [a, b], (16, 16), np.float16, 0, finds=["race"])


@pytest.mark.parametrize(("name", "right"), [("unsigned", np.uint8), ("mixed_signs", np.int8)])
def test_products_of_unsigned_bytes(name, right):
    a, b = whole((2, 2, 16, 32), np.uint8, 0, 256)
    expected = np.einsum("fmk,fnk->mn", np.int32(a), np.int32(b.view(right)))
    assert_array_equal(run(P, name, [a, b], (16, 16), np.int32, 1), expected)


def test_copies_out_of_l0c_dequantise():
    deq, vdeq, deq8, vdeq8, deq16, vdeq16 = range(1, 7)
    sums, factors = whole((2, 16, 16), np.int32, -999, 999), np.float32(RNG.uniform(0.1, 0.3, (2, 1, 16)))
    words, halves, shape = np.uint64(factors.view(np.uint32)), np.float16(factors), sums.shape
    scaled, alike = np.float32(sums) * factors, np.float32(sums) * factors.flat[0]
    assert_array_equal(run(P, "to_half", [sums, words], shape, np.float16, vdeq16), np.float16(scaled))
    assert_array_equal(
        run(P, "to_half", [sums, words], shape, np.float16, deq16, 0, 1), np.float16(alike.clip(0))
    )
    assert_array_equal(
        run(P, "to_half", [sums, halves], shape, np.float16, vdeq), np.float16(np.float32(sums) * halves)
    )
    assert_array_equal(
        run(P, "to_half", [sums, halves], shape, np.float16, deq),
        np.float16(np.float32(sums) * halves.flat[0]),
    )
    assert_array_equal(run(P, "to_short", [sums, np.uint64([2 << 32])], shape, np.int16, deq16), sums >> 3)
    offset = words | np.uint64(5 << 37 | 1 << 46)
    expected = (np.rint(scaled).clip(-256, 255) + 5).clip(-128, 127)
    assert_array_equal(run(P, "to_bytes", [sums, offset], shape, np.int8, vdeq8, 2), expected)
    y = run(P, "to_bytes", [sums, words], (2, 16, 2, 16), np.int8, deq8, 1)
    assert_array_equal(y[:, :, 1], np.rint(alike).clip(-128, 127))
    assert not y[:, :, 0].any()
    with pytest.raises(Error, match="cannot convert int32 to int8 with this deqScale"):
        run(P, "to_bytes", [sums, words], shape, np.int8)


def test_a_bias_is_broadcast_into_l0c():
    bias = whole((3, 1, 16), np.float32)
    assert_array_equal(run(P, "bias", [bias], (3, 32, 16), np.float16, 2, 0, 6), bias.clip(0).repeat(32, 1))
    assert_array_equal(run(P, "bias", [bias], (3, 2, 16), np.float16, 2, 1, 6), bias.clip(0).repeat(2, 1))
    run(P, "bias", [bias], (3, 32, 16), np.float16, 1, 0, 6, finds=["uninitialised"])
    with pytest.raises(Error, match="L0C") as raised:
        run(P, "bias", [bias], 16, np.float16, 2, 0, 300)
    assert raised.value.kind == "out-of-bounds"


@pytest.mark.parametrize(("rows", "cols", "pitch"), [(16, 32, 32), (45, 70, 75), (40, 48, 64)])
def test_nd_becomes_nz_in_software(rows, cols, pitch):
    x = whole((rows, pitch), np.float16)
    expected = np.pad(x[:, :cols], ((0, 0), (0, -cols % 16))).reshape(rows, -1, 16).swapaxes(0, 1)
    assert_array_equal(run(P, "nd_to_nz", [x], expected.shape, np.float16, rows, cols, pitch), expected)


@pytest.mark.parametrize("jump", [1, 2])
@pytest.mark.parametrize("goes_down", [0, 1])
def test_the_first_form_of_load3d(goes_down, jump):
    image = whole((2, 8, 8, 16), np.float16)
    padded = np.pad(image, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=9)
    columns = [
        plane[h : h + 8, w : w + 8].reshape(64, 16) for plane in padded for h in range(3) for w in range(3)
    ]
    expected = [columns[7][16 * at + 16 :][:16] if goes_down else columns[7 + at][16:32] for at in range(3)]
    assert_array_equal(
        run(P, "im2col", [image], (3, jump, 16, 16), np.float16, goes_down, jump)[:, 0], expected
    )


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("float", np.float32)])
def test_sorts_go_by_proposals(name, dtype):
    for count in (16, 80, 336):
        scores, labels = whole(count, dtype, -40, 40), whole(count, np.uint32, 0, 1 << 31)
        y = run(P, f"sort_{name}", [scores, labels], scores.nbytes + labels.nbytes, np.uint8, count)
        order = np.argsort(-scores, kind="stable")
        assert_array_equal(y[: scores.nbytes].view(dtype), scores[order])
        assert_array_equal(y[scores.nbytes :].view(np.uint32), labels[order])
    rows = whole((2, 96), dtype, -40, 40)
    y = run(P, f"best_{name}", [rows], 32 * rows.itemsize + 128, np.uint8, 90)
    order = np.argsort(rows[:, :90], kind="stable")[:, :16]
    assert_array_equal(y[:-128].view(dtype).reshape(2, 16), np.take_along_axis(rows, order, 1))
    assert_array_equal(y[-128:].view(np.int32).reshape(2, 16), order)


def test_a_field_of_proposals_is_checked():
    proposals = whole((32, 8), np.float32)
    assert_array_equal(run(P, "field", [proposals], 32, np.float32, 2), proposals[:, 3])
    run(P, "field", [proposals], 48, np.float32, 3, finds=["uninitialised"])
    with pytest.raises(Error) as raised:
        run(P, "field", [proposals], 32, np.float32, 65, 224 << 10)
    assert raised.value.kind == "out-of-bounds"


@pytest.mark.parametrize(("mode", "name"), list(enumerate(["edge", "symmetric", "reflect"])))
def test_vector_padding(mode, name):
    x = whole((11, 8), np.float32, 1, 99)
    padded = np.pad(x, ((0, 0), (8, 8)), name)
    if name == "reflect":
        padded[:, [0, -1]] = 0
    assert_array_equal(run(P, "padding", [x], x.shape, np.float32, mode, 0, 88), padded[:, :8])
    assert_array_equal(run(P, "padding", [x], x.shape, np.float32, mode, 1, 88), padded[:, 16:])


def test_brcb_overwrites_the_scratch():
    x = whole(8, np.float32)
    y = run(P, "brcb", [x], 72, np.float32)
    assert_array_equal(y[:64], x.repeat(8))
    assert (y[64:] != 7).all()


def test_fills_and_spills_need_only_whole_blocks():
    x = whole(64, np.float32)
    assert_array_equal(run(P, "fill", [x], 24, np.float32, 21), [3] * 21 + [0] * 3)
    assert_array_equal(run(P, "spill", [x], 64, np.float32), x)


def test_late_blocks_run_on_vector_cores():
    body = """auto tile = Ub<half>(0, 16);
        Duplicate(tile, half(300), 16); Sync(); Mul(tile, tile, tile, 16); Sync();
        tile.SetValue(0, half(int(block_idx))); tile.SetValue(1, half(int(GetBlockNum()))); Sync();
        if (copies) DataCopy(Ub<half>(64, 16), tile, 16);  // <- here
        DataCopy(y[16 * GetBlockIdx()], tile, 16); Sync();"""
    kernel = Snippet(body, "with_vector_cores", chip=P, y="half*", copies="int")
    for blocks, early in ((5, 5), (11, 8), (30, 16)):
        y, late = np.zeros((blocks, 16), np.float16), blocks - early
        assert not kernel(blocks, checks=CHECKED, y=y, copies=0).findings
        assert y[:, :3].tolist() == [[at, early, 65504] for at in range(early)] + [
            [at, late, np.inf] for at in range(late)
        ]
    kernel(8, y=y, copies=1)
    kernel.fails("illegal", "Vector Core", blocks=9, y=y, copies=1)
