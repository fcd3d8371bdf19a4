"""The Matmul object on the 310P and the 310B, which have no server, against NumPy."""

import itertools

import numpy as np
import pytest
from matmul_rig import SHUFFLED, Kernels, small, stored, tiling
from numpy.testing import assert_array_equal

from ascendtile.diagnostics import Error
from ascendtile.hardware import find_chip

TRANSPOSE_A, TRANSPOSE_B, BIAS, SCALES, NO_SPACE, ADDS = 1, 2, 4, 8, 16, 32
PRELUDE = """
#define GIVEN pipe, a_, b_, c_, extra_, tiling, options
#define TAKEN TPipe &pipe, void *a, void *b, void *c, void *extra, const TCubeTiling &tiling, int options
template <typename Object> void Prepare(Object& mm, TAKEN) {
  if (!(options & 16)) mm.SetLocalWorkspace(Ub<uint8_t>(0, tiling.shareUbSize));
  mm.SetTensorA(Gm<typename Object::AType::T>(a), options & 1);
  mm.SetTensorB(Gm<typename Object::BType::T>(b), options & 2);
  if (options & 4) mm.SetBias(Gm<typename Object::BiasType::T>(extra));
  if (options & 8) mm.SetQuantVector(Gm<uint64_t>(extra));
}
template <typename T, typename Out, const auto& config = CFG_NORM, CubeFormat format = CubeFormat::ND>
void Whole(TAKEN) {
  Matmul<InGm<T, true, format>, InGm<T, true, format>, InGm<Out, false, format>,
         InGm<typename GetMmDstType<T>::Type>, config> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
  Prepare(mm, pipe, a, b, c, extra, tiling, options);
  mm.IterateAll(Gm<Out>(c), options >> 5);
  mm.End();
}
// The vector unit makes A and takes C, with no sync of the kernel's own.
inline void Fused(TAKEN) {
  Matmul<MatmulType<TPosition::VECOUT, CubeFormat::ND, half>, InGm<half>,
         MatmulType<TPosition::VECIN, CubeFormat::ND, float>, InGm<float>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
  const auto left = Ub<half>(65536, tiling.M * tiling.Ka);
  const auto result = Ub<float>(131072, tiling.M * tiling.N);
  DataCopy(left, Gm<half>(a), left.GetSize()); Sync();
  Adds(left, left, half(1), left.GetSize());
  Prepare(mm, pipe, a, b, c, extra, tiling, options);
  mm.SetTensorA(left);
  mm.IterateAll(result);
  mm.End();
  PipeBarrier<PIPE_V>(); Relu(result, result, result.GetSize()); Sync();
  DataCopy(Gm<float>(c), result, result.GetSize());
}
inline void Widened(TAKEN) {
  Matmul<InGm<half>, InGm<int8_t, true>, InGm<float>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
  const auto terms = Ub<half>(65536, 256);
  DataCopy(terms, Gm<half>(extra), 256); Sync();
  Prepare(mm, pipe, a, b, c, extra, tiling, options & 3);
  options & 8 ? mm.SetAntiQuantVector(terms, terms[128]) : mm.SetAntiQuantScalar(half(1), half(2));
  mm.IterateAll(Gm<float>(c));
  mm.End();
}
"""
BODIES = {
    "norm": "Whole<half, float>(GIVEN);",
    "mdl": "Whole<half, half, CFG_MDL>(GIVEN);",
    "bytes": "Whole<int8_t, int32_t, CFG_MDL>(GIVEN);",
    "fused": "Fused(GIVEN);",
}
ONLY_P = {
    "nz": "Whole<half, half, CFG_NORM, CubeFormat::NZ>(GIVEN);",
    "to_half": "Whole<int8_t, half>(GIVEN);",
    "to_bytes": "Whole<int8_t, int8_t>(GIVEN);",
    "widened": "Widened(GIVEN);",
}
P = Kernels(BODIES | ONLY_P, "vector", PRELUDE, find_chip("Ascend310P3"))
B = Kernels(BODIES, "vector", PRELUDE, find_chip("Ascend310B4"))
both = pytest.mark.parametrize("kernels", [P, B], ids=["310P", "310B"])
STEPS = {"stepKa": 2, "stepKb": 2, "depthA1": 4, "depthB1": 4}


