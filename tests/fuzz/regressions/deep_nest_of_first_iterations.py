"""Looking at each loop's first iteration on its own must not take exponential time."""

import ascendtile.language as T

VALUES = {"s": 1}


@T.prim_func
def kernel(O: T.Tensor((2, 16), "float32"), s: T.int32):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((16,), "float32")
        T.tile.fill(x, 0)
        for k0 in range(1 + vid):
            for k1 in range(1 + vid):
                for k2 in range(s):
                    for k3 in range(s):
                        for k4 in range(s):
                            for k5 in range(s):
                                for k6 in range(s):
                                    for k7 in range(s):
                                        for k8 in range(s):
                                            for k9 in range(s):
                                                for k10 in range(s):
                                                    for k11 in range(s):
                                                        for k12 in range(s):
                                                            for k13 in range(s):
                                                                if (
                                                                    k0
                                                                    + k1
                                                                    + k2
                                                                    + k3
                                                                    + k4
                                                                    + k5
                                                                    + k6
                                                                    + k7
                                                                    + k8
                                                                    + k9
                                                                    + k10
                                                                    + k11
                                                                    + k12
                                                                    + k13
                                                                    == 0
                                                                ):
                                                                    T.tile.add(x, x, 1)
        T.copy(x, O[vid, 0])
