"""Tensors, and their slices and views. Most instructions take from one only the place where it begins."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.source import caller
from ascendtile.hardware import DType, Memory
from ascendtile.hardware.dtypes import I64, find_dtype

from .places import Place, recounted
from .program import Program
from .values import Expr, Operand, index_of, node_of

SCOPES = {
    Memory.GM: "global",
    Memory.UB: "local.UB",
    Memory.L1: "local.L1",
    Memory.L0A: "local.L0A",
    Memory.L0B: "local.L0B",
    Memory.L0C: "local.L0C",
}


class Axis(NamedTuple):
    extent: Any
    stride: Any
    room: Any
    """How many steps the tensor that was sliced has along this axis, from the slice's start on."""


def dense_axes(shape: Any) -> tuple[Axis, ...]:
    return tuple(Axis(size, ir.product(shape[at + 1 :]), size) for at, size in enumerate(shape))


def shape_of(shape: Any) -> tuple[Any, ...]:
    if not isinstance(shape, list | tuple) or not shape:
        raise Error(Kind.SHAPE, f"a shape is a list of one or more sizes, not {shape!r}")
    sizes = tuple(ir.simplify(index_of(size)) for size in shape)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise Error(Kind.SHAPE, f"the shape {ir.show(sizes)} has a negative size")
    return sizes


def _shown(size: Any) -> Any:
    known = ir.simplify(size)
    return Expr(known) if isinstance(known, ir.Expr) else known