def plan(m, n, k, **fields):
    return tiling(m, n, k, **{"shareUbSize": 4096} | fields)


def operands(a, b, dtype, options, nz=False):
    return stored(a.T if options & TRANSPOSE_A else a, dtype, nz), stored(
        b.T if options & TRANSPOSE_B else b, dtype, nz
    )


@both
@pytest.mark.parametrize(
    ("name", "dtype", "out"),
    [("norm", "float16", "float32"), ("mdl", "float16", "float16"), ("bytes", "int8", "int32")],
)
def test_any_shape_with_transposes_and_a_bias(kernels, name, dtype, out):
    for (m, n, k), options in itertools.product([(64, 64, 96), (1, 5, 7), (45, 75, 131)], range(8)):
        a, b, bias = small(m, k), small(k, n), small(n).astype("int32" if dtype == "int8" else "float32")
        checks = {"checks": SHUFFLED} if options % 3 else {}
        c = kernels(
            name,
            plan(m, n, k, **STEPS),
            *operands(a, b, dtype, options),
            np.zeros((m, n), out),
            bias,
            options,
            **checks,
        )
        assert_array_equal(c, a @ b + bias * bool(options & BIAS), f"{m, n, k, options}")


@both
def test_operands_in_ub(kernels):
    a, b = small(48, 80), small(80, 48)
    c = kernels("fused", plan(48, 48, 80), *operands(a, b, "float16", 0), np.zeros((48, 48), "float32"))
    assert_array_equal(c, ((a + 1) @ b).clip(0))


def test_nz_and_atomic_results():
    a, b = small(48, 80), small(80, 64)
    expected = stored(a @ b, "float16", True)
    assert_array_equal(
        P("nz", plan(48, 64, 80), *operands(a, b, "float16", 0, True), np.zeros_like(expected)), expected
    )
    c = P(
        "norm",
        plan(48, 61, 80),
        *operands(a, b[:, :61], "float16", 0),
        np.ones((48, 61), "float32"),
        None,
        ADDS,
    )
    assert_array_equal(c, a @ b[:, :61] + 1)


@pytest.mark.parametrize(("name", "out"), [("to_half", "float16"), ("to_bytes", "int8")])
def test_results_are_scaled_on_their_way_through_ub(name, out):
    a, b, scales = small(40, 64), small(64, 75), np.float32(np.linspace(0.1, 3, 75))
    words = np.uint64(scales.view(np.uint32)) | np.uint64(1 << 46)
    c = P(
        name,
        plan(40, 75, 64, shareUbSize=2048),
        *operands(a, b, "int8", 0),
        np.zeros((40, 75), out),
        words,
        SCALES,
    )
    scaled = np.float32(a @ b) * scales
    assert_array_equal(c, np.float16(scaled) if out == "float16" else np.rint(scaled).clip(-128, 127))


@pytest.mark.parametrize("options", [0, TRANSPOSE_B, SCALES, SCALES | TRANSPOSE_B])
def test_int8_weights_are_widened(options):
    a, b, terms = small(20, 70), small(70, 75), np.float16(small(2, 128))
    weights = stored(b.T if options & TRANSPOSE_B else b, "int8")
    c = P("widened", plan(20, 75, 70), np.float16(a), weights, np.zeros((20, 75), "float32"), terms, options)
    offset, scale = np.float32(terms[:, :75]) if options & SCALES else (1, 2)
    assert_array_equal(c, a @ ((b + offset) * scale))


def test_the_310p_needs_its_workspace():
    arrays = *operands(small(32, 32), small(32, 32), "float16", 0), np.zeros((32, 32), "float32"), None
    with pytest.raises(Error, match="needs space in UB"):
        P("norm", plan(32, 32, 32), *arrays, NO_SPACE)
    with pytest.raises(Error, match="needs 4096 bytes of its local workspace"):
        P("norm", plan(32, 32, 32, shareUbSize=2048), *arrays)
