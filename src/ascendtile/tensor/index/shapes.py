"""Views that bring a tensor into the three axes of a primitive, and back."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ascendtile import ir, settings
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import I32
from ascendtile.language import maths

from ..formulas import Map, Tensor, ancestry, compute
from ..library import reshaped
from ..sizes import normalised


def cores() -> int:
    return settings.chip().vector_units


def bits_of(value: float) -> int:
    """Those of a float32, as an int32."""
    return int(struct.unpack("i", struct.pack("f", value))[0])


def filled(shape: Sequence[int], value: Any, dtype: DType) -> Tensor:
    return compute(shape, lambda *_: maths.cast(value, dtype), dtype, "fill")


def mapped(x: Tensor, function: Callable[[Any], Any], dtype: DType | None = None) -> Tensor:
    return compute(x.shape, lambda *at: function(x[at]), dtype, x.name)


def folded(x: Tensor, axis: int) -> Tensor:
    """The tensor with one axis for all those before `axis`, and one for all those after it."""
    sizes = x.shape[:axis], x.shape[axis : axis + 1], x.shape[axis + 1 :]
    return reshaped(x, [normalised(math.prod(it)) for it in sizes])


def varying_axes(x: Tensor) -> set[int]:
    """The axes along which a tensor's elements may differ, as far as its views show."""
    known: dict[ir.Buffer, set[int]] = {}

    def plain(node: Any) -> Any:
        if not isinstance(node, ir.Load):
            return node
        return replace(
            node, indices=tuple(it * (at in known[node.buffer]) for at, it in enumerate(node.indices))
        )

    for it in ancestry([x], lambda it: not isinstance(it.formula, Map)):
        known[it] = {at for at, size in enumerate(it.shape) if size != 1}
        if isinstance(formula := it.formula, Map):
            named = ir.variables(ir.rewrite(formula.value, plain))
            known[it] = {at for at in known[it] if formula.axes[at] in named}
    return known[x]


def segment_length(size: int, most: int) -> int:
    """A length of at most `most` that cuts `size` into few segments, and divides it if a near one does."""
    fewest = -(-size // most)
    count = next((it for it in range(fewest, fewest + fewest // 2 + 2) if size % it == 0), fewest)
    return -(-size // count)


def padded(x: Tensor, axis: int, size: int, fill: Any) -> Tensor:
    """The tensor with `fill` after its end, up to this size along one axis."""
    if size == x.shape[axis]:
        return x
    shape = *x.shape[:axis], size, *x.shape[axis + 1 :]
    return compute(
        shape, lambda *at: maths.if_then_else(at[axis] < x.shape[axis], x[at], fill), x.dtype, x.name
    )


def checked(index: Any, size: Any) -> Any:
    """An index in int32, which the kernel checks to be within an axis of this size."""
    return compute((size,), lambda at: at, I32, "index")[index]
