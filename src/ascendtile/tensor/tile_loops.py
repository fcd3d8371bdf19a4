"""The buffers, loops and regions of GM from which the code for a nest's tile is made."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import DType, Memory

from .formulas import Tensor
from .nests import Index, Nest
from .sizes import length_of, same, volume
from .staging import Extents, Staging

Counters = Mapping[ir.Var, ir.Int]
Known = Mapping[ir.Expr, bool]
"""What some conditions are, wherever a value is used."""

NOTHING: Known = {}


class Held(NamedTuple):
    """A value's tile in UB."""

    buffer: ir.Buffer
    axes: tuple[ir.Var, ...] = ()
    """The buffer's axes, unless it is a copy from GM, which `staging` describes."""
    staging: Staging | None = None
    shift: int = 0
    """How far its elements are from the first ones of a copy that it shares."""
    first: Any = 0
    """Where it starts along the first axis, in a buffer that holds a whole row."""
    covers: Extents | None = None
    """Its extents, if it holds several tiles. It has all of each axis on which they exceed a tile's."""


class TileLoops(ABC):
    def __init__(
        self,
        b: ir.Builder,
        nest: Nest,
        order: Sequence[ir.Var],
        extents: Extents,
        params: Mapping[Tensor, ir.Buffer],
    ) -> None:
        self.b, self.nest, self.order, self.extents, self.params = b, nest, order, extents, params
        self.starts: dict[ir.Var, ir.Int] = dict.fromkeys(nest.axes, 0)
        self.held: dict[ir.Var, Held] = {}
        """A schedule may add a tile that it has made by itself, such as a product."""

    @abstractmethod
    def hold(self, var: ir.Var) -> Held:
        """A value's tile, which is made now if there is none."""

    @abstractmethod
    def element(self, root: ir.Expr, counters: Counters, known: Known = NOTHING) -> ir.Expr:
        """An expression of the nest, for the element of the tile at these counters."""

    @abstractmethod
    def _held_for(self, var: ir.Var) -> Held:
        """Room for a value's tile."""

    @abstractmethod
    def _indices(self, held: Held, counters: Counters) -> tuple[ir.Int, ...]:
        """Where in its buffer a tile has the element at these counters."""

    def _counters(self, axes: Iterable[ir.Var]) -> dict[ir.Var, Any]:
        chosen = set(axes)
        return {
            axis: ir.counter(name, self.extents[axis])
            for axis, name in zip(self.order, _names(), strict=False)
            if axis in chosen and self.extents[axis] > 1
        }

    def _buffer(self, name: str, shape: tuple[int, ...], dtype: DType) -> ir.Buffer:
        return ir.Buffer(name, shape, dtype, Memory.UB, self.b.span)

    def _store(
        self,
        counters: Mapping[ir.Var, Any],
        buffer: ir.Buffer,
        indices: tuple[ir.Int, ...],
        value: ir.Expr,
        exact: Sequence[ir.Var] = (),
    ) -> None:
        self._parallel(counters, [(buffer, indices, value)], exact)

    def _parallel(
        self,
        counters: Mapping[ir.Var, Any],
        stores: Sequence[tuple[ir.Buffer, tuple[ir.Int, ...], ir.Expr]],
        exact: Sequence[ir.Var] = (),
    ) -> None:
        """A `T.Parallel` over the whole tile, but only up to the ends of the axes in `exact`."""
        extents = tuple(self._length(axis) if axis in exact else self.extents[axis] for axis in counters)
        body = tuple(ir.Store(to, at, ir.cast(value, to.dtype), span=self.b.span) for to, at, value in stores)
        loops = tuple(counters.values()) or (ir.counter("i", 1),)
        self.b.add(ir.Parallel(extents or (1,), loops, body))

    def _length(self, axis: ir.Var) -> Any:
        length, extent = length_of(axis), self.extents[axis]
        if isinstance(length, int) and length % extent == 0:
            return extent
        return self.b.let("count", ir.minimum(length - self.starts[axis], extent))

    def _padding(self, names: Sequence[ir.Var]) -> ir.Const:
        """What lies past an axis's end is computed too, so it must be a fit index, or else a fit divisor."""
        indices = (it for it, value in self.nest.values.items() if isinstance(value, Index))
        return ir.const(not set(names) & set(self.nest.needed_for(indices)), names[0].dtype)

    def _region(self, tensor: Tensor, staging: Staging, is_write: bool = False) -> ir.Region:
        at = self._offset(staging.outside, {})
        region = staging.region(self.params[tensor], self.starts, self.extents, at)
        # Two views of a tensor number its elements in different ways, so passes must not compare them.
        return (
            replace(region, buffer=region.buffer.written_once())
            if is_write and self._is_cut(tensor)
            else region
        )

    def _is_cut(self, tensor: Tensor) -> bool:
        writes = [it for it in self.nest.writes if it.tensor is tensor]
        return len(writes) != 1 or not same(volume(self.nest.axes_of(writes[0].offset)), tensor.size)

    def _offset(self, offset: ir.Linear, counters: Counters) -> Any:
        return sum((self.element(atom, counters) * by for atom, by in offset.terms), offset.constant)


def _names() -> Iterator[str]:
    yield from "ijklmn"
    yield from (f"i{number}" for number in range(64))
