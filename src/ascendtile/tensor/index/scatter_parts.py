"""Schedules of scatters. Each tile of the result belongs to one core, which finds the updates that it takes.

So repeated indices need no atomics, and the result is the same in every run.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Chip
from ascendtile.hardware.dtypes import F32, I32, U32
from ascendtile.ops import instructions, masks, parallel

from ..formulas import Tensor
from .cursors import Cursor, Place, Team, Tile, assign, bisect, buffer_of, clamped, element, lengths_at
from .parts import Part, Shapes, length_for, shared_length

_OUTSIDE = f"{Kind.OUT_OF_BOUNDS}: index {{}} is outside an axis of length {{}}"
_CHUNK = 2048
"""So many indices are searched at a time."""
_SEARCH_BYTES = 24
_LANES = 64
_ROW = 2048
_ROWS_IN_FLIGHT = 4
_LEAST_RUN = 16


def scatter_part(result: Tensor) -> type[Part]:
    index = result.formula.operands[1]  # type: ignore[union-attr]
    return _ByElements if result.shape[2] == 1 else _ByRows if index.shape[2] == 1 else _ByComparison


class _Scattering(Part):
    @property
    def count(self) -> int:
        return int(self.formula.operands[2].shape[1])

    @property
    def must_be_stored(self) -> Sequence[Tensor]:
        return self.formula.operands[1:2] if self.formula.is_sorted else ()

    def result_bytes(self) -> int:
        return self.held_as.bytes + self.operands[0].element_bytes() + self.epilogue_bytes()

    def update_bytes(self) -> int:
        return sum(it.element_bytes() for it in self.operands[1:])

    def combined(self, old: ir.Expr, update: ir.Expr) -> ir.Expr:
        return update if self.formula.op == "=" else ir.binary(self.formula.op, old, update)

    def write(self, team: Team, shapes: Shapes) -> None:
        b, (base, index, updates) = team.writer.b, self.cursors(team.writer, shapes)
        with team.tiles(self.result.shape, shapes.result) as starts:
            tile = base.load(starts)
            first, last = self._chunks_for(team, starts, shapes)
            with b.loop(last - first, "chunk") as chunk:
                step = shapes.operands[1][1]
                along = b.let("first", ir.minimum(first + chunk, (self.count - 1) // step) * step)
                place = starts[0], along, starts[2]
                lengths = lengths_at(b, place, self.formula.operands[1].shape, index.extents)
                indices = index.load(place)
                with b.when(self.formula.is_sorted or ir.equal(starts[1], 0)):
                    b.add(parallel.check_range(indices.corner(lengths), self.result.shape[1], _OUTSIDE))
                self.update(_Chunk(b, tile, starts, shapes, indices, place, lengths, updates))
            self.store(team.writer, shapes, starts, tile)

    def _chunks_for(self, team: Team, starts: Place, shapes: Shapes) -> tuple[Any, Any]:
        """The range of chunks in which a tile's indices may be. The outermost tiles check the ends."""
        b, index, step = team.writer.b, self.formula.operands[1], shapes.operands[1][1]
        chunks, end = ir.ceil_div(self.count, step), starts[1] + shapes.result[1]
        if not self.formula.is_sorted:
            return 0, chunks
        row = (starts[0] if index.shape[0] > 1 else 0) * self.count

        def begun_below(limit: Any) -> Any:
            return bisect(
                b, 0, chunks, lambda it: element(team.writer.params[index], row + it * step) < limit
            )

        first = b.let("first", ir.select(starts[1] > 0, ir.maximum(begun_below(starts[1]) - 1, 0), 0))
        return first, b.let("last", ir.select(end < self.result.shape[1], begun_below(end), chunks))

    def update(self, chunk: "_Chunk") -> None:
        raise NotImplementedError