@dataclass(frozen=True, eq=False, repr=False)
class Tensor(Operand):
    program: Program
    place: Place
    axes: tuple[Axis, ...]
    element: DType
    """The dtype that the user gave. L0C holds float16 sums as float32."""

    @property
    def name(self) -> str:
        return self.place.buffer.name

    @property
    def dtype(self) -> str:
        return self.element.name

    @property
    def scope(self) -> str:
        return SCOPES[self.place.memory]

    @property
    def extents(self) -> tuple[Any, ...]:
        return tuple(axis.extent for axis in self.axes)

    @property
    def shape(self) -> list[Any]:
        return list(map(_shown, self.extents))

    @property
    def size(self) -> Any:
        return _shown(ir.product(self.extents))

    @property
    def buffer_size(self) -> Any:
        return _shown(self.place.buffer.root.size * self.place.buffer.root.dtype.bytes)

    @property
    def offset(self) -> Any:
        return _shown(self.place.offset)

    def __repr__(self) -> str:
        return f"Tensor({self.name}, {self.dtype}, {self.shape}, {self.scope})"

    def __iter__(self) -> Any:
        raise Error(Kind.TYPE, f"Python cannot iterate over {self.name}", caller(), remedy="use for_range")

    def __getitem__(self, index: Any) -> "Tensor":
        """An index keeps its axis, with one element. A single index counts through all the axes."""
        with self.program.calling(self.name):
            items = list(index) if isinstance(index, tuple | list) else [index]
            axes = self._flat_axes() if len(items) == 1 else self.axes
            if len(items) > len(axes):
                raise Error(
                    Kind.SHAPE, f"{self.name} has {len(axes)} axes, but is given {len(items)} indices"
                )
            items += [slice(None)] * (len(axes) - len(items))
            offset, sliced = self.place.offset, []
            for item, axis in zip(items, axes, strict=True):
                start, extent, step = _bounds(item, axis.extent)
                offset = offset + self._wide(start) * axis.stride
                sliced.append(Axis(extent, axis.stride * step, ir.ceil_div(axis.room - start, step)))
            return replace(self, place=Place(self.place.buffer, offset), axes=tuple(sliced))

    def __setitem__(self, index: Any, value: Any) -> None:
        self[index].set_as(value)

    def _wide(self, index: Any) -> Any:
        size = self.place.buffer.root.size
        fits = isinstance(size, int) and size < 2**28  # Even as a count of bytes.
        return index if fits or isinstance(index, int) else ir.cast(index, I64)

    def _flat_axes(self) -> tuple[Axis, ...]:
        if len(self.axes) == 1:
            return self.axes
        size, step = ir.product(self.extents), self.axes[-1].stride
        if self._has_gaps(step):
            cause = f"one index cannot count through this slice of {self.name}, which has gaps"
            raise Error(Kind.SHAPE, cause, remedy="give an index for each axis")
        return (Axis(size, step, size),)

    def _has_gaps(self, step: Any = 1) -> bool:
        """Whether its elements are provably not `step` apart."""
        pairs = zip(self.axes, dense_axes(self.extents), strict=True)
        return any(
            it.extent != 1 and ir.proves(ir.differs(it.stride, dense.stride * step)) for it, dense in pairs
        )

    def shifted(self, elements: Any) -> "Tensor":
        return replace(self, place=self.place.after(index_of(elements)))

    def reshape(self, new_shape: Any) -> "Tensor":
        with self.program.calling("reshape"):
            shape = shape_of(new_shape)
            before, after = ir.product(self.extents), ir.product(shape)
            if isinstance(before, int) and isinstance(after, int) and before != after:
                cause = f"{self.name} has {before} elements, and the shape {ir.show(shape)} has {after}"
                raise self.program.error(Kind.SHAPE, cause)
            if self._has_gaps():
                raise self.program.error(Kind.SHAPE, f"this slice of {self.name} has gaps")
            return replace(self, axes=dense_axes(shape))

    def flatten(self) -> "Tensor":
        return self.reshape([self.size])

    def reinterpret_cast_to(self, dtype: str) -> "Tensor":
        """A narrower dtype adds a last axis, and a wider one shortens the last axis."""
        with self.program.calling("reinterpret_cast_to"):
            old, new = self.element, find_dtype(dtype)
            axes = [axis._replace(stride=recounted(axis.stride, old, new)) for axis in self.axes]
            if new.bytes < old.bytes:
                axes += dense_axes([old.bytes // new.bytes])
            elif new.bytes > old.bytes:
                last = self.axes[-1]
                if isinstance(last.extent, int) and last.extent * old.bytes % new.bytes:
                    cause = f"a last axis of {last.extent} {old} is no whole number of {new}"
                    raise self.program.error(Kind.SHAPE, cause)
                axes[-1] = Axis(recounted(last.extent, old, new), 1, recounted(last.room, old, new))
            place = self.place if new is old else self.place.viewed_as(new)
            return Tensor(self.program, place, tuple(axes), new)

    def _element(self) -> Place:
        if self.place.memory not in (Memory.UB, Memory.GM):
            cause = f"{self.name} is in {self.place.memory}, whose single elements nothing can reach"
            raise Error(Kind.TYPE, cause, remedy="move it to UB")
        return self.place

    @property
    def node(self) -> ir.Expr:
        return self._element().load()

    def read_as(self, dtype: DType) -> ir.Expr:
        """A scalar of another dtype takes the bits at this address, as on the chip."""
        return self._element().viewed_as(dtype).load()

    def set_as(self, value: Any, dst_offset: Any = 0, src_offset: Any = None) -> None:
        """Sets the first element."""
        p = self.program
        with p.calling("set_as"):
            place = self._element().after(index_of(dst_offset))
            p.check_alive(place.buffer.root)
            source = value if src_offset is None else value.shifted(src_offset)
            p.put(Place(place.buffer, p.read(place.offset)), p.read(node_of(source)))


def _bounds(item: Any, size: Any) -> tuple[Any, Any, Any]:
    """The start, the extent and the step of an index or a slice."""

    def position(given: Any) -> Any:
        index = index_of(given)
        return size + index if isinstance(index, int) and index < 0 else index

    if not isinstance(item, slice):
        return position(item), 1, 1
    start = 0 if item.start is None else position(item.start)
    stop = size if item.stop is None else position(item.stop)
    step = 1 if item.step is None else index_of(item.step)
    if isinstance(step, int) and step < 1:
        raise Error(Kind.ARGUMENT, f"a slice's step must be positive, not {step}")
    return start, ir.simplify(ir.ceil_div(stop - start, step)), step
