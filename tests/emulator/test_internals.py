"""CANN's undocumented names, and what its manual forbids and Huawei's operators do."""

import numpy as np
import pytest
from library_rig import Out, Rig, Spent, uniform

X = uniform((16, 16))
rig = Rig(
    {
        "mask": "AscendCUtils::SetMask<float>(a);"
        " DuplicateIntrinsicsImpl(Raw(TENSOR(float, 0)), 7.f, 2, 1, 8); AscendCUtils::ResetMask()",
        "reduce": "AscendCUtils::SetMaskCount<float>(); SetVectorMask<float, MaskMode::COUNTER>(256);"
        " BlockReduceMaxIntrinsicsImpl(Raw(TENSOR(float, 0)), Raw(TENSOR(float, 1)), 1, 1, 1, 8);"
        " AscendCUtils::SetMaskNorm<float>(); ResetMask()",
        "copy": "auto gm = (float*)image.GetPhyAddr(plan_[3]); const DataCopyExtParams row{1, 12, 0, 0, 0};"
        " DataCopyPadGm2UBImpl(Raw(TENSOR(float, 0)), gm, row, {true, 0, 5, 9.f})",
        "transpose": "half *to[16], *from[16]; for (int row = 0; row < 16; ++row)"
        " to[row] = Raw(TENSOR(half, 0)) + 16 * row, from[row] = Raw(TENSOR(half, 1)) + 16 * row;"
        " TransDataTo5HDImpl(to, from, {})",
        "gather": "Gather(TENSOR(float, 0), TENSOR(float, 0), TENSOR(uint32_t, 1), 0, a)",
        "brcb": "Brcb(TENSOR(float, 0), TENSOR(float, 0), 1, {1, 8})",
        "compare": "CompareScalar(TENSOR(uint16_t, 0), TENSOR(float, 1), 0.f, CMPMODE::GT, 256)",
        "select": "Select(TENSOR(float, 0), TENSOR(int8_t, 1), TENSOR(float, 0), 1.f,"
        " SELMODE::VSEL_TENSOR_SCALAR_MODE, 256)",
        "intrinsics": """
            float *x = Raw(TENSOR(float, 0)), *y = Raw(TENSOR(float, 1)), *work = (float*)Raw(tmp);
            uint8_t* bits = Raw(tmp) + 2048;
            copy_gm_to_ubuf(work, image.GetPhyAddr(plan_[0]), 0, 1, 32, 0, 0); Sync();
            set_mask_count(); set_vector_mask(0, 256);
            vmuls(x, work, 2.f, 1, 1, 1, 8, 8); Sync(); vabs(x, x, 1, 1, 1, 8, 8); Sync();
            vadd(x, x, work, 1, 1, 1, 1, 8, 8, 8); Sync();
            vconv_f322f32f(x, x, 1, 1, 1, 8, 8); Sync();
            vreducev2((uint32_t*)work, (uint32_t*)x, (uint32_t*)x, 1, 1, 2, 8, 0); Sync();
            set_mask_norm(); set_vector_mask(-1, -1);
            vcmax(y, work, 2, 1, 1, 8, ONLY_VALUE); vcadd(y + 2, work, 2, 1, 1, 8, 0);
            vector_dup(work + 256, 9.f, 1, 1, 1, 8, 0); vcmpvs_gt(bits, x, 3.f, 4, 1, 1, 8, 8); Sync();
            set_cmpmask(work + 256); Sync(); vsel(x, x, bits, 4, 1, 1, 1, 8, 8, 8, 1); Sync();
            copy_ubuf_to_gm_align_b32(image.GetPhyAddr(plan_[6]), x, 0, 1, 12, 0, 0, 0, 0)
        """.replace("\n", ""),
        "rounding": "PRELOAD(2); auto out = TENSOR(int32_t, 0); out.SetValue(0, Ops::Base::CeilDiv(a, b));"
        " out.SetValue(1, Ops::Base::CeilAlign(a, b)); out.SetValue(2, Ops::Base::FloorAlign(a, b));"
        " out.SetValue(3, Ops::Base::CeilDiv<uint8_t>(250, Ops::Base::GetUbBlockSize()))",
    },
    prelude='#include "op_kernel/math_util.h"\n#include "op_kernel/platform_util.h"\n'
    "template <typename T> T* Raw(LocalTensor<T> x) { return ascendtile::UbCast<T*>(x.GetPhyAddr()); }",
)


@pytest.mark.parametrize("lanes", [5, 64, 300])
def test_a_bare_instruction_uses_the_mask_register(lanes):
    expected = X.reshape(4, 64).copy()
    expected[:2, :lanes] = 7
    np.testing.assert_array_equal(rig("mask", X.reshape(4, 64), a=lanes)[0], expected)


def test_calls_on_pointers_do_what_those_on_tensors_do():
    np.testing.assert_array_equal(rig("reduce", Out(32, np.float32), X)[0], X.reshape(32, 8).max(1))
    np.testing.assert_array_equal(rig("copy", Out(8, np.float32), X)[0], [*X[0, :3], *[9] * 5])
    halves = X.astype(np.float16)
    np.testing.assert_array_equal(rig("transpose", Out(X.shape, np.float16), halves)[0], halves.T)


def test_intrinsics_chain_under_the_mask_register():
    x, results, stored = rig("intrinsics", X, Out(4, np.float32), Spent(np.zeros(3, np.float32)), tmp=4096)
    floors = np.floor(np.abs(2 * X) + X)
    odd = floors.reshape(2, -1)[:, 1::2]
    np.testing.assert_array_equal(results, [*odd.max(1), *odd.sum(1)])
    np.testing.assert_array_equal(x, np.where(floors > 3, floors, 9))
    np.testing.assert_array_equal(stored, x[0, :3])


@pytest.mark.parametrize("count", [256, 200])
def test_a_gather_in_place_reads_each_repeat_before_it_writes_it(count):
    x, order = X.ravel(), np.arange(256, dtype=np.int32) ^ 1
    actual = rig("gather", x, 4 * order, a=count, warns=["in place"])[0]
    np.testing.assert_array_equal(actual, [*x[order[:count]], *x[count:]])


def test_a_gather_from_an_earlier_repeats_results_is_a_race():
    with pytest.raises(AssertionError, match="reads what an earlier repeat writes"):
        rig("gather", X, 4 * np.arange(256, dtype=np.int32)[::-1], a=256)


def test_one_repeat_of_brcb_works_in_place_with_a_warning():
    x = X.ravel()
    np.testing.assert_array_equal(rig("brcb", x, warns=["in place"])[0], [*np.repeat(x[:8], 8), *x[64:]])


def test_a_selection_takes_signed_bits_with_a_warning():
    bits = np.packbits(X > 0, bitorder="little").view(np.int8)
    np.testing.assert_array_equal(rig("select", X, bits, warns=["signed mask"])[0], np.where(X > 0, X, 1))


def test_a_comparison_writes_wide_bits_with_a_warning():
    bits = rig("compare", Out(16, np.uint16), X, warns=["wide mask"])[0]
    np.testing.assert_array_equal(bits.view(np.uint8), np.packbits(X > 0, bitorder="little"))


def test_rounded_division():
    assert rig("rounding", Out(4, np.int32), a=17, b=5)[0].tolist() == [4, 20, 15, 8]
