"""The host's tiling for the Matmul object keeps to the limits that Huawei documents."""

import ctypes
import itertools
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from matmul_rig import FIELDS

from ascendtile.toolchain.emulator import emulator_toolchain

HOST = """
#include "tiling/tiling_api.h"
using namespace matmul_tiling;
namespace optiling {
BEGIN_TILING_DATA_DEF(Nested)
TILING_DATA_FIELD_DEF(int32_t, first);
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
END_TILING_DATA_DEF
}
extern "C" int plan(int m, int n, int k, int dtype, int flags, int cores, int baseM, int baseN, int l1,
    int32_t* out) {
  MultiCoreMatmulTiling tiler;
  tiler.SetAType(TPosition::GM, CubeFormat::ND, DataType(dtype), flags & 1);
  tiler.SetBType(TPosition::GM, CubeFormat::ND, DataType(dtype), flags & 2);
  tiler.SetBias(flags & 4);
  tiler.EnableMultiCoreSplitK(flags & 8);
  tiler.SetDim(cores);
  tiler.SetShape(m, n, k);
  optiling::Nested data;
  if (tiler.SetFixSplit(baseM, baseN) || tiler.SetBufferSpace(l1) || tiler.GetTiling(data.cube)) return -1;
  int32_t bytes[52];
  data.SaveToBuffer(bytes, sizeof(bytes));
  return memcpy_s(out, 200, bytes + 2, 200);
}
"""
SIZES = {0: 4, 1: 2, 2: 1}  # By `DataType`.
BIAS, SPLIT_K = 4, 8


@cache
def library():
    return ctypes.CDLL(str(emulator_toolchain().build(HOST, ["-Wl,--no-as-needed", "-lstdc++"])))


def plan(shape, dtype=1, flags=0, cores=1, base=(-1, -1), l1=-1):
    out = (ctypes.c_int32 * len(FIELDS))()
    failed = library().plan(*map(int, shape), dtype, flags, cores, *base, l1, out)
    return None if failed else SimpleNamespace(**dict(zip(FIELDS, out, strict=True)))


@pytest.mark.parametrize(("dtype", "size"), SIZES.items())
def test_any_shape_fits_the_chip(dtype, size):
    shapes = np.exp(np.random.default_rng(0).uniform(0, 10, (30, 3))).astype(int)
    for (m, n, k), flags, cores, l1 in itertools.product(shapes, range(16), (1, 24), (-1, 40000)):
        t = plan((m, n, k), dtype, flags, cores, l1=l1)
        parts = -(-m // t.singleCoreM) * -(-n // t.singleCoreN) * -(-k // t.singleCoreK)
        assert parts == t.usedCoreNum <= cores and (flags & SPLIT_K or t.singleCoreK == k)
        assert t.baseM % 16 == t.baseN % 16 == t.baseK * size % 32 == 0
        assert max(t.baseM * t.dbL0A, t.baseN * t.dbL0B) * t.baseK * size <= 64 << 10
        assert t.baseM * t.baseN * 4 * t.dbL0C <= 128 << 10 and (not flags & BIAS or t.baseN <= 256)
        staged = (t.depthA1 * t.baseM + t.depthB1 * t.baseN) * t.baseK * size
        assert staged <= t.shareL1Size <= (l1 if l1 > 0 else 512 << 10)
        for depth, step, along in (t.depthA1, t.stepM, t.stepKa), (t.depthB1, t.stepN, t.stepKb):
            assert depth in (step * along, 2 * step * along)
            assert step == 1 or along * t.baseK >= t.singleCoreK
        if max(t.stepKa, t.stepKb) * t.baseK < t.singleCoreK:
            assert t.stepKa % t.stepKb == 0 or t.stepKb % t.stepKa == 0


def test_a_large_product_gets_every_core_and_the_usual_base_block():
    t = plan((6144, 8192, 4096), cores=24)
    assert (t.usedCoreNum, t.baseM, t.baseN, t.baseK) == (24, 128, 256, 64)
    assert (t.depthA1, t.depthB1) == (2 * t.stepKa, 2 * t.stepKb)


def test_a_fixed_base_block_is_kept_or_refused():
    t = plan((512, 512, 512), base=(64, 48))
    assert (t.baseM, t.baseN) == (64, 48)
    assert plan((512, 512, 512), base=(256, 256)) is None
    assert plan((512, 512, 512), base=(20, 32)) is None
    assert plan((0, 512, 512)) is None
