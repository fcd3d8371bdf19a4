"""Runs a hand-written Ascend C kernel: built once for every shape, and then built for one shape."""

from pathlib import Path

import numpy as np

import ascendtile

SOURCE = Path(__file__).with_name("normalise.cpp")
EPSILON = 1e-6


def tiling_for(rows, columns):
    return {"rows": rows, "columns": columns, "epsilon": EPSILON}


def check(title, shape, kernel, **options):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    y = np.empty_like(x)
    kernel(x, y, blocks=8, **options)
    np.testing.assert_allclose(y, x / np.sqrt((x * x).mean(1, keepdims=True) + EPSILON), rtol=1e-5)
    print(f"{title} build, shape {shape}: matches NumPy")


if __name__ == "__main__":
    dynamic = ascendtile.compile_ascendc(SOURCE, "normalise")
    for shape in (3, 7), (64, 1000), (257, 4096):
        check("dynamic", shape, dynamic, tiling=tiling_for(*shape))

    static = ascendtile.compile_ascendc(SOURCE, "normalise", static_tiling=tiling_for(64, 1000))
    check("static", (64, 1000), static)
