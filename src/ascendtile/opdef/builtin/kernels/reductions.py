"""Work along one axis of a tensor: reductions, softmax and layer normalisation. All compute in float32."""

import math
from collections.abc import Sequence
from typing import Any

import ascendtile.language as T

from ... import dims
from ...dims import Dim, Shape
from ...specs import Launch, TensorSpec
from .tasks import TILE_ELEMENTS, as_dtype, per_block, tile_side, unravel, vector_blocks, vector_share

F32 = "float32"
_IDENTITIES = {"sum": 0.0, "mean": 0.0, "max": -math.inf, "min": math.inf}


class ReducedView:
    """A tensor tiled for a reduction over adjacent axes. A task computes `width` outputs, chunk by chunk."""

    def __init__(self, shape: Shape, first: int, last: int) -> None:
        outer, self.length = math.prod(shape[:first]), math.prod(shape[first : last + 1])
        inner, align = math.prod(shape[last + 1 :]), per_block("float16")
        self.is_by_row = dims.is_one(inner)
        self.shape: Shape
        self.totals: Shape
        if self.is_by_row:
            self.step = tile_side(self.length, TILE_ELEMENTS // 2, align)
            self.width = tile_side(outer, TILE_ELEMENTS // self.step)
            self.tile, self.shape, self.totals = (self.width, self.step), (outer, self.length), (outer,)
            self.grid: Sequence[Dim] = (T.ceildiv(outer, self.width),)
        else:
            self.width = tile_side(inner, TILE_ELEMENTS // 8, align)
            self.step = tile_side(self.length, TILE_ELEMENTS // self.width)
            self.tile = (self.step, self.width)
            self.shape, self.totals = (outer, self.length, inner), (outer, inner)
            self.grid = (outer, T.ceildiv(inner, self.width))
        self.axis = 1 if self.is_by_row else 0
        self.tasks, self.chunks = math.prod(self.grid), T.ceildiv(self.length, self.step)

    def _outputs(self, task: Any) -> tuple[list[Any], slice]:
        *outer, group = unravel(task, self.grid)
        return outer, slice(group * self.width, (group + 1) * self.width)

    def chunk_of(self, tensor: Any, task: Any, chunk: Any) -> Any:
        outer, outputs = self._outputs(task)
        along = slice(chunk * self.step, (chunk + 1) * self.step)
        return tensor[outputs, along] if self.is_by_row else tensor[outer[0], along, outputs]

    def totals_of(self, tensor: Any, task: Any) -> Any:
        outer, outputs = self._outputs(task)
        return tensor[(*outer, outputs)]

    def load(self, tensor: Any, task: Any, chunk: Any, pad: float = 0.0) -> Any:
        tile = T.alloc_ub(self.tile, tensor.dtype)
        T.copy(self.chunk_of(tensor, task, chunk), tile, pad_value=pad)
        return as_dtype(tile, F32)

    def new_totals(self, value: float) -> Any:
        totals = T.alloc_ub((self.width,), F32)
        T.tile.fill(totals, value)
        return totals

    def output(self, i: Any, j: Any) -> Any:
        """The index of the output that a tile's element is reduced into."""
        return i if self.is_by_row else j


@T.macro
def _total(view, kind, x, task):
    totals = view.new_totals(_IDENTITIES[kind])
    fold = {"max": T.reduce_max, "min": T.reduce_min}.get(kind, T.reduce_sum)
    for chunk in T.serial(view.chunks):
        fold(view.load(x, task, chunk, _IDENTITIES[kind]), totals, dim=view.axis, clear=False)
    if kind == "mean":
        T.tile.div(totals, totals, T.cast(view.length, F32))
    return totals


def reduce_axes(kind: str, x: TensorSpec, y: TensorSpec, first: int, last: int) -> Launch:
    """The `sum`, `mean`, `max` or `min` over the axes from `first` to `last`."""
    view = ReducedView(x.shape, first, last)
    x_type, y_type = T.Tensor(view.shape, x.dtype), T.Tensor(view.totals, y.dtype)

    @T.prim_func
    def reduce(source: x_type, target: y_type):
        with T.Kernel(vector_blocks(view.tasks), is_npu=True) as (cid, vid):
            for task in vector_share(view.tasks, cid, vid):
                totals = _total(view, kind, source, task)
                T.copy(as_dtype(totals, target.dtype), view.totals_of(target, task))

    return Launch(reduce, [x, y])


def softmax_along(x: TensorSpec, y: TensorSpec, axis: int, logarithm: bool) -> Launch:
    view = ReducedView(x.shape, axis, axis)
    tensor_type = T.Tensor(view.shape, x.dtype)

    @T.prim_func
    def softmax(source: tensor_type, target: tensor_type):
        with T.Kernel(vector_blocks(view.tasks), is_npu=True) as (cid, vid):
            for task in vector_share(view.tasks, cid, vid):
                peaks = _total(view, "max", source, task)
                sums = view.new_totals(0.0)
                for chunk in T.serial(view.chunks):
                    tile = view.load(source, task, chunk, -math.inf)
                    for i, j in T.Parallel(*view.tile):
                        tile[i, j] = T.exp(tile[i, j] - peaks[view.output(i, j)])
                    T.reduce_sum(tile, sums, dim=view.axis, clear=False)
                if logarithm:
                    T.tile.ln(sums, sums)
                for chunk in T.serial(view.chunks):
                    tile = view.load(source, task, chunk)
                    for i, j in T.Parallel(*view.tile):
                        if logarithm:
                            tile[i, j] = tile[i, j] - peaks[view.output(i, j)] - sums[view.output(i, j)]
                        else:
                            tile[i, j] = (
                                T.exp(tile[i, j] - peaks[view.output(i, j)]) / sums[view.output(i, j)]
                            )
                    T.copy(as_dtype(tile, target.dtype), view.chunk_of(target, task, chunk))

    return Launch(softmax, [x, y])


def normalise_rows(
    x: TensorSpec, gamma: TensorSpec, beta: TensorSpec, y: TensorSpec, axis: int, epsilon: float
) -> Launch:
    view = ReducedView(x.shape, axis, len(x.shape) - 1)
    tensor_type, row_type = T.Tensor(view.shape, x.dtype), T.Tensor((view.length,), gamma.dtype)

    def load_row(tensor: Any, chunk: Any) -> Any:
        row = T.alloc_ub((view.step,), tensor.dtype)
        T.copy(tensor[chunk * view.step], row)
        return as_dtype(row, F32)

    @T.prim_func
    def layer_norm(source: tensor_type, scale: row_type, shift: row_type, target: tensor_type):
        with T.Kernel(vector_blocks(view.tasks), is_npu=True) as (cid, vid):
            for task in vector_share(view.tasks, cid, vid):
                means = _total(view, "mean", source, task)
                spreads = view.new_totals(0.0)
                for chunk in T.serial(view.chunks):
                    tile = view.load(source, task, chunk)
                    # Beyond the row's end the tile keeps its zeros.
                    for i, j in T.Parallel(view.width, T.min(view.length - chunk * view.step, view.step)):
                        tile[i, j] = tile[i, j] - means[i]
                    T.tile.mul(tile, tile, tile)
                    T.reduce_sum(tile, spreads, dim=1, clear=False)
                for i in T.Parallel(view.width):
                    spreads[i] = T.sqrt(spreads[i] / T.cast(view.length, F32) + epsilon)
                for chunk in T.serial(view.chunks):
                    tile = view.load(source, task, chunk)
                    factors = load_row(scale, chunk)
                    offsets = load_row(shift, chunk)
                    for i, j in T.Parallel(*view.tile):
                        tile[i, j] = (tile[i, j] - means[i]) / spreads[i] * factors[j] + offsets[j]
                    T.copy(as_dtype(tile, target.dtype), view.chunk_of(target, task, chunk))

    return Launch(layer_norm, [x, gamma, beta, y])
