"""Lays images and weights out as the cube reads them: in planes, each with one block of channels.

The last plane is filled with zeros on the way into UB, so every store is a long run. As a Map it would be
cut in two, and both parts would leave gaps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.hardware import Chip
from ascendtile.ops import copies, fills

from ..formulas import Tensor
from ..launches import KernelWriter, Scheduled, blocks_for
from ..sizes import typical
from .boxes import TRANSPOSED, Box, Side, assign, new_tile, places, with_shape
from .kinds import Packing

_TILE_BYTES = (32768, 12288, 2048)
_FEWEST_ELEMENTS = 4096
_LONG_RUN_BYTES = 256
_TILES_IN_FLIGHT = 2


@dataclass(frozen=True, slots=True)
class PackingKernels:
    """Independent tensors. Each one's tiles go to the cores after those that took the last one's."""

    writes: tuple[Tensor, ...]

    @property
    def reads(self) -> tuple[Tensor, ...]:
        return tuple(dict.fromkeys(operand for it in self.writes for operand in it.operands))

    def __call__(self, chip: Chip) -> Iterator[Scheduled]:
        cores = _cores(self.writes, chip)
        share = sum(typical(it.size) for it in self.writes) // (cores * _TILES_IN_FLIGHT)
        for room in _TILE_BYTES:
            writer, first = KernelWriter(self.reads, self.writes, blocks_for(cores)), 0
            for tensor in self.writes:
                most = min(room // tensor.dtype.bytes, max(share, _FEWEST_ELEMENTS))
                first += _Packer(tensor, most).write(writer, cores, first % cores)
            yield Scheduled(writer.finish())


def _cores(tensors: Sequence[Tensor], chip: Chip) -> int:
    """Each core shortens the work, and lengthens the launch."""
    costs = chip.costs
    # A core's loads are short of their peak rate, as each waits for HBM.
    rate = costs.store_bytes_per_cycle / 2
    sizes = {it: typical(it.size) for it in tensors}
    alone = sum(
        size * (it.dtype.bytes / rate + _Packer(it, size).is_gathered / costs.gather_per_cycle)
        for it, size in sizes.items()
    )
    starting = (costs.retire_ns + costs.cold_retire_ns) * chip.megahertz / 1000
    return min(math.ceil(math.sqrt(alone / starting) / 2) * 2, chip.vector_units)


class _Packer:
    """The sides are the result's axes, with the channels in place of the planes.

    A symbolic batch is no side, but a loop around the tiles of one image.
    """

    def __init__(self, tensor: Tensor, most: int) -> None:
        packing = tensor.formula
        assert isinstance(packing, Packing)
        self.images, self.image_pitch = 1, 0
        if packing.outer and isinstance(packing.outer[0][0], ir.Expr):
            (self.images, self.image_pitch), packing = (
                packing.outer[0],
                replace(packing, outer=packing.outer[1:]),
            )
        self.tensor, self.packing, self.block = tensor, packing, packing.block
        self.lanes = len(packing.outer)
        axes = *packing.outer, packing.channels, *packing.inner
        self.sides = [Side(size if pitch < 0 else 1, size, pitch) for size, pitch in axes]
        self.sides[self.lanes] = Side(max(self.block, TRANSPOSED), *packing.channels, is_lanes=True)
        self._grow_all(most)
        self.source = Box(self.sides, packing.source.dtype.bytes)

    @property
    def is_gathered(self) -> bool:
        return self.lanes in self.source.inner[1:]

    def _grow_all(self, most: int) -> None:
        """The source's runs are made long enough first, and then the result's as long as can be."""
        wanted = _LONG_RUN_BYTES // self.tensor.dtype.bytes
        for at in sorted(range(len(self.sides)), key=lambda at: abs(self.sides[at].pitch)):
            if 0 < self.sides[at].pitch < wanted:
                self._grow(at, most, -(-wanted // self.sides[at].pitch))
        for at in reversed(range(len(self.sides))):
            self._grow(at, most, self.sides[at].size)

    def _grow(self, at: int, most: int, wanted: int) -> None:
        side = self.sides[at]
        longest = most * side.extent // math.prod(it.extent for it in self.sides)
        unit = max(self.block, TRANSPOSED) if side.is_lanes or side.size > longest >= 4 * TRANSPOSED else 1
        tiles = -(-side.size // max(min(longest // unit * unit, wanted), 1))
        extent = int(ir.round_up(-(-side.size // tiles), unit))
        self.sides[at] = side._replace(
            extent=max(extent if side.is_lanes else min(extent, side.size), side.extent)
        )

    def write(self, writer: KernelWriter, cores: int, first: int) -> int:
        """Returns the typical number of tiles."""
        b, counts = writer.b, [self.images, *(-(-it.size // it.extent) for it in self.sides)]
        b.span, core = self.tensor.span, b.let("core", (writer.core + cores - first) % cores)
        with b.loop(ir.ceil_div(math.prod(counts) - core, cores), "tile") as turn:
            image, *numbers = places(b, b.let("tile", turn * cores + core), counts)
            starts = {
                at: it * side.extent for at, (it, side) in enumerate(zip(numbers, self.sides, strict=True))
            }
            packed = self._packed(b, writer.params[self.packing.source], image, starts)
            sizes = zip(packed.shape, self.packing.shape, self.packing.strides, strict=True)
            target = Box([Side(*it) for it in sizes], self.tensor.dtype.bytes, has_gaps=False)
            starts[self.lanes] //= self.block
            b.add(
                copies.copy(
                    with_shape(packed, *target.shape).whole(),
                    target.region(b, writer.params[self.tensor], image * self.packing.size, starts),
                )
            )
        if self.packing.spare:
            self._clear_spare(b, writer.params[self.tensor], core, cores)
        return typical(math.prod(counts))

    def _clear_spare(self, b: ir.Builder, target: ir.Buffer, core: ir.Int, cores: int) -> None:
        *runs, length, block = self.packing.shape
        width, pitch = self.packing.spare * block, self.packing.strides[-3]
        zeros = new_tile(b, "zeros", (width,), target.dtype)
        b.add(fills.clear(zeros.whole()))
        with b.loop(ir.ceil_div(self.images * math.prod(runs) - core, cores), "run") as turn:
            start = b.let("spare", (turn * cores + core) * pitch + length * block)
            b.add(copies.copy(zeros.whole(), ir.Region(target, (start,), (width,))))

    def _packed(
        self, b: ir.Builder, source: ir.Buffer, image: ir.Int, starts: dict[int, ir.Int]
    ) -> ir.Buffer:
        offset = self.packing.offset + image * self.image_pitch
        staged, lanes = self.source.load(b, source, offset, starts), self.lanes
        shape = [*(it.extent for it in self.sides), self.block]
        shape[lanes] = min(shape[lanes] // self.block, self.packing.shape[lanes])
        packed, extents = new_tile(b, source.name, shape, source.dtype), list(shape)
        steps = [
            *staged.steps[:lanes],
            staged.steps[lanes] * self.block,
            *staged.steps[lanes + 1 :],
            staged.steps[lanes],
        ]
        is_in_order = all(
            size == 1 or step == own for size, step, own in zip(shape, steps, packed.strides, strict=True)
        )
        if is_in_order and self.source.has_all_lanes:
            return with_shape(staged.flat, *shape)
        if not self.source.has_all_lanes:
            b.add(fills.clear(packed.whole()))
            extents[-1] = self.sides[lanes].size

        def element(*at: ir.Int) -> tuple[Sequence[ir.Int], ir.Load]:
            return at, staged.element(*at[:lanes], at[lanes] * self.block + at[-1], *at[lanes + 1 : -1])

        assign(b, packed, extents, element)
        return packed
