"""The builder that translation rules use, with the operations on tensors that many of them need."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.opdef import dims

from .arrays import is_symbolic, sizes_array, type_of
from .asking import Asker
from .folding import LONGEST_SHAPE


class Builder(Asker):
    def along(self, vector: Any, axis: int, rank: int) -> Any:
        """A vector that broadcasts along one axis of a tensor."""
        return self.reshape(
            vector, (dims.product(vector.shape), *[1] * (rank - dims.axis_of(axis, rank) - 1))
        )

    def transpose(self, x: Any, order: Iterable[int]) -> Any:
        order = tuple(order)
        return x if order == tuple(range(len(x.shape))) else self.op("Transpose", x, perm=order)

    def broadcast(self, x: Any, shape: Sequence[dims.Dim]) -> Any:
        if dims.same_shape(x.shape, whole := dims.broadcast_shape(x.shape, shape)):
            return x
        # A short vector may be part of a shape; anything larger is filled in by a kernel.
        is_short = dims.is_static(*whole) and max((dims.product(whole), *whole)) <= LONGEST_SHAPE
        if is_short and isinstance(x, np.ndarray):
            return np.broadcast_to(x, whole, subok=True).copy()
        return self.op("BroadcastTo", x, shape=tuple(shape))

    def full(self, shape: Sequence[dims.Dim], number: Any, dtype: str) -> Any:
        return self.broadcast(np.array(number).astype(dtype), shape)

    def iota(self, length: dims.Dim, axis: int = 0, rank: int = 1) -> Any:
        """The positions along one axis of a tensor, in int32."""
        return self.along(self.op("Range", limit=length), axis, rank)

    def number_like(self, number: dims.Dim, x: Any) -> Any:
        """A number or a symbolic size, in the dtype of `x`."""
        return self.cast(sizes_array(number) if isinstance(number, ir.Expr) else np.array(number), type_of(x))

    def stack(self, parts: Sequence[Any], axis: int) -> Any:
        at = dims.axis_of(axis, len(parts[0].shape) + 1)
        return self.concat([self.reshape(it, (*it.shape[:at], 1, *it.shape[at:])) for it in parts], at)

    def take(self, x: Any, ranges: Mapping[int, tuple[dims.Dim, dims.Dim, int]]) -> Any:
        """`ranges` holds the first index, the count and the step along some axes."""
        every = [ranges.get(at, (0, length, 1)) for at, length in enumerate(x.shape)]
        if all(dims.same_shape(it, (0, length, 1)) for it, length in zip(every, x.shape, strict=True)):
            return x
        offsets, size, steps = (tuple(map(ir.simplify, it)) for it in zip(*every, strict=True))
        if isinstance(x, np.ndarray) and dims.is_static(*offsets, *size):
            cuts = (slice(first, None, step) for first, step in zip(offsets, steps, strict=True))
            part = x[tuple(cuts)][tuple(map(slice, size))]
            if part.shape == size and min(offsets) >= 0:
                return sizes_array(part, type_of(x)) if is_symbolic(x) else part
        return self.op("Slice", x, offsets=offsets, size=size, steps=steps)

    def slice(self, x: Any, axis: int, first: dims.Dim, count: dims.Dim, step: int = 1) -> Any:
        return self.take(x, {dims.axis_of(axis, len(x.shape)): (first, count, step)})

    def pick(self, x: Any, axis: int, index: dims.Dim) -> Any:
        """One slice, without that axis."""
        at = dims.axis_of(axis, len(x.shape))
        return self.reshape(self.slice(x, at, index, 1), (*x.shape[:at], *x.shape[at + 1 :]))

    def unstack(self, x: Any, axis: int) -> list[Any]:
        self.spend(length := dims.fixed(x.shape[axis]))
        return [self.pick(x, axis, at) for at in range(length)]

    def flip(self, x: Any, axis: int) -> Any:
        return self.slice(x, axis, x.shape[axis] - 1, x.shape[axis], -1)

    def select(self, condition: Any, first: Any, second: Any) -> Any:
        """One of the two may be a number."""
        like = second if isinstance(first, int | float) else first
        sides = (self.number_like(it, like) if isinstance(it, int | float) else it for it in (first, second))
        return self.op("SelectV2", condition, *sides)

    def clamp(self, x: Any, low: Any, high: Any) -> Any:
        x = x if low is None else self.op("Maximum", x, low)
        return x if high is None else self.op("Minimum", x, high)

    def reduce(self, kind: str, x: Any, axes: Iterable[int], keep_dims: bool = True) -> Any:
        """`kind` is Sum, Max and so on. Over no axes, nothing is combined."""
        if not (axes := tuple(axes)):
            return x
        if type_of(x) != "bool":
            return self.op(f"Reduce{kind}", x, axes=axes, keep_dims=keep_dims)
        return self.op("Greater", self.reduce(kind, self.cast(x, "int32"), axes, keep_dims), 0)
