"""The Matmul object on the Ascend 950, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from matmul_rig import SHUFFLED, STRICT, Kernels, small, tiling
from numpy.testing import assert_array_equal

from ascendtile.hardware import find_chip

CHIP = find_chip("Ascend950PR_9599")
FP8, FP4 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn
PRELUDE = """
#define GIVEN a_, b_, c_, extra_, tiling, options
#define TAKEN void *a, void *b, void *c, uint8_t *extra, const TCubeTiling &tiling, int options
template <typename T>
using Mx = MatmulTypeWithScale<TPosition::GM, TPosition::GM, CubeFormat::ND, T, true>;
template <typename Input, typename Out, const auto& config>
void Whole(TAKEN) {
  MatmulImpl<Input, Input, Out, InGm<float>, config> mm;
  mm.Init(&tiling);
  mm.SetTensorA(Gm<typename Input::T>(a), options & 1);
  mm.SetTensorB(Gm<typename Input::T>(b), options & 2);
  mm.SetTensorScaleA(Gm<fp8_e8m0_t>(extra), options & 1);
  mm.SetTensorScaleB(Gm<fp8_e8m0_t>(extra + 1024), options & 2);
  mm.IterateAll(Gm<typename Out::T>(c));
  mm.End();
}
"""
TYPES = {"half": np.float16, "float": np.float32, "fp8_e4m3fn_t": FP8}
ON_CUBE = Kernels(
    {
        **{name: f"Whole<InGm<{name}, true>, InGm<float>, CFG_NORM>(GIVEN);" for name in TYPES},
        "columns": "using T = InGm<half, true, CubeFormat::COLUMN_MAJOR>;"
        "Whole<T, InGm<float, false, CubeFormat::COLUMN_MAJOR>, CFG_MDL>(GIVEN);",
        "mx8": "Whole<Mx<fp8_e4m3fn_t>, InGm<float>, CFG_NORM>(GIVEN);",
        "mx4": "Whole<Mx<fp4x2_e2m1_t>, InGm<float>, CFG_MDL>(GIVEN);",
    },
    "cube",
    PRELUDE,
    CHIP,
)


def stored(matrix, dtype, transposed):
    codes = np.ascontiguousarray(matrix.T if transposed else matrix).astype(dtype)
    return codes if dtype is not FP4 else codes.view(np.uint8)[:, ::2] | codes.view(np.uint8)[:, 1::2] << 4


@pytest.mark.parametrize(("name", "options"), itertools.product([*TYPES, "columns"], range(4)))
def test_plain_products_with_tails(name, options):
    a, b, by_columns = small(75, 100), small(100, 110), name == "columns"
    dtype, c = TYPES.get(name, np.float16), np.zeros(75 * 110, np.float32)
    inputs = [stored(it, dtype, bool(options & bit) != by_columns) for it, bit in ((a, 1), (b, 2))]
    ON_CUBE(name, tiling(75, 110, 100, (64, 64, 64)), *inputs, c, options=options)
    assert_array_equal(c.reshape((75, 110), order="F" if by_columns else "C"), a @ b)


@pytest.mark.parametrize(("name", "options"), itertools.product(["mx8", "mx4"], range(4)))
def test_mx_products_with_tails(name, options):
    m, n, k = 70, 84, 276
    a, b, dtype = small(m, k), small(k, n), FP8 if name == "mx8" else FP4
    powers = [small(lines, 10) // 3 for lines in (m, n)]
    scales = np.zeros((2, 1024), np.uint8)
    for row, it, runs_along_k in zip(scales, powers, (not options & 1, options & 2), strict=True):
        row[: it.size] = np.ravel(127 + (it if runs_along_k else it.reshape(-1, 5, 2).swapaxes(0, 1)))
    of_a, of_b = (2.0 ** it.repeat(32, axis=1)[:, :k] for it in powers)
    plan = tiling(m, n, k, (64, 64, 64), stepKa=2, depthA1=4, mxTypePara=0x01010201)
    for checks in (STRICT, SHUFFLED):
        inputs, c = (
            (stored(a, dtype, options & 1), stored(b, dtype, options & 2)),
            np.zeros((m, n), np.float32),
        )
        ON_CUBE(name, plan, *inputs, c, scales, options=options, checks=checks)
        assert_array_equal(c, (a * of_a) @ (b * of_b.T))


SHARED = """
using Input = MatmulType<TPosition::GM, CubeFormat::ND, half, false, LayoutMode::NONE, true>;
Matmul<Input, Input, MatmulType<TPosition::VECIN, CubeFormat::ND, float>, InGm<float>, CFG_NORM,
       MatmulCallBackFunc<>, Impl::Detail::Split%sMatmulPolicy> mm;
REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
mm.SetTensorA(Gm<half>(a_));
mm.SetTensorB(Gm<half>(b_));
const auto tile = Ub<float>(0, 512);
for (int block = 0; mm.Iterate(); ++block) {
  mm.GetTensorC(tile, 0, true);
  DataCopy(Gm<float>(c_)[(2 * block + GetSubBlockIdx()) * 512], tile, 512);
}
mm.End();
"""
SPLIT = Kernels({axis: SHARED % axis for axis in "MN"}, "mixed", chip=CHIP)


@pytest.mark.parametrize(("axis", "name"), [(0, "M"), (1, "N")])
def test_each_vector_core_gets_half_of_a_block(axis, name):
    a, b, c = small(64, 48), small(48, 32), np.zeros(2048, np.float32)
    SPLIT(name, tiling(64, 32, 48), a.astype(np.float16), b.astype(np.float16), c, checks=SHUFFLED)
    assert_array_equal(c, np.ravel([np.split(block, 2, axis) for block in np.split(a @ b, 2)]))
