"""Whether a process grows over 10,000 launches of each kind. It exits with 1 if one does."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import ascendtile
from ascendtile import language as T
from ascendtile.jit import jit

LAUNCHES = 10_000
WARM_UP = 10_000
"""New sizes go on filling the compiler's bounded caches for about this long."""
MOST_BYTES_PER_LAUNCH = 32
"""The smallest allocation: anything that every launch leaked would reach it."""


@jit(out_idx=-1)
def double(synced):
    n = T.symbolic("n")

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, 2048)) as (cid, vid):
            x = T.alloc_ub((1024,), "float32")
            T.copy(X[cid * 2048 + vid * 1024], x)
            T.tile.mul(x, x, 2.0)
            if not synced:
                T.barrier_all()
            T.copy(x, Y[cid * 2048 + vid * 1024])

    return main


def cases():
    x = np.ones(32768, np.float32)
    source = Path(__file__).parents[1] / "examples/ascendc/normalise.cpp"
    handwritten, y = ascendtile.compile_ascendc(source, "normalise"), np.empty_like(x)

    def racing(step):
        with ascendtile.checking() as findings:
            double(False)(x[:4096])
        assert findings

    def faulting(step):
        with suppress(ascendtile.Error):
            double(True)(x[:8], symbols={"n": 4096})
            raise AssertionError("the launch did not fault")

    return {
        "checked": lambda step: double(True)(x[:4096]),
        "a new size each time": lambda step: double(True)(x[: 4096 + step]),
        "profiled": lambda step: double(True).profile(x[:4096]),
        "with a race": racing,
        "with a fault": faulting,
        "Ascend C": lambda step: handwritten(x, y, blocks=2, tiling={"rows": 4, "columns": 64, "epsilon": 1}),
    }


def usage():
    """Resident bytes, open files and threads, as Linux counts them."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return np.array([resident, len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))])


def growth(launch):
    for step in range(WARM_UP):
        launch(step)
    before = usage()
    for step in range(WARM_UP, WARM_UP + LAUNCHES):
        launch(step)
    return usage() - before


if __name__ == "__main__":
    os.environ["ASCENDTILE_DEVICE"] = "emulator"
    print(f"{f'Growth over {LAUNCHES:,} launches':30}{'KB':>8}{'files':>8}{'threads':>8}")
    leaks = False
    for name, launch in cases().items():
        size, files, threads = growth(launch)
        print(f"{name:30}{size // 1024:8}{files:8}{threads:8}", flush=True)
        leaks |= bool(size >= MOST_BYTES_PER_LAUNCH * LAUNCHES or files > 0 or threads > 0)
    sys.exit(leaks)
