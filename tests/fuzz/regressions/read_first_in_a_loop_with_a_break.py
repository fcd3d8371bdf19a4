"""The cube's read comes first in the text, and still waits for its tile where a `break` follows."""

import ascendtile.language as T


@T.prim_func
def kernel(
    A: T.Tensor((16, 16), "float16"),
    workspace: T.Tensor((16, 16), "float16"),
    O: T.Tensor((16, 16), "float32"),
):
    with T.Kernel(1) as (cid, vid):
        a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x = T.alloc_ub((8, 16), "float16")
        for _ in range(2):
            with T.Scope("C"):
                for both in range(1):
                    T.copy(workspace, a)
                    T.gemm_v0(a, a, c, init=both == 0)
            with T.Scope("V"):
                for both in range(1):
                    T.copy(A[vid * 8, both], x)
                    T.copy(x, workspace[vid * 8, 0])
            break
        T.copy(c, O)
