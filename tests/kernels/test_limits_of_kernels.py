"""Inputs at the limits of the ready kernels."""

import numpy as np
import pytest

import ascendtile
from ascendtile import kernels
from ascendtile.kernels.indexer import indexer_kernel


def test_the_tail_of_a_tile_is_no_divisor_of_zero():
    x, y = np.arange(-10, 10, dtype=np.int32), np.arange(1, 21, dtype=np.int32)
    np.testing.assert_array_equal(kernels.elementwise(lambda a, b: a // b, x, y), x // y)


def test_integers_do_not_truncate_a_function_that_gives_floats():
    x = np.ones(8, np.int32)
    with pytest.raises(ascendtile.Error, match="would truncate"):
        kernels.elementwise(lambda a, b: a / b, x, x)


def test_the_indexers_factory_refuses_more_keys_than_float32_counts():
    with pytest.raises(ascendtile.Error, match="1 to 16777216 keys"):
        indexer_kernel(1, 2, 8, 2**24 + 128, 32, 64, 128, 128)
