"""The schedule of compaction. The running sum of the flags tells each chunk where its elements go."""

from collections.abc import Sequence
from typing import ClassVar

from ascendtile import ir
from ascendtile.hardware import Chip
from ascendtile.hardware.dtypes import I32
from ascendtile.hardware.units import LANES
from ascendtile.ops import copies, fills, masks

from ..formulas import Tensor
from .cursors import Team, buffer_of, element, lengths_at
from .packing import mask_for, pack
from .parts import Part, Shapes, length_for


class Compacting(Part):
    hosts: ClassVar[bool] = False

    @property
    def must_be_stored(self) -> Sequence[Tensor]:
        return self.formula.operands[2:]  # type: ignore[no-any-return]

    def work(self, chip: Chip) -> float:
        return float(self.sizes[1] * chip.costs.gather_mask_cycles / LANES)

    def shapes(self, cores: int, room: float) -> Shapes:
        each = 12 + sum(it.element_bytes() for it in self.operands[:2])
        most = min(room / each, max(self.sizes[1] / cores, 1024))
        tile = 1, length_for(self.sizes[1], most, is_last=True), 1
        return Shapes((tile, tile, (1, 1, 1)), tile)

    def write(self, team: Team, shapes: Shapes) -> None:
        writer, b, size, chunk = team.writer, team.writer.b, self.result.size, shapes.result[1]
        values, flags, _ = self.cursors(writer, shapes)
        ranks, result = writer.params[self.formula.operands[2]], writer.params[self.result]
        found, filler = (buffer_of(b, it, [chunk], I32) for it in ("found", "filler"))
        bits = mask_for(b, chunk)
        b.add(fills.fill(filler.whole(), self.formula.fill))
        with team.tiles(self.result.shape, shapes.result) as starts:
            first, length = starts[1], lengths_at(b, starts, self.result.shape, shapes.result)[1]
            before = b.let("before", ir.select(first > 0, element(ranks, ir.maximum(first - 1, 0)), 0))
            kept = b.let("kept", ir.clamped(element(ranks, first + length - 1) - before, 0, length))
            with b.when(kept > 0):
                b.add(masks.compare(bits.whole(), flags.load(starts).buffer.whole(), 1, "EQ"))
                b.add(pack(found.whole(), values.load(starts).buffer, bits, length))
                b.add(copies.copy(ir.Region(found, (0,), (kept,)), ir.Region(result, (before,), (kept,))))
            # What the chunks drop is filled from the end, so every element is written once.
            dropped = b.let("dropped", ir.clamped(length - kept, 0, chunk))
            with b.when(dropped > 0):
                tail = ir.Region(result.written_once(), (size - first + before - dropped,), (dropped,))
                b.add(copies.copy(ir.Region(filler, (0,), (dropped,)), tail))
