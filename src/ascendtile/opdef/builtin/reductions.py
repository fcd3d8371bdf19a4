"""Reductions, and the normalisations that are built on them."""

from collections.abc import Sequence
from functools import partial

from ascendtile.tensor import Tensor, library

from .. import dims
from ..declaration import each, operator
from ..specs import TensorSpec
from .arithmetic import ALL_NUMBERS, FLOATS, INTEGERS, of_one


def _axes(x: TensorSpec, axes: Sequence[int]) -> set[int]:
    """The reduced axes. An empty list means all axes."""
    return {dims.axis_of(axis, x.rank) for axis in axes or range(x.rank)}


def _infer_reduction(x: TensorSpec, *, axes: Sequence[int], keep_dims: bool) -> TensorSpec:
    reduced = _axes(x, axes)
    return x.like(
        [1 if at in reduced else size for at, size in enumerate(x.shape) if keep_dims or at not in reduced]
    )


_OF_FLOATS = each(FLOATS, "ND NC1HWC0 FRACTAL_NZ")
_SUPPORTS = _OF_FLOATS + each(INTEGERS)
_reduction = partial(of_one, supports=_SUPPORTS, infer=_infer_reduction, pattern="reduce", keeps_padding=True)


def _reduce(kind: str, x: TensorSpec, axes: Sequence[int]) -> Tensor:
    """The pattern keeps it from the axes that a heavy format splits."""
    reduced = _axes(x, axes)
    if x.format == "NC1HWC0":
        reduced = {"NCHW".index(x.origin_format[axis]) for axis in reduced}
    return library.mean(x.tensor, reduced) if kind == "mean" else library.reduced(kind, x.tensor, reduced)


@_reduction("ReduceSum", precision_reduce=False)
def reduce_sum(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> Tensor:
    return _reduce("sum", x, axes)


@_reduction("ReduceProd", supports=each(ALL_NUMBERS), precision_reduce=False)
def reduce_prod(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> Tensor:
    return _reduce("prod", x, axes)


@_reduction("ReduceMean", supports=_OF_FLOATS)
def reduce_mean(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> Tensor:
    return _reduce("mean", x, axes)


@_reduction("ReduceMax")
def reduce_max(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> Tensor:
    return _reduce("max", x, axes)


@_reduction("ReduceMin")
def reduce_min(
    x: TensorSpec, y: TensorSpec, *, axes: tuple[int, ...] = (), keep_dims: bool = False
) -> Tensor:
    return _reduce("min", x, axes)


def infer_along_axis(x: TensorSpec, *, axis: int) -> TensorSpec:
    dims.axis_of(axis, x.rank)
    return x


@of_one("Softmax", supports=each(FLOATS), infer=infer_along_axis, precision_reduce=False)
def softmax(x: TensorSpec, y: TensorSpec, *, axis: int = -1) -> Tensor:
    return library.softmax(x.tensor, axis % x.rank)


@of_one("LogSoftmax", supports=each(FLOATS), infer=infer_along_axis, precision_reduce=False)
def log_softmax(x: TensorSpec, y: TensorSpec, *, axis: int = -1) -> Tensor:
    return library.log_softmax(x.tensor, axis % x.rank)


def _infer_norm(x: TensorSpec, *operands: TensorSpec, begin_norm_axis: int, epsilon: float) -> TensorSpec:
    row = x.shape[dims.axis_of(begin_norm_axis, x.rank) :]
    for name, spec in zip(("gamma", "beta"), operands, strict=False):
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
    infer=_infer_norm,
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
) -> Tensor:
    return library.layer_norm(x.tensor, gamma.tensor, beta.tensor, begin_norm_axis % x.rank, epsilon)


@operator(
    "RmsNorm", inputs="x gamma", outputs="y", supports=each(FLOATS), infer=_infer_norm, precision_reduce=False
)
def rms_norm(
    x: TensorSpec, gamma: TensorSpec, y: TensorSpec, *, begin_norm_axis: int = -1, epsilon: float = 1e-6
) -> Tensor:
    return library.rms_norm(x.tensor, gamma.tensor, begin_norm_axis % x.rank, epsilon)
