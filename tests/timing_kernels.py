"""Kernels in the language whose profiles the tests look at."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def softplus(rows, width, stages, blocks=4):
    share = rows // blocks // 2

    @T.prim_func
    def main(X: T.Tensor((rows, width), "float"), Y: T.Tensor((rows, width), "float")):
        with T.Kernel(blocks, is_npu=True) as (cid, vid):
            x = T.alloc_ub((width,), "float")
            y = T.alloc_ub((width,), "float")
            for i in T.Pipelined(share, num_stages=stages):
                row = (cid * 2 + vid) * share + i
                T.copy(X[row, :], x)  # the load
                if stages == 1:
                    T.barrier_all()
                T.tile.exp(x, x)
                T.tile.add(x, x, 1.0)
                T.tile.ln(y, x)
                if stages == 1:
                    T.barrier_all()
                T.copy(y, Y[row, :])

    return main


@tilelang.jit(out_idx=[-1])
def tile_for_each_block(blocks, tile):
    tensor = T.Tensor((blocks, 2, tile), "float")

    @T.prim_func
    def main(X: tensor, Y: tensor):
        with T.Kernel(blocks) as (cid, vid):
            x = T.alloc_ub((tile,), "float")
            T.copy(X[cid, vid, :], x)
            for i in T.Parallel(tile):
                x[i] = T.log(T.exp(x[i]))
            T.copy(x, Y[cid, vid, :])

    return main