class _Chunk:
    """Some of the indices, and the tile of the result that they may fall in."""

    def __init__(
        self,
        b: ir.Builder,
        tile: Tile,
        starts: Place,
        shapes: Shapes,
        indices: Tile,
        place: Place,
        lengths: Place,
        updates: Cursor,
    ) -> None:
        self.b, self.tile, self.starts, self.extents = b, tile, starts, shapes.result
        self.indices, self.place, self.lengths, self.updates = indices, place, lengths, updates
        self.size = shapes.operands[1][1]

    @contextmanager
    def found(self) -> Iterator[tuple[ir.Buffer, Any]]:
        """If a row of indices has any in the tile, yields `place * _CHUNK + j` for each, and their number."""
        b, size, places = self.b, self.size, self.extents[1]
        local, packed, found = (buffer_of(b, it, [size], I32) for it in ("local", "packed", "found"))
        inside, total = buffer_of(b, "inside", [size], F32), buffer_of(b, "total", [1], F32)
        bits = buffer_of(b, "bits", [ir.round_up(size, 256) // 32], U32)

        def is_inside(j: Any) -> Any:
            distance = ir.unary("abs", ir.binary("-", ir.cast(element(local, j), F32), (places - 1) / 2))
            return ir.select(ir.binary("<", distance, places / 2), 1.0, 0.0)

        assign(b, [size], lambda j: (element(local, j), self.indices.at(0, j, 0) - self.starts[1]))
        assign(b, [size], lambda j: (element(inside, j), is_inside(j)))
        assign(b, [1], lambda _: (element(total, 0), 0.0))
        assign(b, [self.lengths[1]], lambda j: (element(total, 0), element(total, 0) + element(inside, j)))
        count = b.let("count", clamped(ir.cast(element(total, 0), I32), 0, size))
        with b.when(count > 0):
            assign(b, [size], lambda j: (element(packed, j), element(local, j) * _CHUNK + j))
            b.add(masks.compare(bits.whole(), inside.whole(), 0.5, "GT"))
            b.add(pack(found, packed, bits, self.lengths[1]))
            yield found, count

    def unpacked(self, word: Any) -> tuple[Any, Any]:
        word = self.b.let("word", word)
        place = self.b.let("place", clamped(word // _CHUNK, 0, self.extents[1] - 1))
        return place, self.b.let("j", ir.minimum(word % _CHUNK, self.size - 1))


def pack(dst: ir.Buffer, src: ir.Buffer, bits: ir.Buffer, count: Any) -> ir.Call:
    """Packs those of the first `count` elements whose bits are set."""
    return instructions.gathermask_experiment(
        dst.whole(), src.whole(), bits.whole(), True, count, (1, 1, 8, 8), 0
    )


class _ByRows(_Scattering):
    """An index picks a row, which is loaded only by the core that takes it."""

    def work(self, chip: Chip) -> float:
        rows = int(self.result.shape[0] * self.count)
        return rows * chip.costs.hbm_latency_ns * chip.megahertz / 1000 / _ROWS_IN_FLIGHT

    def shapes(self, cores: int, room: float) -> Shapes:
        (outer, places, inner), size = self.result.shape, min(self.count, _CHUNK)
        row_bytes = 2 * self.operands[2].element_bytes()
        strips = -(-cores // (outer * places))
        width = length_for(inner, min(_ROW, room / 4 / row_bytes, max(inner / strips, 256)), is_last=True)
        spare = room - size * _SEARCH_BYTES - width * row_bytes
        most = spare / (ir.round_up(width, 16) * self.result_bytes())
        tile = 1, shared_length(places, most, outer * -(-inner // width), cores), width
        return Shapes((tile, (1, size, 1), (1, 1, width)), tile)

    def update(self, chunk: _Chunk) -> None:
        b, tile, (outer, along, inner) = chunk.b, chunk.tile, chunk.place
        with chunk.found() as (found, count):
            with b.loop(count, "update") as step:
                place, j = chunk.unpacked(element(found, step))
                row = chunk.updates.elements(
                    (outer, b.let("row", ir.minimum(along + j, self.count - 1)), inner)
                )

                def statement(i: Any) -> tuple[ir.Load, ir.Expr]:
                    return tile.at(0, place, i), self.combined(tile.at(0, place, i), row(0, 0, i))

                assign(b, chunk.extents[2:], statement)
            if isinstance(loop := b.current[-1], ir.For) and loop.var is step:
                b.current[-1] = replace(loop, stages=_ROWS_IN_FLIGHT)


class _ByElements(_Scattering):
    """The scalar unit makes each update, in UB."""

    def work(self, chip: Chip) -> float:
        each = 2 * chip.costs.scalar_load_cycles + chip.costs.scalar_store_cycles
        return float(self.result.shape[0] * self.count * each)

    @property
    def must_be_stored(self) -> Sequence[Tensor]:
        index = self.operands[1].nest
        is_costly = self.count > 4 * _CHUNK and self.result.shape[0] == 1 and len(index.values) > 2
        return self.formula.operands[1:2] if self.formula.is_sorted or is_costly else ()

    def shapes(self, cores: int, room: float) -> Shapes:
        (outer, places, _), size = self.result.shape, min(self.count, _CHUNK)
        spare = room - size * (_SEARCH_BYTES + self.update_bytes())
        most = min(spare / self.result_bytes(), max(places / max(cores // outer, 1), _LEAST_RUN))
        rows = 1
        if most >= places:
            row_bytes = (
                ir.round_up(places, 16) * self.result_bytes() + ir.round_up(size, 16) * self.update_bytes()
            )
            rows = shared_length(outer, room / row_bytes, 1, cores)
        tile = rows, length_for(places, max(most, _LEAST_RUN), is_last=True), 1
        return Shapes((tile, (rows, size, 1), (rows, size, 1)), tile)

    def update(self, chunk: _Chunk) -> None:
        b, places = chunk.b, self.result.shape[1]
        if chunk.extents[1] == places:
            values = chunk.updates.elements(chunk.place)
            with b.loop(chunk.lengths[0], "row") as row, b.loop(chunk.lengths[1], "j") as j:
                place = b.let("place", clamped(b.let("index", chunk.indices.at(row, j, 0)), 0, places - 1))
                self._put(b, chunk.tile.at(row, place, 0), values(row, j, 0))
            return
        with chunk.found() as (found, count):
            values = chunk.updates.elements(chunk.place)
            is_run = self._is_run(chunk, found, count)
            with b.when(is_run):
                self._put_run(chunk, values, element(found, 0), count)
            with b.unless(is_run), b.loop(count, "update") as step:
                place, j = chunk.unpacked(element(found, step))
                self._put(b, chunk.tile.at(0, place, 0), values(0, j, 0))

    def _put(self, b: ir.Builder, target: ir.Load, update: ir.Expr) -> None:
        b.store(target.buffer, target.indices, self.combined(target, update))

    def _is_run(self, chunk: _Chunk, found: ir.Buffer, count: Any) -> Any:
        """Whether consecutive updates go to consecutive places, as those of a block that is moved do."""
        b, step = chunk.b, _CHUNK + 1
        if min(chunk.size, chunk.extents[1]) < _LEAST_RUN or self.held_as.bits not in (16, 32):
            return False
        first, worst = b.let("word", element(found, 0)), buffer_of(b, "worst", [1], F32)
        b.store(worst, (0,), 1.0)
        with b.when(
            ir.both(
                count >= _LEAST_RUN,
                ir.equal(element(found, ir.maximum(count - 1, 0)), first + (count - 1) * step),
            )
        ):

            def statement(j: Any) -> tuple[ir.Load, ir.Expr]:
                error = ir.unary("abs", ir.cast(element(found, j) - j * step - first, F32))
                return element(worst, 0), ir.binary("max", element(worst, 0), error)

            b.store(worst, (0,), 0.0)
            assign(b, [count], statement)
        return b.let("is_run", ir.equal(element(worst, 0), 0))

    def _put_run(self, chunk: _Chunk, values: Callable[..., ir.Expr], word: Any, count: Any) -> None:
        place, j = chunk.unpacked(word)
        length = chunk.b.let("length", ir.minimum(count, min(chunk.size, chunk.extents[1])))

        def statement(k: Any) -> tuple[ir.Load, ir.Expr]:
            target = chunk.tile.at(0, place + k, 0)
            return target, self.combined(target, values(0, j + k, 0))

        assign(chunk.b, [length], statement)


class _ByComparison(_Scattering):
    """There are few places, so the vector unit compares a row of indices with each."""

    def work(self, chip: Chip) -> float:
        return float(4 * self.result.size * self.count / _LANES)

    def shapes(self, cores: int, room: float) -> Shapes:
        outer, places, inner = self.result.shape
        column_bytes = places * (self.result_bytes() + 12)
        most = min(room / 2 / column_bytes, max(inner / -(-cores // outer), _LANES))
        width = length_for(inner, max(most, _LANES), is_last=True)
        pitch = ir.round_up(width, 16)
        tile = 1, length_for(places, room * 0.7 / (pitch * column_bytes / places)), width
        chunk = 1, length_for(self.count, room * 0.3 / (pitch * self.update_bytes())), width
        return Shapes((tile, chunk, chunk), tile)

    def update(self, chunk: _Chunk) -> None:
        b, tile, values = chunk.b, chunk.tile, chunk.updates.elements(chunk.place)
        with b.loop(chunk.lengths[1], "j") as j:

            def statement(place: Any, i: Any) -> tuple[ir.Load, ir.Expr]:
                old, is_hit = (
                    tile.at(0, place, i),
                    ir.equal(chunk.indices.at(0, j, i) - chunk.starts[1], place),
                )
                return old, ir.select(is_hit, self.combined(old, values(0, j, i)), old)

            assign(b, chunk.extents[1:], statement)
