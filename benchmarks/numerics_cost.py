"""What following NaNs and overflows adds to a checked launch."""

import os
import time
from functools import partial

import numpy as np
from measuring import best_seconds

import ascendtile
from ascendtile import kernels


def under(numerics, call):
    def run():
        with ascendtile.checking(numerics=numerics):
            call()

    return run


def cases():
    rng = np.random.default_rng(0)
    square = rng.standard_normal((1024, 1024), np.float32)
    heads = rng.standard_normal((1, 2, 1024, 128)).astype(np.float16)
    masked = np.where(np.tri(1024, dtype=bool), square, -np.inf).astype(np.float32)
    halves, broken = square.astype(np.float16), square.astype(np.float16)
    broken[:, 500] = np.nan
    yield "softmax, 1024 x 1024", partial(kernels.softmax, square)
    yield "  half of it -inf", partial(kernels.softmax, masked)
    yield "matmul, 1024 x 1024 x 1024", partial(kernels.matmul, halves, halves)
    yield "  every result a NaN", partial(kernels.matmul, broken, halves)
    yield (
        "causal attention, 2 x 1024 x 128",
        partial(kernels.flash_attention, heads, heads, heads, causal=True),
    )


if __name__ == "__main__":
    os.environ["ASCENDTILE_DEVICE"] = "emulator"
    print(f"{'CPU time':34}{'checked, ms':>13}{'numerics, ms':>14}{'ratio':>7}")
    for name, call in cases():
        off, on = best_seconds(under(False, call), under(True, call), rounds=3, clock=time.process_time)
        print(f"{name:34}{off * 1e3:13.1f}{on * 1e3:14.1f}{on / off:7.2f}")
