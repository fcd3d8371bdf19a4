"""Tensors in any memory, and the nodes that name parts of them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from ascendtile.diagnostics import Span
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, DType, Memory
from ascendtile.hardware.dtypes import I64

from .exprs import Expr, Int, cast
from .fields import ATTRIBUTE, INDEX, Node
from .indices import product, round_up

_serials = itertools.count()


class Mode(Enum):
    """What an access does to the bytes that it names."""

    READ = "read"
    WRITE = "write"
    """Replaces all of the bytes."""
    UPDATE = "update"
    """Writes, but the old contents may still matter: the access reads them, or leaves some in place."""
    ATOMIC = "atomic"


class Storage(Enum):
    """How a matrix lies in L1."""

    FRACTALS = "whole fractals"
    PLANES = "columns of fractals with no padding between them, as the planes of an image lie"
    ROWS = "one row after another, as biases lie"


BIAS_COLS = 32
"""The bias table is loaded in units that hold at most so many elements."""


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """Dense and row-major, except in the cube's memories, whose last two axes are stored as fractals."""

    name: str
    shape: tuple[Any, ...]
    """Constants on the chip; in GM, also expressions of the symbols."""
    dtype: DType
    memory: Memory
    span: Span | None = None
    inferred: bool = False
    """The compiler chooses the memory. `memory` is the default, for when the uses do not decide."""
    scratch: bool = False
    """The compiler added the buffer for one source statement, and it is dead outside that statement."""
    spare: int = 0
    """Bytes past the last element, which a load of whole fractals may read."""
    padding: int = 0
    """Elements at the end of each row of `shape` that mean nothing, and that any op may overwrite."""
    address: int | None = None
    """The byte address that the buffer is pinned to."""
    base: Buffer | None = None
    """The buffer whose bytes this one views."""
    storage: Storage = Storage.FRACTALS
    pitches: tuple[int, ...] | None = None
    """The strides of a view of GM that is not dense. Only copies use one, and its last stride is 1."""
    is_shared: bool = False
    """It is on the chip, and another kind of core writes it. Its space is its own throughout the kernel."""
    is_written_once: bool = field(default=False, kw_only=True)
    """Stores through this view overlap no other, so they need no barriers."""
    serial: int = field(default_factory=lambda: next(_serials), compare=False)
    """Orders buffers as they were allocated."""

    @property
    def root(self) -> Buffer:
        return self.base or self

    @property
    def is_alias(self) -> bool:
        """Whether this is a parameter, or a view of one, that overlaps its root at an unknown offset."""
        return self.memory is Memory.GM and self.serial != self.root.serial

    @property
    def is_private(self) -> bool:
        """Whether only the core that has it can reach it."""
        return self.memory is not Memory.GM and not self.is_shared

    @property
    def is_fractal(self) -> bool:
        return self.memory not in (Memory.GM, Memory.UB)

    @property
    def holds_biases(self) -> bool:
        return self.memory is Memory.BT or self.storage is Storage.ROWS

    @property
    def size(self) -> Any:
        return product(self.shape)

    @property
    def fractal_cols(self) -> int:
        return FRACTAL_ROWS if self.memory is Memory.L0C else int(self.dtype.count_in(BLOCK_BYTES))

    @property
    def square_side(self) -> int:
        """The side of the smallest square that is made of whole fractals, even when it is transposed."""
        return max(FRACTAL_ROWS, self.fractal_cols)

    @property
    def stored_shape(self) -> tuple[Any, ...]:
        """The shape with a matrix padded to whole squares, so that it can also be loaded transposed."""
        if not self.is_fractal:
            return self.shape
        *stages, rows, cols = (1, *self.shape) if len(self.shape) == 1 else self.shape
        if self.holds_biases:
            return (*stages, rows, round_up(cols, BIAS_COLS))
        if self.storage is Storage.PLANES:
            return (*stages, rows, round_up(cols, self.fractal_cols))
        return (*stages, round_up(rows, self.square_side), round_up(cols, self.square_side))

    @property
    def bytes(self) -> int:
        """The space that an on-chip buffer takes."""
        return int(round_up(self.dtype.bytes_of(product(self.stored_shape)) + self.spare, BLOCK_BYTES))

    @property
    def strides(self) -> tuple[Any, ...]:
        if self.pitches:
            return self.pitches
        shape = self._wide(self.shape)
        return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))

    def offset(self, indices: tuple[Int, ...]) -> Any:
        """The position of an element of a row-major buffer."""
        return sum(index * stride for index, stride in zip(self._wide(indices), self.strides, strict=True))

    def _wide(self, values: tuple[Int, ...]) -> tuple[Int, ...]:
        """The values in 64 bits, if an offset into this buffer might not fit in 32."""
        if (
            all(isinstance(extent, int) for extent in self.shape)
            and (self.root if self.pitches else self).size < 2**31
        ):
            return values
        return tuple(cast(value, I64) if isinstance(value, Expr) else value for value in values)

    def viewed_as(self, dtype: DType) -> Buffer:
        """The same bytes, as a flat run of another type."""
        if dtype is self.dtype:
            return self
        size = dtype.count_in(self.bytes)
        return replace(self, shape=(size,), dtype=dtype, base=self.root, address=None, spare=0, padding=0)

    def as_alias(self) -> Buffer:
        """This view of GM, as one whose indices passes do not compare with those of another."""
        return replace(self, base=self.root, serial=next(_serials))

    def written_once(self) -> Buffer:
        """An alias for stores to elements that no other store of the kernel touches."""
        return replace(self.as_alias(), is_written_once=True)

    def twin(self) -> Buffer:
        """Another buffer like this one."""
        return replace(self, serial=next(_serials))

    def whole(self) -> Region:
        return Region(self, (0,) * len(self.shape), self.shape)


