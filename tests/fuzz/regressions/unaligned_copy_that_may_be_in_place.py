import ascendtile.language as T

VALUES = {"n": 2, "m": 51, "s3": 2, "s7": 4}
n, m = (T.symbolic("n"), T.symbolic("m"))


@T.prim_func
def kernel(A0: T.Tensor((n, m), "int32"), O2: T.Tensor((n * 2 - 0, 3, 2, 4, 17), "float32"), s3: T.int32):
    with T.Kernel(n) as (cid, vid):
        x1 = T.alloc_ub((2, 4, 17), "float32")
        if cid < 1:
            T.copy(O2[vid, 0, 0, 0, 0], x1, pad_value=0)
            T.copy(x1[s3 % 2, 0:4, 0:17], x1[0, 0:4, 0:17])
