"""From a kernel's definition to its first result, as a multiple of g++ building a one-line library."""

import itertools
import os
import subprocess
import tempfile
import time
from dataclasses import replace

import numpy as np
import tilelang
import tilelang.language as T
from measuring import best_seconds, report

from ascendtile.kernels.attention import flash_attention_kernel
from ascendtile.kernels.matmul import matmul_kernel

# No earlier run has built these, so each is a miss in the cache.
UNSEEN = itertools.count(time.time_ns() // 1000 % 10**8)


def matmul(number):
    """Kernels of other numbers differ only in their name."""
    parsed = matmul_kernel.__wrapped__(128, 256, 256, 128, 256, 64).kernel
    kernel = tilelang.compile(T.PrimFunc(replace(parsed, name=f"matmul{number}")), out_idx=-1)
    kernel(np.zeros((128, 256), np.float16), np.zeros((256, 256), np.float16))


def attention():
    tilelang.compile(
        flash_attention_kernel.__wrapped__(8, 2048, 2048, 128, 128, 128, next(UNSEEN)), out_idx=-1
    )


def long_kernel(steps):
    @T.prim_func
    def main(X: T.Tensor((steps, 256), "float32")):
        with T.Kernel(1, threads=1):
            x, y = T.alloc_ub(256, "float32"), T.alloc_ub(256, "float32")
            for step in list(range(steps)):
                T.copy(X[step, :], x)
                T.tile.mul(y, x, next(UNSEEN))
                T.copy(y, X[step, :])

    tilelang.compile(main)


def many_buffers(count):
    """A loop whose buffers all ask for a second stage. From about 90 on, UB has no room for that."""

    @T.prim_func
    def main(X: T.Tensor((4, count, 256), "float32")):
        with T.Kernel(1, threads=1):
            for k in T.serial(4):
                for i in list(range(count)):
                    x = T.alloc_ub(256, "float32")
                    T.copy(X[k, i, :], x)
                    T.tile.mul(x, x, 2.0)
                    T.copy(x, X[k, i, :])

    tilelang.engine.lower(main)


if __name__ == "__main__":
    os.environ.pop("CXX", None)
    matmul(0)
    with tempfile.TemporaryDirectory() as folder:
        build = ["g++", "-O2", "-shared", "-fPIC", "-xc++", "-", "-o", f"{folder}/one.so"]
        cases = {
            "new matmul": lambda: matmul(next(UNSEEN)),
            "matmul from the disk cache": lambda: matmul(0),
            "new flash attention, to its library": attention,
            "new kernel of 150 ops, to its library": lambda: long_kernel(50),
            "new kernel of 1,500 ops, to its library": lambda: long_kernel(500),
        }
        peer, *times = best_seconds(
            lambda: subprocess.run(build, input="int one() { return 1; }", text=True, check=True),
            *cases.values(),
            rounds=3,
        )
    for work, seconds in zip(cases, times, strict=True):
        report(work, f"{seconds * 1e3:.0f} ms", f"g++ on one line, {peer * 1e3:.0f} ms", seconds / peer)
    few, many = best_seconds(lambda: many_buffers(120), lambda: many_buffers(600), rounds=3)
    report(
        "lowering a loop of 600 buffers",
        f"{many * 1e3:.0f} ms",
        f"120 buffers, {few * 1e3:.0f} ms",
        many / few,
    )