@dataclass(frozen=True, slots=True)
class Load(Expr):
    """An element. In instruction IR there is one index, the offset."""

    buffer: Buffer
    indices: tuple[Int, ...] = field(metadata=INDEX)
    dtype: DType = field(metadata=ATTRIBUTE)


@dataclass(frozen=True, slots=True)
class Region(Node):
    """A start and an extent for each axis of a buffer."""

    buffer: Buffer
    starts: tuple[Int, ...] = field(metadata=INDEX)
    extents: tuple[Int, ...] = field(metadata=INDEX)

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def memory(self) -> Memory:
        return self.buffer.memory

    @property
    def name(self) -> str:
        return self.buffer.name

    @property
    def size(self) -> Any:
        return product(self.extents)

    @property
    def long_axes(self) -> list[int]:
        """The axes whose extent is not 1."""
        return [axis for axis, extent in enumerate(self.extents) if extent != 1]

    @property
    def is_whole(self) -> bool:
        return self.extents == self.buffer.shape and all(start == 0 for start in self.starts)

    def with_axis(self, axis: int, start: Int, extent: Int) -> Region:
        starts, extents = list(self.starts), list(self.extents)
        starts[axis], extents[axis] = start, extent
        return Region(self.buffer, tuple(starts), tuple(extents))


@dataclass(frozen=True, slots=True)
class Broadcast(Node):
    """A vector that is broadcast to a matrix: one value for each row, or the same row throughout."""

    region: Region
    per_row: bool

    @property
    def dtype(self) -> DType:
        return self.region.dtype


@dataclass(frozen=True, slots=True)
class Ref(Node):
    """An instruction's tensor operand. It touches nothing outside `size` elements from `offset`."""

    buffer: Buffer
    offset: Int = field(metadata=INDEX)
    size: Int = field(metadata=INDEX)
    mode: Mode = field(metadata=ATTRIBUTE)
    within: Region | None = None
    """A tighter bound, for a strided access to GM."""
    inside: tuple[Int, ...] = field(default=(), metadata=INDEX)
    """On the chip, the offset and size of a part that holds the access, if its own do not show that."""
