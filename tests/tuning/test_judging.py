"""No wrong configuration wins under the default tolerances, and no profiler passes it."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tilelang
import tilelang.language as T

import ascendtile
from ascendtile.device.samples import Tolerance

SIZE = 2056


@tilelang.jit
def doubling(tile):
    """A tile that does not divide the size leaves the last 8 elements as they were."""

    @T.prim_func
    def main(X: T.Tensor((SIZE,), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((tile,), "float32")
            for t in T.serial(SIZE // tile):
                T.copy(X[t * tile], x)
                T.tile.add(x, x, x)
                T.copy(x, X[t * tile])

    return main


def double(x):
    x *= 2


def tune(tiles, value=1.0, **options):
    options |= {"supply_prog": lambda params: [np.full(SIZE, value, np.float32)], "progress": False}
    with ThreadPoolExecutor(1) as pool:
        return tilelang.autotune(configs={"tile": tiles}, executor=pool, **options)(doubling)().config["tile"]


@pytest.mark.parametrize("value", [1.0, 1e-4])
def test_a_few_wrong_elements_drop_it_however_small_they_are(value):
    assert tune([1024, 8], value, ref_prog=double) == 8


def test_a_share_may_be_allowed():
    assert tune([1024, 8], ref_prog=double, max_mismatched_ratio=0.01) == 1024


def test_a_check_by_hand_may_give_its_verdict():
    assert tune([1024, 8], ref_prog=double, manual_check_prog=np.allclose) == 8


@pytest.mark.parametrize("tiles", [[1024, 8], [8, 1024], [1024, 512, 8]])
def test_without_a_reference_a_disagreement_is_refused(tiles):
    with pytest.raises(ascendtile.Error, match=r"disagrees with tile=8.*8 of 2,056"):
        tune(tiles)


def test_without_a_reference_configurations_that_agree_pass():
    assert tune([8, SIZE]) == SIZE


def test_a_reference_of_nans_checks_nothing():
    with pytest.raises(ascendtile.Error, match="NaN throughout"):
        tune([1024, 8], np.nan, ref_prog=double)


def test_the_profiler_is_as_strict():
    doubling(8).get_profiler().assert_allclose(double)
    with pytest.raises(AssertionError, match="of 2,056 elements"):
        doubling(1024).get_profiler().assert_allclose(double)


def test_integers_must_be_equal_and_nans_be_in_the_same_places():
    positions, floats = np.array([2**60, 1000]), np.array([np.nan, 1])
    assert Tolerance().difference([positions + 1], [positions])
    assert not Tolerance(atol=1).difference([positions + 1], [positions])
    assert Tolerance().difference([floats[::-1]], [floats]) and not Tolerance().difference([floats], [floats])


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("peak", [0.5, 0.99])
@pytest.mark.parametrize("lost", [999, 1])
def test_a_peak_does_not_hide_the_values_beside_it(dtype, peak, lost):
    expected = np.array([peak, *[(1 - peak) / 999] * 999])
    actual = expected.astype(dtype)
    assert not Tolerance().difference([actual], [expected])
    actual[-lost:] = 0
    assert f"wrong in {lost} of" in Tolerance().difference([actual], [expected])


def test_large_rows_do_not_hide_a_small_one():
    expected = np.random.default_rng(0).uniform(1, 2, (8, 64)) * np.array([1] * 7 + [1e-4])[:, None]
    assert "wrong in 64 of" in Tolerance().difference([expected * (expected > 0.5)], [expected])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_what_rounds_to_16_bits_on_the_way_passes(dtype):
    def rounded(values):
        return values.astype(dtype).astype(np.float64)

    q, k, v = rounded(np.random.default_rng(0).standard_normal((3, 1024, 64)))
    scores = q @ k.T / 8
    causal = np.where(np.tri(1024, dtype=bool), scores, -np.inf)
    pairs = [(rounded(softmax(it)) @ v, softmax(it) @ v) for it in (scores, causal)]
    pairs += [(it, it) for it in (softmax(scores * 10), np.maximum(scores, 0), scores.sum(1, keepdims=True))]
    for actual, exact in pairs:
        assert not Tolerance().difference([actual.astype(dtype)], [exact])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 1), (2, 32)])
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_a_result_of_any_shape_is_compared(shape, value):
    expected = np.full(shape, value)
    assert not Tolerance().difference([expected], [expected])
    assert bool(Tolerance().difference([expected + 1], [expected])) == bool(expected.size)
