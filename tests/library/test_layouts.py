"""Transpose with a tiling, and TransData, against NumPy. The tilings come from the host's helpers."""

import numpy as np
import pytest
from library_rig import CPP, Out, Rig, ask_host, uniform

DTYPES = (np.float16, np.float32)
FORMATS = {"NDC1HWC0": "n, d, 1, h, w, 16", "FRACTAL_Z_3D": "d, 1, h, w, 1, 16, 16"}
TILING = (
    "ConfusionTransposeTiling tiling; auto words = TENSOR(int32_t, 2);"
    " for (int at = 0; at < 18; ++at) (&tiling.param0)[at] = words.GetValue(at);"
)
LAYOUTS = (
    "const int n = a, d = 2, h = c, w = 3;"
    " const auto plain = MakeLayout(MakeShape(n, b, d, h, w), MakeStride());"
    " const auto packed = MakeLayout(MakeShape({}), MakeStride());"
)


def trans_data(name, packs):
    formats = ["DataFormat::NCDHW", f"DataFormat::{name}"][:: 1 if packs else -1]
    first, second = ["plain", "packed"][:: 1 if packs else -1]
    return (
        f"{LAYOUTS.format(FORMATS[name])} static constexpr TransDataConfig config{{{', '.join(formats)}}};"
        f" TransData<config>(TENSOR(half, 0), TENSOR(half, 1), tmp,"
        f" TransDataParams<decltype({first}), decltype({second})>{{{first}, {second}}})"
    )


rig = Rig(
    {
        dtype: f"{TILING} Transpose(TENSOR({CPP[dtype]}, 0), TENSOR({CPP[dtype]}, 1), tmp,"
        " TransposeType(a), tiling)"
        for dtype in DTYPES
    }
    | {(name, packs): trans_data(name, packs) for name in FORMATS for packs in (False, True)}
)


def padded(x, *axes):
    return np.pad(x, [(0, -extent % 16 if axis in axes else 0) for axis, extent in enumerate(x.shape)])


def in_rows(x):
    return padded(x, x.ndim - 1)


def in_strips(x):
    """The last two axes in the NZ format."""
    return in_rows(x).reshape(*x.shape[:-1], -1, 16).swapaxes(-2, -3)


def transpose(kind, shape, x, expected):
    answer = ask_host("Transpose", shape, x.itemsize, kind)
    out = Out(expected.shape, x.dtype)
    actual = rig(x.dtype.type, out, x, answer[2:20], a=kind, tmp=int(answer[1]))[0]
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(16, 16), (48, 80), (32, 16)])
def test_a_matrix_is_transposed(shape, dtype):
    x = uniform(shape, dtype)
    transpose(7, shape, x, x.T)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 3, 32, 32), (2, 3, 16, 5), (1, 4, 48, 27)])
def test_heads_are_swapped_split_and_merged(shape, dtype):
    heads = uniform(shape, dtype)
    by_row = heads.swapaxes(1, 2)
    merged = by_row.reshape(shape[0], shape[2], -1)
    transpose(1, shape, in_strips(heads), in_rows(by_row))
    transpose(2, shape, in_strips(heads), in_strips(by_row))
    transpose(3, shape, in_strips(merged), in_strips(heads))
    transpose(4, shape, in_strips(merged), in_rows(heads))
    transpose(5, shape, in_strips(heads), in_rows(merged))
    transpose(6, shape, in_strips(heads), in_strips(merged))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("count", "channels", "height"), [(16, 16, 16), (3, 21, 7), (17, 5, 1)])
def test_volumes_are_packed_and_unpacked(name, count, channels, height):
    x = uniform((count, channels, 2, height * 3), np.float16)
    split = padded(x, *([1] if name == "NDC1HWC0" else [0, 1]))
    split = split.reshape(len(split), -1, 16, *x.shape[2:])
    packed = split.transpose((0, 3, 1, 4, 2) if name == "NDC1HWC0" else (3, 1, 4, 0, 2))
    for packs, source, expected in (True, in_rows(x), packed), (False, packed, in_rows(x)):
        out = Out(expected.shape, x.dtype)
        actual = rig((name, packs), out, source, a=count, b=channels, c=height, tmp=512)[0]
        np.testing.assert_array_equal(actual, expected)


def test_what_a_transpose_refuses():
    x = uniform((24, 16), np.float16)
    tiling = ask_host("Transpose", x.shape, 2, 7)[2:20]
    rig.fails("illegal", "a multiple of 16 rows, not 24", np.float16, x, x, tiling, a=7)
    rig.fails("illegal", "does not have this transposeType", np.float16, x, x, tiling, a=13)
    rig.fails("illegal", "is not told the shape", np.float16, x, x, tiling * 0, a=7)
