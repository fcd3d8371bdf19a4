"""Rules for the ONNX operators that make constants or rearrange elements."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count
from ascendtile.opdef import dims

from .building import Builder, dtype_of, sizes_array

_TO_THE_END = 2**31 - 1


def _constant(
    b: Builder,
    *,
    value: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
) -> Any:
    if value_int is not None or value_ints is not None:
        return np.array(value_ints if value_int is None else value_int, "int64")
    if value_float is not None or value_floats is not None:
        return np.array(value_floats if value_float is None else value_float, "float32")
    return value.view()


def _constant_of_shape(b: Builder, shape: Any, *, value: Any = None) -> Any:
    element, sizes = np.zeros((), "float32") if value is None else value.reshape(()), b.sizes(shape, "shape")
    # A short vector may be part of a shape; anything larger is filled in by a kernel.
    if len(sizes) <= 1 and ir.proves(dims.product(sizes) <= 16):
        return np.full(sizes, element)
    return b.op("BroadcastTo", element, shape=tuple(sizes))


def _range(b: Builder, start: Any, limit: Any, delta: Any) -> Any:
    first, last, step = (b.numbers(each, "bounds")[0] for each in (start, limit, delta))
    if abs(last - first) > abs(step) * 2**24:
        raise Error(Kind.UNSUPPORTED, f"the range from {first} to {last} is too long")
    length = max(math.ceil((last - first) / step), 0)
    b.reserve(length * start.itemsize)
    # NumPy's own range of floats rounds its step, and so drifts.
    return (first + np.arange(length) * step).astype(start.dtype)


def _reshape(b: Builder, x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    sizes = b.sizes(shape, "shape")
    return b.reshape(
        x, [x.shape[at] if dims.same(size, 0) and not allowzero else size for at, size in enumerate(sizes)]
    )


def flatten_at(b: Builder, x: Any, *, axis: int = 1) -> Any:
    return b.reshape(x, [dims.product(x.shape[:axis]), dims.product(x.shape[axis:])])


def _squeeze(b: Builder, x: Any, given: Any = None, *, axes: Any = None) -> Any:
    named = {dims.axis_of(axis, len(x.shape)) for axis in b.numbers(axes if given is None else given, "axes")}
    if not named and not dims.is_static(*x.shape):
        raise dims.Undecided("without axes, it drops a symbolic size that is 1")
    return b.reshape(
        x, [size for at, size in enumerate(x.shape) if (at not in named if named else size != 1)]
    )


def _unsqueeze(b: Builder, x: Any, given: Any = None, *, axes: Any = None) -> Any:
    added, shape = b.numbers(axes if given is None else given, "axes"), list(x.shape)
    for axis in sorted(dims.axis_of(axis, len(shape) + len(added)) for axis in added):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


def _transpose(b: Builder, x: Any, *, perm: tuple[int, ...] = ()) -> Any:
    return b.op("Transpose", x, perm=perm or tuple(reversed(range(len(x.shape)))))


def _take(b: Builder, x: Any, ranges: dict[int, tuple[dims.Dim, dims.Dim, int]]) -> Any:
    """`ranges` holds the first index, the count and the step along some axes."""
    offsets, size, steps = zip(
        *(ranges.get(at, (0, length, 1)) for at, length in enumerate(x.shape)), strict=True
    )
    return b.op("Slice", x, offsets=offsets, size=size, steps=steps)


def _slice(b: Builder, x: Any, *operands: Any, starts: Any = None, ends: Any = None, axes: Any = None) -> Any:
    given = [*(operands or (starts, ends, axes)), None, None]
    firsts, lasts = b.sizes(given[0], "starts"), b.sizes(given[1], "ends")
    places = [dims.axis_of(axis, len(x.shape)) for axis in b.numbers(given[2], "axes") or range(len(firsts))]
    steps = b.numbers(given[3], "steps") or [1] * len(firsts)
    listed = zip(places, firsts, lasts, steps, strict=True)
    cuts = {at: slice(_clamped(first, step, x.shape[at]), last, step) for at, first, last, step in listed}
    if isinstance(x, np.ndarray) and dims.is_static(*firsts, *lasts):
        part = x[tuple(cuts.get(at, slice(None)) for at in range(x.ndim))]
        return sizes_array(part) if part.dtype == object else part
    return _take(b, x, {at: _range_of(cut, x.shape[at]) for at, cut in cuts.items()})


def _clamped(first: dims.Dim, step: int, length: dims.Dim) -> dims.Dim:
    """Going backwards from before an axis, ONNX starts at its first element, where Python takes nothing."""
    return max(first, -length) if step < 0 and dims.is_static(first, length) else first


def _range_of(cut: slice, length: dims.Dim) -> tuple[dims.Dim, dims.Dim, int]:
    if dims.is_static(length, cut.start, cut.stop):
        picked = range(length)[cut]
        return picked.start if picked else 0, len(picked), picked.step if len(picked) > 1 else 1
    reaches_end = dims.same(cut.stop, length) or (dims.is_static(cut.stop) and cut.stop >= _TO_THE_END)
    if not (dims.same(cut.start, 0) and reaches_end and cut.step == 1):
        raise dims.Undecided("it cuts along a symbolic size")
    return 0, length, 1


def _split(
    b: Builder, x: Any, given: Any = None, *, axis: int = 0, split: Any = None, num_outputs: int = 0
) -> Any:
    at = dims.axis_of(axis, len(x.shape))
    lengths = b.numbers(split if given is None else given, "split")
    if (pieces := len(lengths) or num_outputs or b.output_count) != b.output_count:
        raise ValueError(f"it cuts {pieces} parts, but has {count(b.output_count, 'output')}")
    if not lengths:
        total = b.numbers([x.shape[at]], "axis")[0]
        each = -(-total // pieces)
        lengths = [max(min(each, total - each * piece), 0) for piece in range(pieces)]
    starts = accumulate(lengths, initial=0)
    return [_take(b, x, {at: (start, length, 1)}) for start, length in zip(starts, lengths, strict=False)]


def _pad(
    b: Builder, x: Any, *operands: Any, mode: str = "constant", pads: Any = None, value: float = 0
) -> Any:
    amounts, filler, axes, *_ = (*(operands or (pads,)), None, None)
    edges = b.numbers(amounts, "pads")
    if mode != "constant" or min(edges, default=0) < 0:
        raise Error(Kind.UNSUPPORTED, "only adding a constant at the edges is supported")
    filler = np.array(value, x.dtype) if filler is None else filler
    places = [dims.axis_of(axis, len(x.shape)) for axis in b.numbers(axes, "axes") or range(len(x.shape))]
    for at, *widths in zip(places, edges[: len(places)], edges[len(places) :], strict=True):
        shapes = [(*x.shape[:at], width, *x.shape[at + 1 :]) for width in widths]
        before, after = ([b.op("BroadcastTo", filler, shape=shape)] if shape[at] else [] for shape in shapes)
        x = b.op("Concat", [*before, x, *after], axis=at) if any(widths) else x
    return x


def _dropout(
    b: Builder, x: Any, rate: Any = None, training: Any = None, *, ratio: float = 0.5, seed: int = 0
) -> Any:
    if any(b.numbers(training, "training_mode")):
        raise Error(Kind.UNSUPPORTED, "it is in training mode")
    return x


SHAPE_RULES: dict[str, Callable[..., Any]] = {
    "Cast": lambda b, x, *, to, saturate=1: b.cast(x, dtype_of(to)),
    "CastLike": lambda b, x, like: b.cast(x, like.dtype),
    "Concat": lambda b, *parts, axis: b.op("Concat", list(parts), axis=axis),
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Dropout": _dropout,
    "Expand": lambda b, x, shape: b.op("BroadcastTo", x, shape=tuple(b.sizes(shape, "shape"))),
    "Flatten": flatten_at,
    "Gather": lambda b, x, indices, *, axis=0: b.op("Gather", x, indices, axis=axis),
    "Identity": lambda b, x: x,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Shape": lambda b, x, *, start=0, end=None: sizes_array(list(x.shape[start:end])),
    "Size": lambda b, x: sizes_array(dims.product(x.shape)),
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
