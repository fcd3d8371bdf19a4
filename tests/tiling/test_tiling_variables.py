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
  for (int step = 0; step < 40; ++step) {
    GET_TILING_DATA_WITH_STRUCT(Sizes, sizes, tiling);
    sizes.rows += step;
    if (step == late) y[1] = kept->rows;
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


PLAIN_TYPE = """
struct Sizes { int32_t rows, edges[2]; };
template <typename Tiling>
__aicore__ inline int32_t LastEdge(GM_ADDR tiling) {
  GET_TILING_DATA_MEMBER(Tiling, edges, edges, tiling);
  static_assert(std::is_same_v<decltype(edges), int32_t[2]>);
  return [&] { return edges[1]; }();
}
extern "C" __global__ __aicore__ void run(__gm__ int32_t* y, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(Sizes, sizes, tiling);
  decltype(sizes) copy = sizes;
  copy.rows += LastEdge<decltype(sizes)>(tiling);
  y[0] = [=] { return sizes.rows; }();
  y[1] = copy.rows;
}
"""


def test_the_variable_has_the_plain_type_and_is_no_reference(tmp_path):
    kernel, y = build(tmp_path, "#include <type_traits>" + PLAIN_TYPE), np.zeros(2, np.int32)
    kernel(y, tiling={"rows": 3, "edges": [10, 20]})
    assert y.tolist() == [3, 23]
