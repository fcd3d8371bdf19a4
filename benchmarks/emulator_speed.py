"""The emulator's rate, as a share of its peer's on the same threads, with the checker and without it."""

import numpy as np
import tilelang
import torch
import workloads
from measuring import best_seconds, checked, report
from threadpoolctl import threadpool_limits

from ascendtile import kernels, settings


def compare(work, ours, peer_name, peer, rounds=7):
    # The peer's threads spin for a while after a call, so it does not take turns with us.
    (theirs,) = best_seconds(peer, rounds=rounds)
    plain, on = best_seconds(checked("off", ours), checked("warn", ours), rounds=rounds)
    report(work, f"{on * 1e3:.1f} ms", f"{peer_name}, {theirs * 1e3:.1f} ms", theirs / on)
    report("  without the checker", f"{plain * 1e3:.1f} ms", "the same", theirs / plain)


def matmul(size):
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    halves, out = (a.astype(np.float16), b.astype(np.float16)), np.empty_like(a)
    kernel = workloads.matmul(size, size, size)
    compare(f"fp16 matmul, {size}^3", lambda: kernel(*halves), "NumPy fp32", lambda: np.matmul(a, b, out=out))


def add(shape=(2048, 8192)):
    kernel, (a, b, c) = tilelang.compile(workloads.add(shape, (1, 8192))), torch.rand(3, *shape)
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
