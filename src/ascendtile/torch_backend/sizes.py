"""The values of torch's symbolic sizes in one call."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy
import torch
from torch.utils import _pytree as pytree
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ascendtile.jit import shapes
from ascendtile.tensor import Symbol
from ascendtile.tensor.sizes import normalised, same, typical

_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


class Layout(NamedTuple):
    """Where a tensor's elements lie."""

    shape: tuple[Any, ...]
    strides: tuple[Any, ...]

    @property
    def extent(self) -> Any:
        """The distance from the first element to just past the last."""
        steps = zip(self.shape, self.strides, strict=True)
        return 0 if 0 in self.shape else normalised(1 + sum((size - 1) * stride for size, stride in steps))

    @property
    def order(self) -> list[int]:
        """The axes, outermost first. Those of one element stay where they are."""
        long = [axis for axis, size in enumerate(self.shape) if size != 1]
        ranked = iter(sorted(long, key=lambda axis: -typical(self.strides[axis])))
        return [next(ranked) if axis in long else axis for axis in range(len(self.shape))]

    @property
    def is_dense(self) -> bool:
        """Whether the elements fill the extent, each in a place of its own."""
        steps = zip(self.shape, self.strides, self.packed().strides, strict=True)
        return 0 in self.shape or all(size == 1 or same(stride, packed) for size, stride, packed in steps)

    def packed(self) -> "Layout":
        """The dense layout with the axes in the same order."""
        strides, inner = [0] * len(self.shape), 1
        for axis in reversed(self.order):
            strides[axis], inner = inner, normalised(inner * self.shape[axis])
        return Layout(self.shape, tuple(strides))

    def given(self, values: shapes.Sizes) -> "Layout":
        """With these values for its symbols."""
        if not values:
            return self
        return Layout(*(tuple(shapes.evaluate(it, values) for it in part) for part in self))

    def matches(self, tensor: torch.Tensor) -> bool:
        steps = zip(self.shape, self.strides, tensor.stride(), strict=True)
        return self.shape == tensor.shape and all(size == 1 or mine == its for size, mine, its in steps)


def layout_of(tensor: torch.Tensor) -> Layout:
    return Layout(tuple(tensor.shape), tensor.stride())


def symbols_in(example: Any) -> set[sympy.Symbol]:
    """Of a traced number, of a traced tensor's shape, or of a tuple of them."""
    leaves = pytree.tree_leaves(example)
    numbers = (size for it in leaves for size in (it.shape if torch.is_tensor(it) else (it,)))
    return {symbol for it in numbers if isinstance(it, _SYMBOLIC) for symbol in it.node.expr.free_symbols}


class Sizes(dict[sympy.Symbol, Any]):
    symbols: Mapping[sympy.Symbol, Symbol] = {}
    """Those that are left for the kernels to take."""

    def learn(self, example: Any, value: Any) -> None:
        """Take the symbols that stand alone in a traced value from the real one."""
        if isinstance(example, _SYMBOLIC):
            # Torch may have found out later that the symbol equals another expression.
            self.update((it, value) for it in (example.node.expr, example.node._expr) if it.is_Symbol)
        elif torch.is_tensor(example):
            if example._has_symbolic_sizes_strides:
                self.learn(*((*it.shape, *it.stride(), it.storage_offset()) for it in (example, value)))
        elif isinstance(example, tuple | list):
            for traced, real in zip(example, value, strict=True):
                self.learn(traced, real)

    def settle(self, example: Any, count: int) -> None:
        """Give this value to the size that is still unknown, in a traced tensor or a tuple of them."""
        for size in (size for it in pytree.tree_leaves(example) for size in it.shape):
            if self.of(size) is None:
                self.learn(size, count)

    def of(self, number: Any) -> Any:
        """The value of a traced number; None if it depends on data that is not there yet."""
        if not isinstance(number, _SYMBOLIC):
            return number
        return self.evaluate(expr) if (expr := number.node.expr).free_symbols <= self.keys() else None

    def evaluate(self, expr: sympy.Expr) -> Any:
        return self[expr] if expr.is_Symbol else sympy_interp(PythonReferenceAnalysis, self, expr)

    def shape(self, example: torch.Tensor) -> tuple[Any, ...]:
        return tuple(map(self.of, example.shape))

    def layout(self, example: torch.Tensor) -> Layout:
        return Layout(self.shape(example), tuple(map(self.of, example.stride())))
