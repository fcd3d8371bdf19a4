"""Buffers, their slices and mutable scalars, as a kernel body holds them."""

from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory

from .context import builder, maybe_builder
from .values import DataType, Handle, Scalar, index, scalar, wrap


class Tile(Handle):
    """A buffer or a rectangle of one. An index gives an element, and a slice another tile."""

    def __init__(self, region: ir.Region, indexed: tuple[int, ...] = ()) -> None:
        self._region = region
        self.indexed = indexed
        """The axes that were given an index rather than a slice."""

    def to_ir(self) -> ir.Region:
        kernel, region = maybe_builder(), self._region
        alias = kernel.aliases.get(region.buffer) if kernel else None
        return ir.Region(alias, region.starts, region.extents) if alias else region

    @property
    def name(self) -> str:
        return self._region.name

    @property
    def shape(self) -> list[Any]:
        return [wrap(extent) for extent in self._region.extents]

    @property
    def dtype(self) -> DataType:
        return DataType(self.to_ir().dtype)

    def __getitem__(self, key: Any) -> Any:
        region, indexed = _select(self.to_ir(), key)
        if len(indexed) < len(region.starts):
            return Tile(region, indexed)
        return Scalar(ir.Load(region.buffer, region.starts, region.dtype))

    def __setitem__(self, key: Any, value: Any) -> None:
        region, _ = _select(self.to_ir(), key)
        if region.size != 1:
            cause = f"cannot assign to the slice {ir.show(region)}"
            raise Error(Kind.SYNTAX, cause, remedy="use T.copy, T.tile.fill or T.Parallel")
        builder().store(region.buffer, region.starts, scalar(value))

    def __iter__(self) -> Any:
        raise Error(Kind.TYPE, f"cannot iterate over {self.name}", remedy="loop over its indices")

    def __repr__(self) -> str:
        return ir.show(self._region)


def _select(region: ir.Region, key: Any) -> tuple[ir.Region, tuple[int, ...]]:
    keys, rank = list(key) if isinstance(key, tuple | list) else [key], len(region.extents)
    gap = next((at for at, item in enumerate(keys) if item is Ellipsis), None)
    if gap is not None:
        keys[gap : gap + 1] = [slice(None)] * (rank - len(keys) + 1)
    if len(keys) > rank:
        raise Error(Kind.SHAPE, f"{region.name} has {rank} axes, but is given {len(keys)} indices")
    keys += [slice(None)] * (rank - len(keys))
    for axis, item in enumerate(keys):
        start, extent = _axis_range(item, region.extents[axis])
        region = region.with_axis(axis, ir.simplify(region.starts[axis] + start), extent)
    return region, tuple(axis for axis, item in enumerate(keys) if not isinstance(item, slice))


def _axis_range(item: Any, length: ir.Int) -> tuple[ir.Int, ir.Int]:
    if not isinstance(item, slice):
        return _from_start(item, length), 1
    if item.step is not None and index(item.step) != 1:
        raise Error(Kind.UNSUPPORTED, "a slice cannot have a step")
    start = 0 if item.start is None else _from_start(item.start, length)
    stop = length if item.stop is None else _from_start(item.stop, length)
    extent = ir.simplify(stop - start)
    if isinstance(extent, int) and extent < 0:
        raise Error(Kind.SHAPE, f"the slice {ir.show(start)}:{ir.show(stop)} runs backwards")
    return start, extent


def _from_start(item: Any, length: ir.Int) -> Any:
    """A negative number counts from the end, as in Python. A negative run-time index is out of range."""
    position = index(item)
    is_number = isinstance(position, int) and not isinstance(item, Scalar)
    return length + position if is_number and position < 0 else position


def region_of(value: Any, what: str) -> ir.Region:
    if not isinstance(value, Tile):
        raise Error(Kind.ARGUMENT, f"{what} takes a buffer, not {type(value).__name__}")
    return value.to_ir()


def local_buffer(value: Any, what: str) -> ir.Buffer:
    region = region_of(value, what)
    if region.memory is Memory.GM or not region.is_whole:
        raise Error(Kind.ARGUMENT, f"{what} takes a whole on-chip buffer, not {ir.show(region)}")
    return region.buffer


class Variable(Scalar):
    """A scalar that can be assigned to, by its name or as element 0."""

    expr: ir.Var

    def assign(self, value: Any) -> None:
        builder().add(ir.Assign(self.expr, ir.cast(scalar(value), self.expr.dtype)))

    def __getitem__(self, key: Any) -> Scalar:
        self._check(key)
        return Scalar(self.expr)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._check(key)
        self.assign(value)

    def _check(self, key: Any) -> None:
        if key != () and index(key) != 0:
            raise Error(Kind.SHAPE, f"{self.expr.name} is one number, so its only index is 0")
