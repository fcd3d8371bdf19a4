"""Cast, Transpose and TransData, which the engine also inserts."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import ascendtile.language as T
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import FRACTAL_ROWS

from .. import dims
from ..declaration import DTypeName, each, operator
from ..layouts import HEAVY_FORMATS, as_matrices, c0_of, sizes_of
from ..specs import Launch, TensorSpec
from .arithmetic import of_one
from .kernels.elementwise import map_tensors, permute
from .kernels.layout_conversion import move_panels
from .kernels.narrowing import low_bits

MOVED = "float16 float32 bfloat16 int8 uint8 int16 int32 int64"
"""The dtypes of operators that only move data."""

_CASTS = [
    (f"{source} {format}", f"{target} {format}")
    for source in MOVED.split()
    for target in MOVED.split()
    for format in ("ND", *HEAVY_FORMATS)
    if format == "ND" or c0_of(source) == c0_of(target)
]
_TRANSFORMS = [
    (f"{dtype} {source}", f"{dtype} {target}")
    for dtype in MOVED.split()
    for heavy in HEAVY_FORMATS
    for source, target in (("ND", heavy), (heavy, "ND"))
]


def _infer_cast(x: TensorSpec, *, dst_type: str) -> TensorSpec:
    return x.like(dtype=dst_type)


@of_one("Cast", supports=_CASTS, infer=_infer_cast, pattern="formatAgnostic", keeps_padding=True)
def cast(x: TensorSpec, y: TensorSpec, *, dst_type: DTypeName) -> Launch:
    """Floats become integers by dropping their fractions, and integers narrow by dropping their high bits."""

    def truncate(tile: Any) -> Any:
        result = T.alloc_ub(tile.shape, y.dtype)
        T.tile.cast(result, tile, "CAST_TRUNC", math.prod(tile.shape))
        return result

    if "int" in x.dtype and "int" in y.dtype and not np.can_cast(x.dtype, y.dtype):
        return map_tensors(lambda tile: low_bits(tile, y.dtype), y, x)
    return map_tensors(truncate if "float" in x.dtype and "int" in y.dtype else lambda tile: tile, y, x)


def _order(perm: tuple[int, ...], rank: int) -> list[int]:
    order = [dims.axis_of(axis, rank) for axis in perm]
    if sorted(order) != list(range(rank)):
        raise Error(Kind.SHAPE, f"{list(perm)} is not an order of {rank} axes")
    return order


def _infer_transpose(x: TensorSpec, *, perm: tuple[int, ...]) -> TensorSpec:
    return TensorSpec(tuple(x.shape[axis] for axis in _order(perm, x.rank)), x.dtype)


@of_one("Transpose", supports=each(MOVED), infer=_infer_transpose)
def transpose(x: TensorSpec, y: TensorSpec, *, perm: tuple[int, ...]) -> Launch:
    return permute(y, x, _order(perm, len(x.shape)))


@operator("TransData", inputs="src", outputs="dst", supports=_TRANSFORMS, keeps_padding=True)
def trans_data(src: TensorSpec, dst: TensorSpec, *, src_format: str, dst_format: str) -> list[Launch]:
    pack = dst.is_heavy
    launches = _stages(*((src, dst) if pack else (dst, src)), pack)
    return launches if pack else launches[::-1]


def _stages(plain: TensorSpec, heavy: TensorSpec, pack: bool) -> list[Launch]:
    """The launches in order from the plain format to the heavy one. Without `pack`, each converts back."""
    if heavy.format == "FRACTAL_NZ":
        *batch, rows, cols = as_matrices(plain.shape)
        return [move_panels(plain, heavy, (math.prod(batch), rows, cols), _whole_fractals(rows), pack=pack)]
    if plain.format == "ND":
        cols, rows = plain.shape
        return [move_panels(plain, heavy, (1, rows, cols), _whole_fractals(rows), pack=pack, transposed=True)]
    n, c, h, w = sizes_of(plain.shape, plain.format, "NCHW")
    if plain.format not in ("NCHW", "NHWC"):
        nchw = TensorSpec((n, c, h, w), plain.dtype, "NCHW", name="as NCHW")
        target, source = (nchw, plain) if pack else (plain, nchw)
        return [
            permute(target, source, [source.format.index(axis) for axis in target.format]),
            *_stages(nchw, heavy, pack),
        ]
    if heavy.format == "NC1HWC0":
        return [move_panels(plain, heavy, (n, h * w, c), h * w, pack=pack, transposed=plain.format == "NCHW")]
    # FRACTAL_Z is NC1HWC0, read as a matrix of N rows and cut into panels.
    images = replace(heavy.stored_as(heavy.dtype, "NC1HWC0"), name="as NC1HWC0")
    shape = (1, n, math.prod(images.shape[1:]))
    return [*_stages(plain, images, pack), move_panels(images, heavy, shape, _whole_fractals(n), pack=pack)]


def _whole_fractals(rows: dims.Dim) -> dims.Dim:
    return T.ceildiv(rows, FRACTAL_ROWS) * FRACTAL_ROWS
