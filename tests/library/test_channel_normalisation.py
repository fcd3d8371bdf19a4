"""BatchNorm and GroupNorm, against NumPy. The tilings and sizes come from the host's helpers."""

import numpy as np
import pytest
from library_rig import CPP, Out, Rig, ask_host, assert_close, uniform

DTYPES = (np.float16, np.float32)
TENSORS = ", ".join(f"TENSOR(T, {at})" for at in range(6))
rig = Rig(
    {
        (name, dtype): f"using T = {CPP[dtype]}; {name}Tiling tiling{{}};"
        " for (int at = 0; at < 6; ++at) ((uint32_t*)&tiling)[at] = TENSOR(int32_t, 6).GetValue(at);"
        f" {name}({TENSORS}, tmp, T(0.125), tiling)"
        for name in ("BatchNorm", "GroupNorm")
        for dtype in DTYPES
    }
)


def close(actual, exact):
    assert_close(actual, exact, 8 if actual.dtype == np.float32 else 1, np.abs(exact).max())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(8, 4, 16), (19, 3, 48)])
@pytest.mark.parametrize("space", [0, 1])
def test_batch_norm_normalises_each_feature_and_weights_each_sample(space, shape, dtype):
    x, gamma, beta = (uniform(size, dtype, seed=at) for at, size in enumerate((shape, shape[0], shape[0])))
    answer = ask_host("BatchNorm", shape, x.itemsize)
    outputs = Out(shape, dtype), Out(shape[1:], dtype), Out(shape[1:], dtype)
    actual = rig(("BatchNorm", dtype), *outputs, x, gamma, beta, answer[2:8], tmp=int(answer[space]))
    mean, variance = x.astype(float).mean(0), x.astype(float).var(0)
    y = (x - mean) / np.sqrt(variance + 0.125) * gamma[:, None, None] + beta[:, None, None]
    for pair in zip(actual, (y, mean, variance), strict=False):
        close(*pair)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "groups"), [((2, 8, 4, 4), 4), ((3, 6, 9, 11), 2), ((1, 70, 1, 3), 1)])
def test_group_norm_leaves_the_padding_of_channels_out(shape, groups, dtype):
    count, channels, pixels = *shape[:2], shape[2] * shape[3]
    answer = ask_host("GroupNorm", shape, np.dtype(dtype).itemsize, groups)
    x = uniform((count, channels, answer[7]), dtype)
    gamma, beta = uniform(channels, dtype, seed=1), uniform(channels, dtype, seed=2)
    outputs = Out(x.shape, dtype), Out((count, groups, 1), dtype), Out((count, groups, 1), dtype)
    y, *statistics = rig(("GroupNorm", dtype), *outputs, x, gamma, beta, answer[2:8], tmp=int(answer[1]))[:3]
    grouped = x[..., :pixels].astype(float).reshape(count, groups, -1)
    mean, variance = grouped.mean(2, keepdims=True), grouped.var(2, keepdims=True)
    normal = ((grouped - mean) / np.sqrt(variance + 0.125)).reshape(count, channels, -1)
    close(y[..., :pixels], normal * gamma[:, None] + beta[:, None])
    assert_close(statistics[0], mean, 8, 1)
    close(statistics[1], variance)
