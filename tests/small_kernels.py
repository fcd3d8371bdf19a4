"""Kernels that build and run quickly, for the tests of what surrounds a kernel."""

from ascendtile import language as T
from ascendtile.jit import jit

NO_SYNC = {"tl.ascend_auto_sync": False}


def scale(size, tile, factor=2.0):
    """Like many real kernels, it leaves out the tail if `tile` does not divide the work."""
    assert tile % 8 == 0, "a tile is whole blocks"

    @T.prim_func
    def scaled(X: T.Tensor((size,), "float32"), Y: T.Tensor((size,), "float32")):
        with T.Kernel(1) as (_, vid):
            x = T.alloc_ub((tile,), "float32")
            for step in T.serial(size // (2 * tile)):
                T.copy(X[(step * 2 + vid) * tile], x)
                T.tile.mul(x, x, factor)
                T.copy(x, Y[(step * 2 + vid) * tile])

    return scaled


def synced_by_hand(size, barriers):
    @T.prim_func
    def doubled(X: T.Tensor((size,), "float32"), Y: T.Tensor((size,), "float32")):
        with T.Kernel(1) as (_, vid):
            x = T.alloc_ub((size // 2,), "float32")
            T.copy(X[vid * (size // 2)], x)
            if barriers:
                T.barrier_all()
            T.tile.mul(x, x, 2.0)
            T.barrier_all()
            T.copy(x, Y[vid * (size // 2)])

    return doubled


double = jit(out_idx=-1)(scale)
hand_double = jit(out_idx=-1, pass_configs=NO_SYNC)(synced_by_hand)


def matmul(m, n, k, side):
    """A block for each tile of the result."""
    across = T.ceildiv(n, side)

    @T.prim_func
    def product(
        A: T.Tensor((m, k), "float16"), B: T.Tensor((k, n), "float16"), C: T.Tensor((m, n), "float16")
    ):
        with T.Kernel(T.ceildiv(m, side) * across) as (cid, _):
            a, b = T.alloc_shared((side, side), "float16"), T.alloc_shared((side, side), "float16")
            c = T.alloc_fragment((side, side), "float32")
            row, col = cid // across * side, cid % across * side
            for step in range(T.ceildiv(k, side)):
                T.copy(A[row, step * side], a)
                T.copy(B[step * side, col], b)
                T.gemm_v0(a, b, c, init=step == 0)
            T.copy(c, C[row, col])

    return product
