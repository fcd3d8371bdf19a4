"""Other names for the bytes of a buffer."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import refused, whole_numbers


@pytest.mark.parametrize("threads", [1, 2])
def test_views_share_their_buffers_bytes_through_a_pipeline(threads):
    @T.prim_func
    def main(X: T.Tensor((3, 4, 64), "float32"), Y: T.Tensor((3, 16, 16), "int32")):
        with T.Kernel(1, threads=threads):
            x = T.alloc_shared((4, 64), "float32")
            square = T.reshape(x, (16, 16))
            bits = T.view(square, dtype="int32")
            for i in T.Pipelined(3, num_stages=2):
                T.copy(X[i, :, :], x)
                T.tile.mul(x, x, 0.0)
                T.tile.exp_experiment(square[:, 8:], square[:, 8:])
                T.copy(bits, Y[i, :, :])

    x = whole_numbers(3, 4, 64)
    want = (x * 0).reshape(3, 16, 16)
    want[..., 8:] = 1
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x), want.view(np.int32))


@pytest.mark.parametrize(
    ("allocate", "shape", "kind", "match"),
    [
        (T.alloc_ub, (16, 16), "shape", "is not the size of a"),
        (T.alloc_L1, (16, 64), "unsupported", "holds fractals"),
        (T.alloc_shared, (16, 64), "unsupported", "as fractals"),
    ],
)
def test_a_view_that_cannot_be_is_refused(allocate, shape, kind, match):
    with refused(kind, match):

        @T.prim_func
        def main(X: T.Tensor((32, 32), "float16"), Y: T.Tensor((16, 16), "float32")):
            with T.Kernel(1):
                a, c = allocate((32, 32), "float16"), T.alloc_L0C((16, 16), "float32")
                T.copy(X, a)
                wide = T.reshape(a, shape)  # here
                T.gemm_v0(wide, wide, c, transpose_B=True, init=True)  # here
                T.copy(c, Y)

        tilelang.engine.lower(main)
