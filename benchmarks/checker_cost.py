"""What the checker costs: time with and without it, and how its time and memory grow with the work."""

import ctypes
import os
import time
from pathlib import Path

import numpy as np
import tilelang
import tilelang.language as T


def add(rows, cols, trips=1, side=128):
    """Each block adds `trips` tiles."""
    tensor, across, half = T.Tensor((rows, cols), "float32"), cols // side, side // 2

    @T.prim_func
    def main(A: tensor, B: tensor, C: tensor):
        with T.Kernel(rows // (side * trips) * across, is_npu=True) as (cid, vid):
            a = T.alloc_ub((half, side), "float32")
            b = T.alloc_ub((half, side), "float32")
            for trip in T.serial(trips):
                row, col = (cid // across * trips + trip) * side + vid * half, cid % across * side
                T.copy(A[row, col], a)
                T.copy(B[row, col], b)
                T.tile.add(a, a, b)
                T.copy(a, C[row, col])

    return tilelang.compile(main, out_idx=[2]), [np.ones((rows, cols), np.float32) for _ in "AB"]


def matmul(m, n, k):
    @T.prim_func
    def main(A: T.Tensor((m, k), "float16"), B: T.Tensor((k, n), "float16"), C: T.Tensor((m, n), "float16")):
        with T.Kernel(m // 128 * (n // 256), is_npu=True) as (cid, _):
            a = T.alloc_L1((128, 64), "float16")
            b = T.alloc_L1((64, 256), "float16")
            c = T.alloc_L0C((128, 256), "float32")
            row, col = cid // (n // 256) * 128, cid % (n // 256) * 256
            for step in T.serial(k // 64):
                T.copy(A[row, step * 64], a)
                T.copy(B[step * 64, col], b)
                T.gemm_v0(a, b, c, init=(step == 0))
            T.copy(c, C[row, col])

    return tilelang.compile(main, out_idx=[2]), [np.ones(shape, np.float16) for shape in ((m, k), (k, n))]


def seconds(kernel, arguments, level):
    os.environ["ASCENDTILE_CHECK"] = level
    start = time.process_time()
    kernel(*arguments)
    return time.process_time() - start


def peak_kilobytes(kernel, arguments, level):
    """What one call adds to the process at its peak, as Linux counts it."""

    def peak():
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    seconds(kernel, arguments, level)
    return peak() - before


CASES = [
    ("add, 1024 x 1024", lambda: add(1024, 1024)),
    ("  10 times the blocks", lambda: add(10240, 1024)),
    ("  10 times the trips", lambda: add(10240, 1024, trips=10)),
    ("add in 32 x 32 tiles", lambda: add(1024, 1024, side=32)),
    ("  10 times the blocks", lambda: add(10240, 1024, side=32)),
    ("matmul, 1024 x 1024 x 1024", lambda: matmul(1024, 1024, 1024)),
    ("  10 times the blocks", lambda: matmul(10240, 1024, 1024)),
    ("  10 times the trips", lambda: matmul(1024, 1024, 10240)),
]

if __name__ == "__main__":
    os.environ["ASCENDTILE_DEVICE"] = "emulator"
    print(f"{'CPU time':28}{'off, ms':>9}{'on, ms':>9}{'ratio':>7}{'added KB':>10}")
    for name, build in CASES:
        case = build()
        off, on = np.min([[seconds(*case, level) for level in ("off", "warn")] for _ in range(7)], axis=0)
        added = peak_kilobytes(*case, "warn") - peak_kilobytes(*case, "off")
        print(f"{name:28}{off * 1e3:9.1f}{on * 1e3:9.1f}{on / off:7.2f}{added:10}")
