"""Reductions, and the normalisations that are built on them."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from .. import dims
from ..declaration import each, operator
from ..specs import Launch, TensorSpec
from .arithmetic import FLOATS, of_one
from .kernels.elementwise import map_tensors
from .kernels.reductions import normalise_rows, reduce_axes, softmax_along


def _axes(x: TensorSpec, axes: Sequence[int]) -> set[int]:
    """The reduced axes. An empty list means all axes."""
    return {dims.axis_of(axis, x.rank) for axis in axes or range(x.rank)}


def _infer_reduction(x: TensorSpec, *, axes: Sequence[int], keep_dims: bool) -> TensorSpec:
    reduced = _axes(x, axes)
    return x.like(
        [1 if at in reduced else size for at, size in enumerate(x.shape) if keep_dims or at not in reduced]
    )


_SUPPORTS = each(FLOATS, "ND NC1HWC0 FRACTAL_NZ")
_reduction = partial(of_one, supports=_SUPPORTS, infer=_infer_reduction, pattern="reduce", keeps_padding=True)


def _reduce(kind: str, x: TensorSpec, y: TensorSpec, axes: Sequence[int]) -> list[Launch]:
    """One launch for each run of adjacent axes, from the last."""
    reduced = _axes(x, axes)
    if x.format == "NC1HWC0":
        reduced = {"NCHW".index(x.origin_format[axis]) for axis in reduced}
    runs = [list(run) for is_reduced, run in groupby(range(len(x.shape)), reduced.__contains__) if is_reduced]
    launches = []
    for run in reversed(runs):
        shape = (*x.shape[: run[0]], *x.shape[run[-1] + 1 :])
        result = y if run is runs[0] else TensorSpec(shape, "float32", name=f"reduced from axis {run[0]}")
        launches.append(reduce_axes(kind, x, result, run[0], run[-1]))
        x = result
    return launches or [map_tensors(lambda tile: tile, y, x)]


@_reduction("ReduceSum", precision_reduce=False)
def reduce_sum(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> list[Launch]:
    return _reduce("sum", x, y, axes)


@_reduction("ReduceMean")
def reduce_mean(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> list[Launch]:
    return _reduce("mean", x, y, axes)


@_reduction("ReduceMax")
def reduce_max(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> list[Launch]:
    return _reduce("max", x, y, axes)


@_reduction("ReduceMin")
def reduce_min(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> list[Launch]:
    return _reduce("min", x, y, axes)


def _infer_softmax(x: TensorSpec, *, axis: int) -> TensorSpec:
    dims.axis_of(axis, x.rank)
    return x


@of_one("Softmax", supports=each(FLOATS), infer=_infer_softmax, precision_reduce=False)
def softmax(x: TensorSpec, y: TensorSpec, *, axis: int = -1) -> Launch:
    return softmax_along(x, y, axis % x.rank, logarithm=False)


@of_one("LogSoftmax", supports=each(FLOATS), infer=_infer_softmax, precision_reduce=False)
def log_softmax(x: TensorSpec, y: TensorSpec, *, axis: int = -1) -> Launch:
    return softmax_along(x, y, axis % x.rank, logarithm=True)


def _infer_layer_norm(
    x: TensorSpec, gamma: TensorSpec, beta: TensorSpec, *, begin_norm_axis: int, epsilon: float
) -> TensorSpec:
    row = x.shape[dims.axis_of(begin_norm_axis, x.rank) :]
    for name, spec in (("gamma", gamma), ("beta", beta)):
        if not dims.same_shape(dims.with_rank(spec.shape, x.rank), dims.with_rank(row, x.rank)):
            raise dims.mismatch(
                f"{name} is {dims.show(spec.shape)}, but must be {dims.show(row)}", *spec.shape, *row
            )
    return x


@operator(
    "LayerNorm",
    inputs="x gamma beta",
    outputs="y",
    supports=each(FLOATS),
    infer=_infer_layer_norm,
    precision_reduce=False,
)
def layer_norm(
    x: TensorSpec,
    gamma: TensorSpec,
    beta: TensorSpec,
    y: TensorSpec,
    *,
    begin_norm_axis: int = -1,
    epsilon: float = 1e-5,
) -> Launch:
    return normalise_rows(x, gamma, beta, y, begin_norm_axis % x.rank, epsilon)
