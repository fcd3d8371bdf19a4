import ascendtile.language as T

VALUES = {"n": 2, "m": 51, "s3": -1}
n, m = (T.symbolic("n"), T.symbolic("m"))


@T.prim_func
def kernel(
    A0: T.Tensor((n, m), "int32"),
    A7: T.Tensor((n * 32 - 0, 50), "float32"),
    A9: T.Tensor((n * 12 - 0, 51), "float32"),
    A10: T.Tensor((n * 2 - 0, 20), "float32"),
    A12: T.Tensor((n * 1 - 0, 51), "float32"),
    O15: T.Tensor((n * 2 - 0, 3, 16, 17), "float32"),
):
    with T.Kernel(n) as (cid, vid):
        c4 = T.alloc_L0C((32, 17), "float32")
        c6 = T.alloc_L1((32, 20), "float32")
        c8 = T.alloc_L1((20, 17), "float32")
        c11 = T.alloc_L1((1, 17), "float32")
        x13 = T.alloc_ub((16, 17), "float32")
        for k5 in T.Pipelined(2, num_stages=2):
            T.copy(A7[0, 0], c6, pad_value=0)
            T.copy(A9[0:12, k5 * cid * 17 : k5 * cid * 17 + 17], c8[0:12, 0:17], pad_value=0)
            T.copy(
                A10[0:2, k5 * 8 : k5 * 8 + 8],
                c8[16 : 16 + 2, (cid - k5) % 2 * 8 : (cid - k5) % 2 * 8 + 8],
                pad_value=0,
            )
            T.copy(A12[0, 0], c11, pad_value=0)
            T.gemm_v0(c6, c8, c4, bias=c11, init=k5 == 0)
        T.copy(c4[0:16, 0:17], x13)
        T.copy(x13, O15[cid * 2 + vid, 0, 0, 0])
