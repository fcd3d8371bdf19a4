"""The part of a tile's code that depends on indices from data. `staging.py` chooses among its ways."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, DType
from ascendtile.hardware.dtypes import I32
from ascendtile.ops import copies, fills, parallel
from ascendtile.passes.pad_rows import NARROW_ROW

from .formulas import Tensor
from .nests import Index, Nest, Read, Write
from .offsets import clamped_index
from .picking import OUTSIDE, Picker
from .row_data import RowData
from .sizes import length_of
from .staging import Extents, Staging
from .tile_loops import Counters, Held, Known, TileLoops


class Gathering(TileLoops):
    def __init__(
        self,
        b: ir.Builder,
        nest: Nest,
        order: Sequence[ir.Var],
        extents: Extents,
        params: Mapping[Tensor, ir.Buffer],
    ) -> None:
        super().__init__(b, nest, order, extents, params)
        self._has_indices = any(
            isinstance(it, Index) and nest.axes_of(var) for var, it in nest.values.items()
        )
        self._row_data: dict[ir.Var, tuple[ir.Buffer, Any]] = {}
        self._tables: dict[Hashable, ir.Buffer] = {}

    def hold_row_data(self, axis: ir.Var, first: Any, rows: int) -> None:
        """Call it before the loop over tiles that lie within so many places on this axis."""
        data, made = RowData(self.nest), {}
        for var, stream in data.streams.items() if data.axis is axis and data.bytes(rows) else ():
            if stream not in made:
                copy = self._buffer(var.name, (rows * stream.stride,), var.dtype)
                start = self.b.let("start", stream.first + first * stream.stride)
                source = ir.Region(self.params[stream.tensor], (start,), copy.shape)
                self.b.add(copies.copy(source, copy.whole(), pad_value=0))
                made[stream] = copy, start
            self._row_data[var] = made[stream]

    def _gather(self, var: ir.Var, read: Read, staging: Staging) -> Held:
        if staging.is_piecemeal:
            return self._fetch(var, read, staging)
        if staging.part:
            return self._look_up_in_parts(var, read, staging)
        table = Held(self._table(var, read, staging), (), staging)
        return self._pick_rows(var, table, staging) if staging.picked else table

    def _table(self, var: ir.Var, read: Read, staging: Staging) -> ir.Buffer:
        if (key := staging.table(read.tensor)) not in self._tables:
            table = self._tables[key] = self._buffer(var.name, staging.shape(self.extents), var.dtype)
            source, self.b.span = self._region(read.tensor, staging), read.span
            self.b.add(copies.copy(source, table.whole(), pad_value=self._padding([var])))
        return self._tables[key]

    def _look_up_in_parts(self, var: ir.Var, read: Read, staging: Staging) -> Held:
        """Each part of a table serves the indices from its start on, and so leaves those within it right."""
        held, (index,) = self._held_for(var), staging.spanned
        counters = self._counters(held.axes)
        place, whole = self._indices(held, counters), self._region(read.tensor, staging)
        self.hold(index)
        self._store(counters, held.buffer, place, ir.const(0, var.dtype))
        with self.b.loop(ir.ceil_div(length_of(index), staging.part), "part") as part:
            table, first = self._buffer(var.name, (staging.part,), var.dtype), part * staging.part
            within, self.b.span = self.element(index, counters) - first, read.span
            self.b.add(copies.copy(whole.with_axis(-1, first, staging.part), table.whole(), pad_value=0))
            found = ir.Load(table, (clamped_index(within, staging.part),), var.dtype)
            self._store(
                counters,
                held.buffer,
                place,
                ir.select(within >= 0, found, ir.Load(held.buffer, place, var.dtype)),
            )
        return held

    def _fetch(self, var: ir.Var, read: Read, staging: Staging) -> Held:
        """A copy from GM for each place that is picked."""
        staging = replace(staging, picked=tuple(self._counters(staging.picked)))
        tensor, shape = self.params[read.tensor], staging.shape(self.extents)
        # A copy fills whole blocks of UB, so a short run takes along the elements that follow it.
        is_short = len(shape) == 1 and shape[0] <= NARROW_ROW and all(by > 0 for _, by in staging.steps)
        width = int(ir.round_up(shape[-1], var.dtype.count_in(BLOCK_BYTES))) if is_short else shape[-1]
        tile = self._buffer(
            var.name, (*map(self.extents.__getitem__, staging.picked), *shape[:-1], width), var.dtype
        )
        origin, run_bytes = staging.outside.to_expr(), shape[-1] * var.dtype.bytes
        with self._picks(staging.picked, [origin], run_bytes) as (place, (at,)):
            source, self.b.span = staging.region(tensor, self.starts, self.extents, at), read.span
            if is_short:
                first = ir.minimum(source.starts[0] + source.starts[1], tensor.size - 1)
                source = ir.Region(tensor, (self.b.let("first", first),), (width,))
            target = ir.Region(tile, (*place, *[0] * len(shape)), (*[1] * len(place), *shape[:-1], width))
            self.b.add(copies.copy(source, target, pad_value=self._padding([var])))
        if width != shape[-1]:
            staging = replace(staging, reach=width - shape[-1])
        return Held(tile, (), staging)

    def _store_picks(self, write: Write, staging: Staging) -> None:
        """A copy to GM for each place that is picked, and not left out."""
        b, tensor, picked = self.b, self.params[write.tensor], tuple(self._counters(staging.picked))
        counters, shape, shift = (
            self._counters(staging.axes),
            staging.shape(self.extents),
            self.nest.irregular(write.offset),
        )
        value, b.span = self.element(write.value, counters), write.tensor.span
        rows = map(self.extents.__getitem__, picked)
        tile = self._buffer(
            tensor.name, (*rows, *shape[:-1], pitch_for(shape[-1], tensor.dtype)), tensor.dtype
        )
        indices = *(counters[it] for it in picked), *staging.indices(counters, self.extents, 0)
        self._store(counters, tile, indices, value)
        # A pick is never negative, so 0 stands for a place that is left out.
        raised, run_bytes = ir.maximum(shift.to_expr() + 1, 0), shape[-1] * tensor.dtype.bytes
        with self._picks(picked, [raised], run_bytes, independent=True) as (place, (found,)):
            tests = (self.starts[axis] + at < length_of(axis) for axis, at in zip(picked, place, strict=True))
            with b.when(reduce(ir.both, tests, found > 0)):
                first = self._offset(staging.outside.plus(shift, -1), {}) + found - 1
                target = staging.region(
                    tensor, self.starts, self.extents, b.let("at", clamped_index(first, tensor.size))
                )
                source = ir.Region(tile, (*place, *[0] * len(shape)), (*[1] * len(place), *shape))
                b.span = write.tensor.span
                b.add(copies.copy(source, replace(target, buffer=target.buffer.written_once())))

    def _pick_rows(self, var: ir.Var, table: Held, staging: Staging) -> Held:
        held, picked = self._held_for(var), tuple(self._counters(staging.picked))
        counters = self._counters(set(held.axes) - set(picked))
        with self._picks(picked, staging.spanned, math.inf) as (place, indices):
            here = {**counters, **dict(zip(picked, place, strict=True))}
            row = staging.indices(
                {**here, **dict(zip(staging.spanned, indices, strict=True))}, self.extents, 0
            )
            self._store(
                counters, held.buffer, self._indices(held, here), ir.Load(table.buffer, row, var.dtype)
            )
        return held

    @contextmanager
    def _picks(
        self, axes: Sequence[ir.Var], values: Sequence[ir.Expr], run_bytes: float, independent: bool = False
    ) -> Iterator[tuple[list[Any], list[Any]]]:
        """Loops over the tile's places on these axes. Yields the counters, and these integers there."""
        picker, counters = self._picker(), self._counters(axes)
        extents, tiles = tuple(map(self.extents.__getitem__, axes)), []
        if not picker.takes(values, ir.product(extents), run_bytes):
            for value in values:
                tiles.append(self._buffer("places", extents or (1,), I32))
                at = tuple(counters.values()) or (0,)
                self._store(counters, tiles[-1], at, self.element(value, counters))
        with ExitStack() as loops:
            place = [loops.enter_context(self.b.loop(it, "pick", independent=independent)) for it in extents]
            found = [ir.Load(it, tuple(place) or (0,), I32) for it in tiles]
            found = found or picker.at(dict(zip(axes, place, strict=True)), values, self._single)
            yield place, [picker.within(it, value) for it, value in zip(found, values, strict=True)]

    def _check_range(self, held: Held, size: ir.Int) -> None:
        """Check a tile of indices up to the ends of the axes, a matrix at a time."""
        lengths = [self._length(axis) for axis in held.axes] or [1]
        with ExitStack() as loops:
            planes = [loops.enter_context(self.b.loop(it, "plane")) for it in lengths[:-2]]
            starts, extents = (*planes, *[0] * len(lengths[-2:])), (*[1] * len(planes), *lengths[-2:])
            self.b.add(parallel.check_range(ir.Region(held.buffer, starts, extents), size, OUTSIDE))

    def _with_rows_filled(self, choice: ir.Select, counters: Counters, known: Known) -> ir.Expr | None:
        """A choice of a constant for some of a few long rows, which the scalar unit finds."""
        is_then = isinstance(choice.then, ir.Const)
        constant, other = (choice.then, choice.otherwise) if is_then else (choice.otherwise, choice.then)
        if len(counters) != 2 or not isinstance(constant, ir.Const) or constant.dtype.bits not in (16, 32):
            return None
        rows, columns = (it for it in self.order if it in counters)
        count, length, picker = self.extents[rows], self.extents[columns], self._picker()
        is_by_rows = self.nest.axes_of(choice.condition) & set(counters) == {rows}
        if not (
            is_by_rows
            and self.nest.axes_of(other) >= set(counters)
            and picker.tests(choice.condition, count, length)
        ):
            return None
        own = self._counters(counters)
        value = self.element(other, own, {**known, choice.condition: not is_then})
        tile = self._buffer("chosen", (count, length), choice.dtype)
        self._store(own, tile, (own[rows], own[columns]), value)
        with self.b.loop(count, "row") as row:
            (test,) = picker.at({rows: row}, [choice.condition], self._single)
            with self.b.when(test if is_then else ir.negation(test), is_rare=True):
                self.b.add(fills.fill(ir.Region(tile, (row, 0), (1, length)), constant))
        return ir.Load(tile, (counters[rows], counters[columns]), tile.dtype)

    def _is_one_of_a_row(self, var: ir.Var, read: Read) -> bool:
        """Whether a tile of picked rows has one such element. A copy of it would hold up the next pick."""
        axes = self.nest.axes_of(var)
        is_single = bool(axes) and not self._counters(axes)
        return is_single and self._has_indices and var not in self.held and read.tensor in self.params

    def _picker(self) -> Picker:
        return Picker(self.b, self.nest, self.params, self.starts, self.held, self._row_data)

    def _single(self, var: ir.Var) -> ir.Expr:
        """A value that is the same for the whole tile."""
        return self.element(var, {})


def pitch_for(width: int, dtype: DType) -> int:
    """Each row that has a copy of its own starts on a block. A pass pads those that are not narrow."""
    return int(ir.round_up(width, dtype.count_in(BLOCK_BYTES))) if width <= NARROW_ROW else width
