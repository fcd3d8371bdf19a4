"""A step that is known only at run time may be negative."""

import ascendtile.language as T


@T.prim_func
def kernel(O: T.Tensor((2, 16), "int32")):
    with T.Kernel(1) as (cid, vid):
        for k in range(5, 1 + 8 * vid, vid * 3 - 1):
            O[vid, k] = 9
        for k in range(6, 3, vid * 3 - 1):
            O[vid, k + 8] = 9
