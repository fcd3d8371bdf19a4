"""Online softmax: puts together what the chunks of a task, or the splits of a row, have given."""

import math
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F32
from ascendtile.ops import copies, fills

from .bands import Band, at, leading
from .exchange import Partial
from .weights import finite, scale


class Running:
    """The peak, the total and the sum of weighted values so far, for the rows of some bands."""

    def __init__(self, b: ir.Builder, bands: int, rows: int, width: int) -> None:
        self.b, self.width = b, width
        lanes = ir.round_up(rows, 8)
        self.peak = ir.Buffer("running_peak", (bands, lanes), F32, Memory.UB, b.span)
        self.total = ir.Buffer("running_total", (bands, lanes), F32, Memory.UB, b.span)
        self.sums = ir.Buffer("running_sums", (bands * rows, ir.round_up(width, 8)), F32, Memory.UB, b.span)

    def clear(self) -> None:
        for buffer, value in ((self.peak, -math.inf), (self.total, 0), (self.sums, 0)):
            self.b.add(fills.fill(buffer.whole(), ir.const(value, F32)))

    def add(self, band: Band, number: Any, partial: Partial) -> None:
        """`number` is the band's among those that are kept."""
        b, zero = self.b, ir.const(0, F32)
        peak, total, shift, old, new = (
            band.buffer(it, F32) for it in ("peak", "total", "shift", "old", "new")
        )
        sums = band.buffer("sums", F32, self.width)
        for row, it in enumerate((peak, total)):
            b.add(
                copies.copy(
                    partial.statistics.part(row, 1, band.first, band.count), it.whole(), pad_value=zero
                )
            )
        source = partial.sums.part(band.first, band.count, 0, self.width)
        b.add(copies.copy(source, leading(sums, self.width), pad_value=zero))
        i, j = ir.counter("i", band.count), ir.counter("j", self.width)
        so_far = at(self.peak, number, i), at(self.total, number, i)
        highest = ir.binary("max", so_far[0], at(peak, i))
        self._parallel(
            {i: band.count},
            (at(shift, i), finite(highest)),
            (at(old, i), ir.unary("exp", so_far[0] - at(shift, i))),
            (at(new, i), ir.unary("exp", at(peak, i) - at(shift, i))),
            (so_far[0], highest),
            (so_far[1], so_far[1] * at(old, i) + at(total, i) * at(new, i)),
        )
        kept = at(self.sums, number * band.count + i, j)
        self._parallel(
            {i: band.count, j: self.width},
            (at(sums, i, j), at(sums, i, j) * at(new, i)),
            (kept, kept * at(old, i)),
            (kept, kept + at(sums, i, j)),
        )

    def _parallel(self, extents: dict[ir.Var, int], *assignments: tuple[ir.Load, ir.Expr]) -> None:
        stores = (ir.Store(it.buffer, it.indices, value, span=self.b.span) for it, value in assignments)
        self.b.add(ir.Parallel(tuple(extents.values()), tuple(extents), tuple(stores)))

    def _parts(self, band: Band, number: Any) -> list[ir.Region]:
        statistics = [ir.Region(it, (number, 0), (1, band.count)) for it in (self.peak, self.total)]
        return [*statistics, ir.Region(self.sums, (number * band.count, 0), (band.count, self.width))]

    def pass_on(self, band: Band, number: Any, partial: Partial) -> None:
        rows = band.first, band.count
        targets = [
            *(partial.statistics.part(row, 1, *rows) for row in (0, 1)),
            partial.sums.part(*rows, 0, self.width),
        ]
        self.b.add(*map(copies.copy, self._parts(band, number), targets))

    def store(self, band: Band, number: Any) -> None:
        """Normalise a band, and store it in the result."""
        task, attention = band.task, band.task.attention
        peak, total, sums = (
            band.buffer("peak", F32),
            band.buffer("total", F32),
            band.buffer("sums", F32, self.width),
        )
        self.b.add(
            *map(
                copies.copy,
                self._parts(band, number),
                (peak.whole(), total.whole(), leading(sums, self.width)),
            )
        )
        result = band.buffer(attention.result.name, attention.result.dtype, self.width)
        scale(band, sums, result, self.width, peak, total)
        with task.runs(band.first, band.count) as run, task.within(run.positions, run.axis):
            rows = task.rows_of(
                attention.result, attention.offset, run.positions, {run.axis: run.length}, self.width
            )
            self.b.add(copies.copy(ir.Region(result, (run.row, 0), (run.length, self.width)), rows))
