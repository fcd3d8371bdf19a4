"""Tiles over a primitive's three axes, and the loops in which cores take them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import DType, Memory

from ..launches import KernelWriter
from ..nests import operands_of
from ..offsets import unflattened
from ..tile_loops import Held
from ..tiles import Tiles
from .frames import Framed, Sizes

Place = Sequence[Any]


class Tile(NamedTuple):
    """A buffer in UB that has some of the three axes, and is the same along the others."""

    buffer: ir.Buffer
    dims: tuple[int, ...]

    def at(self, *place: Any) -> ir.Load:
        return ir.Load(self.buffer, tuple(place[it] for it in self.dims) or (0,), self.buffer.dtype)

    def corner(self, extents: Place) -> ir.Region:
        return ir.Region(
            self.buffer, self.at(0, 0, 0).indices, tuple(extents[it] for it in self.dims) or (1,)
        )


def buffer_of(b: ir.Builder, name: str, shape: Sequence[int], dtype: DType) -> ir.Buffer:
    return ir.Buffer(name, tuple(shape) or (1,), dtype, Memory.UB, b.span)


def viewed(buffer: ir.Buffer, dtype: DType, shape: Sequence[int] = ()) -> ir.Buffer:
    """The same bytes. The dtype is as wide as the buffer's own."""
    sizes = tuple(shape) or buffer.shape
    return ir.Buffer(
        buffer.name, sizes, dtype, buffer.memory, buffer.span, base=buffer.root, serial=buffer.serial
    )


def tile_of(b: ir.Builder, name: str, extents: Sizes, dtype: DType, order: Sizes = (0, 1, 2)) -> Tile:
    dims = tuple(it for it in order if extents[it] > 1)
    return Tile(buffer_of(b, name, [extents[it] for it in dims], dtype), dims)


def element(buffer: ir.Buffer, *indices: Any) -> ir.Load:
    return ir.Load(buffer, indices, buffer.dtype)


def assign(
    b: ir.Builder, extents: Place, statement: Callable[..., tuple[ir.Load, Any]], order: Sizes | None = None
) -> None:
    """A `T.Parallel`. `statement` takes an index for each extent, and gives the target and its value."""
    long = [it for it in order or range(len(extents)) if extents[it] != 1]
    counters = {it: ir.counter("ijk"[at], extents[it]) for at, it in enumerate(long)}
    target, value = statement(*(counters.get(it, 0) for it in range(len(extents))))
    store = ir.Store(target.buffer, target.indices, ir.cast(value, target.dtype), span=b.span)
    loops = tuple(counters.values()) or (ir.counter("i", 1),)
    b.add(ir.Parallel(tuple(extents[it] for it in long) or (1,), loops, (store,)))


class Cursor:
    """Writes the tiles of one prologue or epilogue."""

    def __init__(
        self, writer: KernelWriter, framed: Framed, extents: Sizes, order: Sizes = (0, 1, 2)
    ) -> None:
        self.b, self.framed, self.order, axes = writer.b, framed, order, framed.axes
        lengths = framed.lengths(extents)
        self.extents = tuple(lengths.get(it, 1) for it in axes)
        in_order = [axes[it] for it in order if axes[it] in lengths]
        self.tiles = Tiles(self.b, framed.nest, in_order, lengths, writer.params)

    @contextmanager
    def _at(self, starts: Place) -> Iterator[None]:
        span = self.b.span
        with self.tiles.scope():
            self.tiles.starts |= {
                it: at for it, at in zip(self.framed.axes, starts, strict=True) if it in self.tiles.starts
            }
            yield
        self.b.span = span

    def elements(self, starts: Place) -> Callable[..., ir.Expr]:
        """The operand's elements by their places in the tile, for the one `T.Parallel` that comes next."""

        def element_at(*place: Any) -> ir.Expr:
            counters = {
                axis: at for axis, at, n in zip(self.framed.axes, place, self.extents, strict=True) if n > 1
            }
            with self._at(starts):
                value = self.framed.nest.values[self.framed.fields[0]]
                return self.tiles.element(operands_of(value)[0], counters)

        return element_at

    def scalars(self, starts: Place) -> Callable[..., ir.Expr]:
        """The same, computed now and held in UB."""
        (value,) = operands_of(self.framed.nest.values[self.framed.fields[0]])
        return (lambda *_: value) if isinstance(value, ir.Const) else self._held(starts).at

    def _held(self, starts: Place) -> Tile:
        with self._at(starts):
            held = self.tiles.hold(self.framed.fields[0])
        return Tile(held.buffer, tuple(map(self.framed.axes.index, held.axes)))

    def load(self, starts: Place) -> Tile:
        """The operand's tile, with all its axes, in a buffer that the caller may change."""
        var = self.framed.fields[0]
        tile = tile_of(self.b, var.name, self.extents, var.dtype, self.order)
        if {self.framed.axes[it] for it in tile.dims} <= self.framed.nest.axes_of(var):
            return self._held(starts)
        source = self.elements(starts)
        assign(self.b, self.extents, lambda *at: (tile.at(*at), source(*at)), self.order)
        return tile

    def store(self, starts: Place, planes: Sequence[Tile]) -> None:
        with self._at(starts):
            for plane, var in self.framed.fields.items():
                axes = tuple(self.framed.axes[it] for it in planes[plane].dims)
                self.tiles.held[var] = Held(planes[plane].buffer, axes)
            self.tiles.write_all()


class Team(NamedTuple):
    """Some of a launch's vector cores."""

    writer: KernelWriter
    first: int
    size: int

    @contextmanager
    def share(self, total: Any) -> Iterator[tuple[Any, Any]]:
        """Yields this core's first task and how many it has, on the cores that have any."""
        b, total = self.writer.b, self.writer.b.let("tasks", total)
        each, extra, busy = total // self.size, total % self.size, ir.minimum(total, self.size)
        rank = b.let("rank", self.writer.core - self.first)
        with b.when(ir.both(rank >= 0, rank < busy)):
            rank = b.let("rank", ir.clamped(rank, 0, busy - 1))
            first = b.let("first", rank * each + ir.minimum(rank, extra))
            yield first, 1 if each == 0 else each + ir.select(rank < extra, 1, 0)

    @contextmanager
    def tiles(self, shape: Sizes, extents: Sizes) -> Iterator[list[Any]]:
        """Yields the start of each of this core's tiles."""
        b, counts = self.writer.b, list(map(ir.ceil_div, shape, extents))
        with self.share(ir.product(counts)) as (first, count), b.loop(count, "tile") as step:
            yield starts_of(b, b.let("tile", first + step), counts, extents)


def starts_of(b: ir.Builder, tile: Any, counts: Sequence[int], extents: Sizes) -> list[Any]:
    places = zip(unflattened(tile, counts), counts, extents, strict=True)
    return [
        0 if count == 1 else b.let("start", ir.clamped(at, 0, count - 1) * extent)
        for at, count, extent in places
    ]


def lengths_at(b: ir.Builder, starts: Place, shape: Sizes, extents: Sizes) -> list[Any]:
    """How much of a tile lies within the tensor."""
    return [
        extent if ir.is_multiple(size, extent) else b.let("count", ir.clamped(size - start, 1, extent))
        for start, size, extent in zip(starts, shape, extents, strict=True)
    ]
