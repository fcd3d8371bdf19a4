"""An `else` belongs to its own `if`, even when an earlier one has the same condition."""

import ascendtile.language as T


@T.prim_func
def kernel(O: T.Tensor((2, 16), "int32")):
    with T.Kernel(1) as (cid, vid):
        v = T.alloc_var("int32", init=vid)
        if v > 0:
            v = 0
        if v > 0:
            pass
        else:
            O[vid, 0] = 9
