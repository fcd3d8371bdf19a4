"""What a launch adds to the process beyond its arguments, as a share of one chip's memories."""

import os
import resource

import numpy as np
import tilelang
import tilelang.language as T
from measuring import report

from ascendtile import settings
from ascendtile.hardware import Core

blocks = T.symbolic("blocks")


@T.prim_func
def fill_ub(Y: T.Tensor((blocks, 2, 8), "float32")):
    with T.Kernel(blocks) as (cid, vid):
        everything = T.alloc_ub(48000, "float32")
        T.tile.fill(everything, 1)
        T.copy(everything[:8], Y[cid, vid, :])


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    os.environ["ASCENDTILE_CHECK"] = "off"
    chip = settings.chip()
    cores = {Core.CUBE: chip.cube_cores, Core.VECTOR: chip.vector_cores}
    on_chip = sum(
        chip.capacity(memory) * cores[core] for core in cores for memory in chip.arch.cores[core].memories
    )
    kernel = tilelang.compile(fill_ub, pass_configs={"ascendtile.loop_over_blocks": False})
    y = np.ones((65535, 2, 8), np.float32)
    before = peak_bytes()
    for count in (24, 2400, 65535):
        kernel(y[:count])
        added = peak_bytes() - before
        report(
            f"a launch of {count:,} blocks",
            f"{added / 2**20:.1f} MiB",
            f"one chip, {on_chip / 2**20:.0f} MiB",
            added / on_chip,
        )
