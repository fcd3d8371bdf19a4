"""Two loops take their trip count from a variable that does not change between them, and so run in step."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((4, 16, 16), "float16"), O: T.Tensor((2, 4, 16, 16), "float32")):
    with T.Kernel(1, threads=2):
        a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x, trip_count = T.alloc_ub((16, 16), "float32"), T.alloc_var("int32", init=2)
        for k in range(2):
            with T.Scope("C"):
                for both in range(trip_count):
                    T.copy(A[both, 0, 0], a)
                    T.gemm_v0(a, a, c, init=True)
                    T.copy(c, x)
            with T.Scope("V"):
                for both in range(trip_count):
                    T.copy(x, O[k, both, 0, 0])
            trip_count += 2
