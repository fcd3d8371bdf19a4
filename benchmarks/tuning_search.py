"""How long a search over 100 matmul configurations at 4096 x 4096 x 4096 takes, from nothing and resumed."""

import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from ascendtile.kernels.matmul import matmul_kernel
from ascendtile.toolchain.emulator import emulator_toolchain
from ascendtile.tuning import autotune, carver

SIZE, COUNT = 4096, 100


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def search(title, configs):
    tuned = autotune(configs=configs, ref_prog=lambda a, b: a.astype(np.float32) @ b.astype(np.float32))
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = tuned(matmul_kernel)(SIZE, SIZE, SIZE).tuning
    print(f"{title}: {time.perf_counter() - wall:.0f} s, {cpu_seconds() - cpu:.0f} s of CPU", flush=True)
    return result


def main():
    hints = carver.MatmulTemplate(SIZE, SIZE, SIZE, trans_B=False).recommend_hints(COUNT)
    names = "block_M", "block_N", "block_K"
    configs = [dict(zip(names, (*hint.block, *hint.rstep), strict=True)) for hint in hints]
    search(f"{len(configs)} configurations", configs)
    result = search("again, with stored times", configs)
    times = {tuple(trial.config.values()): trial.time_us for trial in result.trials}
    print(f"{result!r}\nThe winner was hint {configs.index(result.config) + 1}.")
    print(f"The first hint takes {times[tuple(configs[0].values())]:.2f} us.")
    square = np.zeros((SIZE, SIZE), np.float16)
    own = matmul_kernel(SIZE, SIZE, SIZE).profile(square, square)
    print(f"The ready matmul's own tiles take {own.time_us:.2f} us.")


if __name__ == "__main__":
    os.environ["ASCENDTILE_DEVICE"] = "emulator"
    runtime = emulator_toolchain().runtime.path.parent
    with tempfile.TemporaryDirectory() as cache:
        # The emulator is built once for a machine, and so is no part of a search.
        shutil.copytree(runtime, Path(cache, *runtime.parts[-3:]))
        os.environ["ASCENDTILE_CACHE_DIR"] = cache
        main()
