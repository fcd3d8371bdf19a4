"""The cube's instructions together: a matrix from GM, through L1 and L0, and back."""

import numpy as np
import pytest
from cube_rig import DTYPES, Kernel

INPUTS = ["int8_t", "half", "bfloat16_t", "float"]

# L0A wants A, and L0B wants B's transpose, with K along their fractals' rows.
MATMUL = f"""
const auto up = [](int value, int unit) {{ return (value + unit - 1) / unit; }};
WithType<{", ".join(INPUTS)}>(type, [&](auto tag) {{
  using T = decltype(tag);
  using R = typename Conditional<sizeof(T) == 1, int, float>::type;
  constexpr int c = 32 / sizeof(T), side = c > 16 ? c : 16;
  const auto stage = [&](TPosition place, void* from, int count, bool flipped) {{
    const int rows = flipped ? k : count, cols = flipped ? count : k, deep = up(k, c), across = up(count, 16);
    const int height = flipped ? up(rows, side) * side : across * 16;
    const int stepAcross = place == L0A ? deep : 1, stepDeep = place == L0A ? 1 : across;
    const auto l1 = As<T>(L1), l0 = As<T>(place);
    DataCopy(l1, Gm<T>(from), Nd2NzParams(1, rows, cols, 0, cols, height, 1, 0)); Sync();
    if (!flipped) {{
      for (int i = 0; i < across; ++i)
        LoadData(l0[i * stepAcross * 16 * c], l1[i * 16 * c],
                 {{0, uint8_t(deep), uint16_t(across), 0, uint16_t(stepDeep - 1), false, 0}});
    }} else if (c == 8 || (c == 16 && load3d)) {{
      LoadData3DParamsV2<T> params;
      params.l1H = 1, params.l1W = params.mExtension = height, params.enTranspose = true;
      params.channelSize = params.kExtension = up(cols, c) * c;
      LoadData(l0, l1, params);
    }} else {{
      for (int i = 0; i < up(count, c); ++i)
        LoadDataWithTranspose(l0[i * stepAcross * c * c], l1[i * height * c],
                              LoadData2dTransposeParams(0, deep, 1, stepDeep - 1, stepAcross - 1));
    }}
    Sync();
  }};
  stage(L0A, a_, m, flipA);
  stage(L0B, b_, n, !flipB);
  MmadParams params(m, n, k, 0, false, true);
  params.kDirectionAlign = flipA;
  Mmad(As<R>(L0C), As<T>(L0A), As<T>(L0B), params); Sync();
  Fixpipe(Gm<R>(out_), As<R>(L0C), FixpipeParamsV220(n, m, up(m, 16) * 16, n, false));
}});
"""


@pytest.mark.parametrize("kind", INPUTS)
def test_either_operand_may_be_stored_transposed(kind):
    options = dict.fromkeys(["type", "m", "n", "k", "flipA", "flipB", "load3d"], 0)
    kernel, rng = Kernel(MATMUL, ["a", "b", "out"], **options), np.random.default_rng(0)
    for m, n, k, flip_a, flip_b, load3d in rng.integers([2, 1, 1, 0, 0, 0], [97, 97, 150, 2, 2, 2], (40, 6)):
        if kind == "int8_t" and not flip_b:
            n += 16 * ((n + 15) // 16 % 2)  # A square of bytes fills two of L0B's fractals.
        a, b = rng.integers(-99, 99, (m, k)), rng.integers(-99, 99, (k, n))
        out = np.zeros((m, n), np.int32 if kind == "int8_t" else np.float32)
        kernel(
            a=np.ascontiguousarray(a.T if flip_a else a, DTYPES[kind]),
            b=np.ascontiguousarray(b.T if flip_b else b, DTYPES[kind]),
            **{"out": out, "m": m, "n": n, "k": k, "flipA": flip_a, "flipB": flip_b, "load3d": load3d},
            type=INPUTS.index(kind),
        )
        assert np.array_equal(out, a @ b), (m, n, k, flip_a, flip_b, load3d)


def unit_flag_kernel():
    """Nothing but unit flags orders Mmad and Fixpipe, which take turns on one tile of L0C."""
    return Kernel(
        """LoadWhole(L0A, a_, 6); LoadWhole(L0B, b_, 1); Sync();
        const auto c = As<float>(L0C);
        const auto copyOut = [&](int round) {
          FixpipeParamsV220 params(16, 10, 16, 16, false);
          params.unitFlag = fixFlag;
          Fixpipe(Gm<float>(out_)[round * 160], c, params);
        };
        for (int round = 0; round < 3; ++round) {
          if (fixFirst) copyOut(round);
          for (int step = 0; step < 2; ++step) {
            const MmadParams params(10, 16, 16, step ? lastFlag : 2, false, !step);
            Mmad(c, As<half>(L0A)[(2 * round + step) * 256], As<half>(L0B), params);
            PipeBarrier<PIPE_M>();
          }
          if (!fixFirst) copyOut(round);
          if (reset) { Sync(); SetFixPipeConfig(c, true); Sync(); }
        }""",
        ["a", "b", "out"],
        **{"fixFirst": 0, "fixFlag": 3, "lastFlag": 3, "reset": 0},
    )


def unit_flag_arrays():
    a, b = np.split(np.random.default_rng(1).integers(-9, 9, (7, 16, 16)).astype(np.float16), [6])
    return {"a": a, "b": b, "out": np.zeros((3, 10, 16), np.float32)}


@pytest.mark.parametrize("options", [{}, {"fixFlag": 2, "reset": 1}], ids=str)
def test_unit_flags_order_mmad_and_fixpipe(options):
    arrays = unit_flag_arrays()
    unit_flag_kernel()(**arrays, **options)
    expected = (arrays["a"] @ arrays["b"][0].T).reshape(3, 2, 16, 16).sum(1)[:, :10]
    assert np.array_equal(arrays["out"], expected)
