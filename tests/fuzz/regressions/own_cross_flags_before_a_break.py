import ascendtile.language as T

VALUES = {"s26": 2}
SWITCHES = {"tl.ascend_auto_sync": True, "tl.ascend_auto_cross_core_sync": True}


@T.prim_func
def kernel(
    A9: T.Tensor((408, 40), "float16"),
    A12: T.Tensor((416, 80), "float16"),
    workspace14: T.Tensor((26, 2, 16, 32), "float16"),
    A18: T.Tensor((832, 96), "float16"),
):
    with T.Kernel(26) as (cid, vid):
        c5 = T.alloc_L0C((16, 32), "float32")
        c7 = T.alloc_L0C((16, 32), "float32")
        c8 = T.alloc_L1((16, 16), "float16")
        c10 = T.alloc_L1((16, 32), "float16")
        x11 = T.alloc_ub((8, 32), "float16")
        x13 = T.alloc_ub((8, 32), "float16")
        c16 = T.alloc_L1((16, 32), "float16")
        c17 = T.alloc_L1((32, 32), "float16")
        for k1 in T.Pipelined(1, num_stages=1):
            with T.Scope("V"):
                for both6 in T.serial(1 + k1):
                    T.copy(A12[0, 0], x11, pad_value=0)
                    T.barrier_all()
                    T.copy(x11, c10)
                    T.barrier_all()
                    T.wait_cross_flag(2)
                    T.copy(workspace14[cid, k1, vid * 8 : vid * 8 + 8, 0:32], x13)
                    T.set_cross_flag("MTE2", 0)
                    T.barrier_all()
                    T.copy(x13, c16[0 : 8 + 8, 0:32])
                    T.barrier_all()
            with T.Scope("C"):
                for both6 in T.serial(1 + k1):
                    T.copy(A9[0, 0], c8, pad_value=0)
                    T.barrier_all()
                    T.gemm_v0(c8, c10, c7, init=True)
                    T.copy(c7, workspace14[cid, k1, 0:16, 0:32])
                    T.set_cross_flag("FIX", 2)
                    T.wait_cross_flag(0)
                    T.copy(A18[cid * 32 : cid * 32 + 32, 32 : 32 + 32], c17, pad_value=0)
                    T.barrier_all()
                    T.gemm_v0(c16, c17, c5, init=True)
                    T.barrier_all()
            T.barrier_all()
            break
        T.barrier_all()
