"""Convolutions made of im2col copies and products, against torch."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from kernel_rig import refused, remarks, whole_numbers


def convolved(x, w, stride, dilation, padding, pad_value=0):
    """For an NHWC image and HWIO weights. Each row is a position."""
    image = torch.nn.functional.pad(torch.tensor(x).double().permute(0, 3, 1, 2), padding, value=pad_value)
    result = torch.nn.functional.conv2d(
        image, torch.tensor(w).double().permute(3, 2, 0, 1), None, stride, 0, dilation
    )
    return result.permute(0, 2, 3, 1).flatten(1, 2).numpy()


def in_planes(array, axis, block):
    """Pads the channels to whole blocks, and splits their axis in two."""
    widths = [(0, -size % block if at == axis else 0) for at, size in enumerate(array.shape)]
    return np.pad(array, widths).reshape(*array.shape[:axis], -1, block, *array.shape[axis + 1 :])


@pytest.mark.parametrize(
    ("dtype", "layout", "channels", "kernel", "stride", "dilation", "padding", "pad_value"),
    [
        ("float16", "NHWC", 40, (3, 2), (2, 1), (1, 2), (1, 0, 2, 1), 0),
        ("float32", "NHWC", 3, (3, 3), (1, 1), (1, 1), (1, 1, 1, 1), 2),
        ("int8", "NC1HWC0", 64, (2, 3), (1, 2), (2, 1), (2, 1, 0, 1), -3),
    ],
)
def test_an_image_in_l1(dtype, layout, channels, kernel, stride, dilation, padding, pad_value):
    height, width, block, total = (
        9,
        11,
        32 // np.dtype(dtype).itemsize,
        "int32" if dtype == "int8" else "float32",
    )
    x, w = (
        whole_numbers(2, height, width, channels, dtype=dtype),
        whole_numbers(*kernel, channels, 24, dtype=dtype),
    )
    bias = whole_numbers(24, dtype=total)
    want = convolved(x, w, stride, dilation, padding, pad_value) + bias
    weights = in_planes(w, 2, block).transpose(2, 0, 1, 3, 4).reshape(-1, 24)
    if layout == "NC1HWC0":
        x = np.ascontiguousarray(in_planes(x, 3, block).transpose(0, 3, 1, 2, 4)).reshape(
            2, -1, height * width, block
        )
    held = x.shape[1:] if layout == "NC1HWC0" else (height * width, channels)

    @T.prim_func
    def main(
        X: T.Tensor(x.shape, dtype),
        W: T.Tensor(weights.shape, dtype),
        Bias: T.Tensor((24,), total),
        Y: T.Tensor(want.shape, total),
    ):
        with T.Kernel(2) as (cid, _):
            image, b1, bias = T.alloc_L1(held, dtype), T.alloc_L1((64, 24), dtype), T.alloc_L1(24, total)
            a, b, c = T.alloc_L0A((32, 64), dtype), T.alloc_L0B((64, 24), dtype), T.alloc_L0C((32, 24), total)
            T.copy(X[cid, :, :, :], image)
            T.copy(Bias, bias)
            for i in T.serial(T.ceildiv(want.shape[1], 32)):
                for k in T.serial(T.ceildiv(len(weights), 64)):
                    depth = T.min(len(weights) - k * 64, 64)
                    T.tile.im2col(
                        a,
                        image,
                        (height, width),
                        kernel,
                        stride,
                        dilation,
                        padding,
                        i * 32,
                        k * 64,
                        32,
                        depth,
                        pad_value,
                    )
                    T.copy(W[k * 64, 0], b1)
                    T.copy(b1, b)
                    T.mma(a, b, c, init=k == 0, k_actual=depth, bias=bias)
                T.copy(c, Y[cid, i * 32, 0])

    compiled = tilelang.compile(main, out_idx=-1)
    np.testing.assert_array_equal(compiled(x, np.ascontiguousarray(weights), bias), want)
    assert "a has 2 stages in L0A" in remarks(compiled)


@pytest.mark.parametrize(("kernel", "stride", "dilation", "pad"), [(3, 2, 2, 3), (2, 1, 1, 0)])
def test_an_image_in_gm(kernel, stride, dilation, pad):
    x, w = (
        whole_numbers(2, 9, 11, 48, dtype=np.float16),
        whole_numbers(kernel, kernel, 48, 32, dtype=np.float16),
    )
    want = convolved(x, w, stride, dilation, (pad,) * 4).reshape(-1, 32)
    depth = kernel * kernel * 48

    @T.prim_func
    def main(
        X: T.Tensor(x.shape, "float16"),
        W: T.Tensor((depth, 32), "float16"),
        Y: T.Tensor(want.shape, "float32"),
    ):
        with T.Kernel(T.ceildiv(len(want), 48)) as (cid, _):
            a, b = T.alloc_shared((48, 80), "float16"), T.alloc_shared((80, 32), "float16")
            c = T.alloc_fragment((48, 32), "float32")
            for k in T.Pipelined(T.ceildiv(depth, 80), num_stages=2):
                T.c2d_im2col(X, a, cid, k, kernel, stride, dilation, pad)
                T.copy(W[k * 80, 0], b)
                T.gemm_v0(a, b, c, init=k == 0)
            T.copy(c, Y[cid * 48, 0])

    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, w), want)


@pytest.mark.parametrize(
    ("changes", "kind", "match"),
    [
        ({"stride": 64}, "argument", "2 integers from 1 to 63"),
        ({"padding": (1, 1)}, "argument", "4 integers"),
        ({"kernel": 9}, "shape", "larger than the padded image"),
        ({"pos_k": 8}, "misaligned", "multiple of 16"),
        ({"image_shape": (8, 8)}, "shape", "smaller than the image"),
        ({"valid_k": 80}, "shape", "from 0 to 64"),
    ],
)
def test_a_window_that_the_chip_lacks_is_refused(changes, kind, match):
    arguments = {"image_shape": (6, 6), "kernel": 3} | changes

    with refused(kind, match):

        @T.prim_func
        def main(X: T.Tensor((36, 32), "float16"), Y: T.Tensor((16, 16), "float32")):
            with T.Kernel(1):
                image, c = T.alloc_L1((36, 32), "float16"), T.alloc_L0C((16, 16), "float32")
                a, b = T.alloc_L0A((16, 64), "float16"), T.alloc_L0B((64, 16), "float16")
                T.copy(X, image)
                T.tile.im2col(a, image, **arguments)  # here
                T.mma(a, b, c, init=True)
                T.copy(c, Y)

        tilelang.engine.lower(main)
