"""`kernel.get_profiler()`, and the inputs that it makes up."""

import numpy as np
import pytest
from small_kernels import double

import ascendtile
from ascendtile.device import arrays, samples
from ascendtile.device.samples import KernelParam, TensorSupplyType, Tolerance


def test_checks_and_times():
    profiler = double(4096, 256).get_profiler(TensorSupplyType.Normal)
    profiler.assert_allclose(lambda x: x * 2, atol=0, rtol=0, max_mismatched_ratio=0)
    profiler.assert_consistent(2)
    with pytest.raises(AssertionError, match="result 0 is wrong in"):
        profiler.assert_allclose(lambda x: x * 3)
    assert profiler.do_bench(warmup=0, rep=0) > 0


@pytest.mark.parametrize("kind", TensorSupplyType)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "bfloat16", "float32"])
def test_made_up_tensors_repeat(kind, dtype):
    params = [KernelParam("x", (3, 5), dtype)]
    one, other = (arrays.to_numpy(samples.supply(params, kind)[0]) for _ in range(2))
    assert (one.shape, one.dtype.name) == ((3, 5), dtype)
    assert one.tobytes() == other.tobytes()


@pytest.mark.parametrize("shape", [(), ("n", 4)])
def test_what_cannot_be_made_up(shape):
    with pytest.raises(ascendtile.Error, match="supply_prog"):
        samples.supply([KernelParam("x", shape, "int32")], TensorSupplyType.Auto)


def test_a_nan_or_another_shape_is_a_difference():
    ones = np.ones(4)
    assert Tolerance().difference([ones * np.nan], [ones])
    assert Tolerance().difference([ones[:1]], [ones])
    assert Tolerance().difference([ones], [ones, ones])
