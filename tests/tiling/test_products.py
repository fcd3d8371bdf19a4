"""The tiling macros, on each of the six products that have them."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from ascendtile import Error, compile_ascendc

SOURCE = Path(__file__).parent / "kernels/products.cpp"
TILE = 16
TILING = {"rounds": 2, "total": 0, "affine": {"negate": 0, "factors": [0.5, 3]}, "tile": TILE, "unused": -1}

# A chip, and how many blocks reach the product. The 310P's Vector Cores take the blocks after its 8 AI Cores.
PRODUCTS = {
    "950": ("Ascend950PR_9599", 3),
    "A3": ("Ascend910_9382", 3),
    "A2": ("Ascend910B3", 3),
    "310B": ("Ascend310B4", 3),
    "310P AI Core": ("Ascend310P3", 8),
    "310P Vector Core": ("Ascend310P3", 15),
}
each_product = pytest.mark.parametrize(("chip", "blocks"), PRODUCTS.values(), ids=PRODUCTS)


@cache
def built(chip, is_static):
    return compile_ascendc(SOURCE, "products", TILING if is_static else None, chip)


@each_product
@pytest.mark.parametrize("is_static", [True, False], ids=["static", "dynamic"])
def test_the_macros_give_the_same_results(chip, blocks, is_static):
    x = np.random.default_rng(blocks).standard_normal(blocks * TILE, np.float32)
    y = np.zeros_like(x)
    built(chip, is_static)(x, y, -1, blocks=blocks, tiling=TILING)
    np.testing.assert_array_equal(y, (x * 0.5 + 3) * 0.5 + 3)


@each_product
def test_a_dangling_pointer_is_caught(chip, blocks):
    x, y = np.zeros((2, blocks * TILE), np.float32)
    with pytest.raises(Error, match="`scoped` is, or points to, a local") as raised:
        built(chip, True)(x, y, blocks - 1, blocks=blocks)
    assert raised.value.kind == "dangling" and "scoped, tiling" in raised.value.span.text
    assert ("vector core" in str(raised.value)) or blocks != 15


def test_the_first_generation_lacks_them():
    with pytest.raises(Error, match=r"first-generation .* not support GET_TILING_DATA_PTR_WITH_STRUCT"):
        compile_ascendc(SOURCE, "products", chip="Ascend910A")
