"""What the checker costs: time with and without it, and how its time and memory grow with the work."""

import ctypes
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import tilelang
import workloads
from measuring import best_seconds, checked


def add(rows, cols, iterations=1, side=128):
    kernel = tilelang.compile(workloads.add((rows, cols), (side // 2, side), iterations), out_idx=-1)
    return partial(kernel, *np.ones((2, rows, cols), np.float32))


def matmul(m, n, k):
    return partial(workloads.matmul(m, n, k), np.ones((m, k), np.float16), np.ones((k, n), np.float16))


def peak_kilobytes(call):
    """What one call adds to the process at its peak, as Linux counts it."""

    def peak():
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    call()
    return peak() - before


CASES = [
    ("add, 1024 x 1024", lambda: add(1024, 1024)),
    ("  10 times the blocks", lambda: add(10240, 1024)),
    ("  10 times the iterations", lambda: add(10240, 1024, iterations=10)),
    ("add in 32 x 32 tiles", lambda: add(1024, 1024, side=32)),
    ("  10 times the blocks", lambda: add(10240, 1024, side=32)),
    ("matmul, 1024 x 1024 x 1024", lambda: matmul(1024, 1024, 1024)),
    ("  10 times the blocks", lambda: matmul(10240, 1024, 1024)),
    ("  10 times the iterations", lambda: matmul(1024, 1024, 10240)),
]

if __name__ == "__main__":
    os.environ["ASCENDTILE_DEVICE"] = "emulator"
    print(f"{'CPU time':28}{'off, ms':>9}{'on, ms':>9}{'ratio':>7}{'added KB':>10}")
    for name, build in CASES:
        call = build()
        plain, watched = checked("off", call), checked("warn", call)
        off, on = best_seconds(plain, watched, clock=time.process_time)
        added = peak_kilobytes(watched) - peak_kilobytes(plain)
        print(f"{name:28}{off * 1e3:9.1f}{on * 1e3:9.1f}{on / off:7.2f}{added:10}")
