"""Operators that depend on the order along an axis: scans, sorts, and the places of some elements."""

from functools import partial

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import I32
from ascendtile.language.values import unwrap
from ascendtile.tensor import Tensor, compute, index, library

from .. import dims
from ..declaration import each, operator
from ..specs import TensorSpec
from .arithmetic import ALL_NUMBERS, FLOATS, of_one
from .reductions import infer_along_axis

_scanning = partial(of_one, supports=each(ALL_NUMBERS), infer=infer_along_axis, precision_reduce=False)


@_scanning("Cumsum")
def cumsum(x: TensorSpec, y: TensorSpec, *, axis: int = 0) -> Tensor:
    return index.scan(x.tensor, axis % x.rank, "+")


@_scanning("Cumprod")
def cumprod(x: TensorSpec, y: TensorSpec, *, axis: int = 0) -> Tensor:
    return index.scan(x.tensor, axis % x.rank, "*")


@_scanning("CumulativeLogsumexp", supports=each(FLOATS))
def cumulative_logsumexp(x: TensorSpec, y: TensorSpec, *, axis: int = 0) -> Tensor:
    return index.scan(x.tensor, axis % x.rank, "logaddexp")


def _infer_place(x: TensorSpec, *, axis: int, keep_dims: bool) -> TensorSpec:
    at = dims.axis_of(axis, x.rank)
    if not dims.holds(x.shape[at] > 0):
        raise Error(Kind.SHAPE, f"axis {axis} of {dims.show(x.shape)} has no element to choose")
    return x.like((*x.shape[:at], *[1] * keep_dims, *x.shape[at + 1 :]), "int64")


_placing = partial(of_one, supports=[(it, "int64") for it in ALL_NUMBERS.split()], infer=_infer_place)


def _place_of(op: str, x: TensorSpec, y: TensorSpec, axis: int) -> Tensor:
    rows = library.Rows(x.tensor, [axis % x.rank], unwrap(y.shape), f"arg{op}")
    return library.extreme_and_place(op, x.tensor, rows)[1]


@_placing("ArgMax")
def arg_max(x: TensorSpec, y: TensorSpec, *, axis: int = 0, keep_dims: bool = False) -> Tensor:
    """The first place wins a tie, and a NaN wins over any number."""
    return _place_of("max", x, y, axis)


@_placing("ArgMin")
def arg_min(x: TensorSpec, y: TensorSpec, *, axis: int = 0, keep_dims: bool = False) -> Tensor:
    return _place_of("min", x, y, axis)


def _infer_top_k(x: TensorSpec, *, k: dims.Dim, axis: int, largest: bool) -> tuple[TensorSpec, TensorSpec]:
    at = dims.axis_of(axis, x.rank)
    if not (dims.holds(k >= 0) and dims.holds(k <= x.shape[at])):
        raise Error(Kind.SHAPE, f"axis {axis} of {dims.show(x.shape)} has no {dims.show([k])[1:-1]} elements")
    values = x.like((*x.shape[:at], k, *x.shape[at + 1 :]))
    return values, values.like(dtype="int32")


@of_one(
    "TopK",
    outputs="values indices",
    supports=[(it, it, "int32") for it in ALL_NUMBERS.split()],
    infer=_infer_top_k,
)
def top_k(
    x: TensorSpec, values: TensorSpec, indices: TensorSpec, *, k: int, axis: int = -1, largest: bool = True
) -> list[Tensor]:
    """They come in order, and equal elements in that of their places."""
    return list(index.sort(x.tensor, axis % x.rank, largest, unwrap(k)))


def _infer_non_zero(x: TensorSpec) -> tuple[TensorSpec, TensorSpec]:
    return TensorSpec((dims.product(x.shape),), "int32"), TensorSpec((), "int32")


@operator(
    "NonZero", inputs="x", outputs="y count", supports=[("bool", "int32", "int32")], infer=_infer_non_zero
)
def non_zero(x: TensorSpec, y: TensorSpec, count: TensorSpec) -> list[Tensor]:
    """The flat positions of the elements that are set, followed by zeros; and their number."""
    picked = index.Picked(x.tensor)
    return [picked.positions(), compute((), lambda: picked.count[()], I32, "count")]
