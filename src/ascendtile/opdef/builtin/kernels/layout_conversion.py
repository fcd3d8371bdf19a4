"""Converts between plain matrices and panels, the blocks of C0 columns that heavy formats consist of."""

import math

import ascendtile.language as T
from ascendtile.hardware import FRACTAL_ROWS

from ... import dims
from ...dims import Dim
from ...layouts import as_panels, c0_of
from ...specs import Launch, TensorSpec
from .elementwise import map_windows
from .strided import Window, strides_of
from .tasks import tile_side, unravel, vector_blocks, vector_share

_MOST_ROWS = 256


def move_panels(
    plain: TensorSpec,
    panels: TensorSpec,
    shape: tuple[Dim, Dim, Dim],
    height: Dim,
    *,
    pack: bool,
    transposed: bool = False,
) -> Launch:
    """`shape` is batch, rows and columns; a panel has `height` rows. `plain` may hold the transposes."""
    (batch, rows, cols), dtype, c0 = shape, plain.dtype, c0_of(plain.dtype)
    step = tile_side(height, _MOST_ROWS, c0)
    grid = (batch, T.ceildiv(cols, c0), T.ceildiv(height, step))
    tasks = math.prod(grid)
    plain_type = T.Tensor((batch, cols, rows) if transposed else shape, dtype)
    panels_type = T.Tensor((batch, grid[1], height, c0), dtype)

    @T.prim_func
    def trans_data(matrices: plain_type, cut: panels_type):
        with T.Kernel(vector_blocks(tasks), is_npu=True) as (cid, vid):
            tile = T.alloc_ub((step, c0), dtype)
            turned = T.alloc_ub((c0, step), dtype) if transposed else tile
            for task in vector_share(tasks, cid, vid):
                index, panel, band = unravel(task, grid)
                down, across = slice(band * step, (band + 1) * step), slice(panel * c0, (panel + 1) * c0)
                # A copy stops at the edges of the matrix and loads zeros beyond them, which is the padding.
                part = matrices[index, across, down] if transposed else matrices[index, down, across]
                if pack:
                    T.copy(part, turned)
                    if transposed:
                        T.tile.transpose(tile, turned)
                    T.copy(tile, cut[index, panel, down, :])
                else:
                    T.copy(cut[index, panel, down, :], tile)
                    if transposed:
                        T.tile.transpose(turned, tile)
                    T.copy(turned, part)

    return Launch(trans_data, [plain, panels])


def padded_vector(vector: TensorSpec) -> tuple[TensorSpec, Launch]:
    """A copy of a vector with zeros up to a multiple of C0."""
    c0 = c0_of(vector.dtype)
    padded = TensorSpec((T.ceildiv(vector.size, c0) * c0,), vector.dtype, name=f"padded {vector.name}")
    return padded, move_panels(vector, padded, (1, 1, vector.size), 1, pack=True)


def clear_padding(spec: TensorSpec) -> list[Launch]:
    """Write zeros to the padding of a tensor in a heavy format."""
    c0, (outer, inner, rows, cols) = (
        c0_of(spec.dtype),
        as_panels(spec.origin_shape, spec.origin_format, spec.format),
    )
    height = rows if spec.format == "NC1HWC0" else T.ceildiv(rows, FRACTAL_ROWS) * FRACTAL_ROWS
    panels = T.ceildiv(cols, c0)
    strides = strides_of((outer, panels, inner, height, c0))
    launches = []
    if not dims.same(cols, panels * c0):
        used = cols - (panels - 1) * c0
        window = Window(spec, strides, (panels - 1) * strides[1] + used)
        launches.append(map_windows(None, (outer, 1, inner, height, c0 - used), window))
    if not dims.same(rows, height):
        window = Window(spec, strides, rows * c0)
        launches.append(map_windows(None, (outer, panels, inner, height - rows, c0), window))
    return launches
