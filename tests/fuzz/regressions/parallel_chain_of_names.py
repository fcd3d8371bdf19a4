"""Each name is used twice by the next, so writing them out in full would never end."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16,), "float32"), O: T.Tensor((2, 16), "float32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((16,), "float32")
        T.copy(A, x)
        for i in T.Parallel(16):
            is_positive = x[i] > 0
            t = x[i]
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            t = T.min(t + t, 9)
            x[i] = t
            O[vid, i] = T.if_then_else(is_positive, x[i], 1)
