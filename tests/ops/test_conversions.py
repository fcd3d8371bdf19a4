"""Conversions that the chip or its compiler does not take as they stand."""

import re

import numpy as np
import tilelang
import tilelang.language as T


def test_a_cast_to_float16_is_scaled_by_one_until_the_kernel_sets_a_scale():
    @T.prim_func
    def main(X: T.Tensor(16, "int32"), Y: T.Tensor((60, 2, 16), "float16")):
        with T.Kernel(60, threads=1) as cid:
            x, y = T.alloc_ub(16, "int32"), T.alloc_ub((2, 16), "float16")
            T.copy(X, x)
            T.tile.cast(y[0, :], x, "CAST_NONE", 16)
            T.set_deq_scale(0.5)
            T.tile.cast(y[1, :], x, "CAST_NONE", 16)
            T.copy(y, Y[cid, :, :])

    kernel, x = tilelang.compile(main, out_idx=1), np.arange(16, dtype=np.int32)
    source = kernel.get_kernel_source()
    assert source.index("SetDeqScale") < source.index("AscendC::Cast")
    np.testing.assert_array_equal(kernel(x), np.broadcast_to([x, x / 2], (60, 2, 16)))


def test_a_condition_becomes_a_float_by_way_of_a_signed_integer():
    @T.prim_func
    def main(x: T.float32, Y: T.Tensor(1, "float32"), Z: T.Tensor(1, "float16")):
        with T.Kernel(1):
            Y[0], Z[0] = x * (x > 0), T.cast(x > 0, "float16")

    kernel = tilelang.compile(main, out_idx=[1, 2])
    assert len(re.findall(r"float\(int32_t\(x > ", kernel.get_kernel_source())) == 2
    assert [[y.item() for y in kernel(x)] for x in (2.5, -2.5)] == [[2.5, 1], [0, 0]]
