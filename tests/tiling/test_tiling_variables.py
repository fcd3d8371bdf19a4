"""The address of a variable that a tiling macro declares lives only as long as its scope."""

import numpy as np
import pytest
from native_rig import build, marked

from ascendtile import Error

KERNEL = """
struct Sizes { int32_t rows; };
__aicore__ inline const Sizes* Fetch(GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(Sizes, sizes, tiling);  // fetch
  return &sizes;
}
extern "C" __global__ __aicore__ void run(__gm__ int32_t* y, int late, GM_ADDR tiling) {
  const Sizes* kept = Fetch(tiling);
  for (int trip = 0; trip < 40; ++trip) {
    GET_TILING_DATA_WITH_STRUCT(Sizes, sizes, tiling);
    sizes.rows += trip;
    if (trip == late) y[1] = kept->rows;
    y[0] = sizes.rows;
  }
}
"""


def test_a_late_use_is_caught_however_many_locals_came_between(tmp_path):
    kernel, y = build(tmp_path, KERNEL), np.zeros(2, np.int32)
    kernel(y, -1, tiling={"rows": 3})
    assert y[0] == 42
    for late in range(40):
        with pytest.raises(Error) as raised:
            kernel(y, late, tiling={"rows": 3})
        assert (raised.value.kind, raised.value.span) == ("dangling", marked(tmp_path, "fetch"))
