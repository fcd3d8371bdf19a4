"""The emulator's rate, as a share of its peer's on the same threads, without the checker and with it."""

import os

import numpy as np
import tilelang
import tilelang.language as T
import torch
from measuring import best_seconds, report
from threadpoolctl import threadpool_limits

from ascendtile import kernels
from ascendtile.kernels.matmul import matmul_kernel
from ascendtile.runtime import settings


def compare(work, ours, peer_name, peer, rounds=7):
    def at(level):
        def run():
            os.environ["ASCENDTILE_CHECK"] = level
            ours()

        return run

    # The peer's threads spin for a while after a call, so it does not take turns with us.
    (theirs,) = best_seconds(peer, rounds=rounds)
    plain, checked = best_seconds(at("off"), at("warn"), rounds=rounds)
    report(work, f"{plain * 1e3:.1f} ms", f"{peer_name}, {theirs * 1e3:.1f} ms", theirs / plain)
    report("  with the checker", f"{checked * 1e3:.1f} ms", "its time over that without", checked / plain)


def matmul(size):
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    halves, out = (a.astype(np.float16), b.astype(np.float16)), np.empty_like(a)
    kernel = matmul_kernel(size, size, size, 128, 256, 64)
    compare(f"fp16 matmul, {size}^3", lambda: kernel(*halves), "NumPy fp32", lambda: np.matmul(a, b, out=out))


def add(size=16 * 2**20, tile=8192):
    @T.prim_func
    def main(A: T.Tensor(size, "float32"), B: T.Tensor(size, "float32"), C: T.Tensor(size, "float32")):
        with T.Kernel(size // (2 * tile)) as (cid, vid):
            a, b, c = (T.alloc_ub(tile, "float32") for _ in range(3))
            start = (cid * 2 + vid) * tile
            T.copy(A[start], a)
            T.copy(B[start], b)
            T.tile.add(c, a, b)
            T.copy(c, C[start])

    kernel, (a, b, c) = tilelang.compile(main), torch.rand(3, size)
    compare("fp32 add, 16M elements", lambda: kernel(a, b, c), "torch.add", lambda: torch.add(a, b, out=c))


def attention():
    wide = torch.randn(3, 1, 8, 2048, 128)
    narrow, peer = wide.half(), torch.nn.functional.scaled_dot_product_attention
    work = "flash attention, 8 x 2048 x 128"
    compare(work, lambda: kernels.flash_attention(*narrow), "torch fp32", lambda: peer(*wide), rounds=3)


if __name__ == "__main__":
    torch.set_num_threads(settings.threads())
    with threadpool_limits(settings.threads()):
        matmul(1024)
        matmul(2048)
        add()
        attention()
