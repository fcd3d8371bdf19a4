"""The part of an image that L1 holds for one tile of positions, and the im2col loads that unfold it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, DType, Memory
from ascendtile.ops import convolution, copies

from .views import Sweep, View, Window

_MAX_STRIDE, _MAX_FIELD = 63, 255
_EVEN_STRIDES = (1, 2, 4, 8)
MAX_SIDE = 32767


def block_of(dtype: DType) -> int:
    """The channels that the cube takes together."""
    return int(dtype.count_in(BLOCK_BYTES))


def can_unfold(sweep: Sweep) -> bool:
    """Whether the chip's im2col load has room for these figures."""
    return (
        sweep.stride <= _MAX_STRIDE
        and max(sweep.window.taps, sweep.dilation, sweep.first, sweep.after) <= _MAX_FIELD
    )


class _Edge(NamedTuple):
    """Where a band lies along one axis."""

    start: Any
    before: Any
    """The padding that the load is told of."""
    skipped: Any
    """The positions in the band that come before the tile's."""


class Band(NamedTuple):
    """A tile is a run of positions in whole rows, or else a part of one row. All bands have one size."""

    down: Sweep
    across: Sweep
    positions: int
    is_whole: bool

    @staticmethod
    def choices(image: View, windows: Sequence[Window], positions: int) -> list["Band"]:
        down, across = map(image.sweep, windows)
        is_wide = positions < across.window.positions + FRACTAL_ROWS and down.window.positions > 1
        return [Band(down, across, positions, it) for it in (True, False)[: 1 + is_wide]]

    @property
    def line(self) -> int:
        """The positions that are cut into tiles."""
        return self.across.window.positions * (self.down.window.positions if self.is_whole else 1)

    @property
    def counts(self) -> list[int]:
        """The lines, and the tiles in each."""
        return [1 if self.is_whole else self.down.window.positions, -(-self.line // self.positions)]

    @property
    def shape(self) -> tuple[int, int]:
        down, across, positions, is_whole = self
        width = across.window.positions
        rows = -(-(width - math.gcd(positions, width) + positions) // width) if is_whole else 1
        return min(down.reach(rows), down.size), min(
            across.reach(width if is_whole else positions), across.size
        )

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def is_one_run(self) -> bool:
        return self.shape[0] == 1 or self.down.pitch == self.shape[1] * self.across.pitch

    def fractal_cycles(self) -> int:
        """What the load takes to read a fractal's pixels, by Huawei's table."""
        stride, width = self.across.stride, self.across.window.positions
        rows = -(-FRACTAL_ROWS // width) if width < FRACTAL_ROWS else 0
        return min(2 * stride + rows, FRACTAL_ROWS) if stride in _EVEN_STRIDES else FRACTAL_ROWS


class PlacedBand:
    """The band of the tile that starts at position `first` of line `line`."""

    def __init__(self, b: ir.Builder, band: Band, line: Any, first: Any) -> None:
        self.b, self.band, (height, width) = b, band, band.shape
        across = band.across.window.positions
        row, col = (first // across, first % across) if band.is_whole else (line, first)
        self.down = self._edge(band.down, row, height)
        self.across = self._edge(band.across, 0 if band.is_whole else col, width)
        room = width + self.across.before + band.across.after - band.across.reach(1)
        skipped = self.down.skipped * (room // band.across.stride + 1) + self.across.skipped
        self.position = b.let("position", skipped + (col if band.is_whole else 0))

    def _edge(self, sweep: Sweep, position: Any, size: int) -> _Edge:
        """At the image's end the band moves inwards. Padding that no tap reads then aligns the windows."""
        wanted = position * sweep.stride - sweep.first
        start = self.b.let("start", ir.maximum(ir.minimum(wanted, sweep.size - size), 0))
        skipped = self.b.let("skipped", ir.ceil_div(ir.maximum(wanted - start, 0), sweep.stride))
        return _Edge(start, self.b.let("before", skipped * sweep.stride + start - wanted), skipped)

    def _source(
        self, tensor: ir.Buffer, offset: Any, outer: Sequence[tuple[int, int]], channels: int
    ) -> ir.Region:
        """`outer` has the extent and the pitch of any further axis."""
        band, (height, width) = self.band, self.band.shape
        pairs = (self.down, band.down), (self.across, band.across)
        first = self.b.let("offset", offset + sum((edge.start + it.first) * it.pitch for edge, it in pairs))
        pitch = band.across.pitch or channels
        pixels = [(band.pixels, pitch)] if band.is_one_run else [(height, band.down.pitch), (width, pitch)]
        extents, pitches = zip(*outer, *pixels, (channels, 1), strict=True)
        view = replace(tensor, shape=(tensor.size, *extents), base=tensor.root, pitches=(1, *pitches))
        return ir.Region(view, (first, *(0 for _ in extents)), (1, *extents))

    def load_pixels(self, tensor: ir.Buffer, offset: Any, channels: int, first: Any, count: int) -> ir.Buffer:
        """Some of the channels, of an image that has those of a pixel side by side."""
        image = ir.Buffer(tensor.name, (self.band.pixels, count), tensor.dtype, Memory.L1, self.b.span)
        self.b.add(
            copies.copy(self._source(tensor, offset, (), channels).with_axis(-1, first, count), image.whole())
        )
        return image

    def load_planes(
        self,
        tensor: ir.Buffer,
        offset: Any,
        planes: tuple[int, int],
        first: Any,
        count: int,
        is_inside: Any = True,
    ) -> ir.Buffer:
        """Some of the planes, of an image that lies as L1 has it. `planes` has their number and pitch.

        An image in the padding is loaded from past its last pixel, which gives zeros.
        """
        source = self._source(tensor, offset, [planes], block_of(tensor.dtype)).with_axis(1, first, count)
        if is_inside is not True:
            start, pixels = (
                self.b.let("offset", ir.select(is_inside, source.starts[0], 0)),
                source.extents[-2],
            )
            source = source.with_axis(0, start, 1).with_axis(-2, ir.select(is_inside, 0, pixels), pixels)
        image = ir.Buffer(tensor.name, source.extents[1:], tensor.dtype, Memory.L1, self.b.span)
        self.b.add(copies.copy(source, image.whole()))
        return image

    def unfold(self, target: ir.Buffer, image: ir.Buffer, row: Any, col: Any, **sizes: Any) -> None:
        """Load a part of the tile's im2col matrix."""
        down, across = self.band[:2]
        self.b.add(
            convolution.im2col(
                target.whole(),
                image.whole(),
                self.band.shape,
                kernel=(down.window.taps, across.window.taps),
                stride=(down.stride, across.stride),
                dilation=(down.dilation or 1, across.dilation or 1),
                padding=(self.across.before, across.after, self.down.before, down.after),
                pos_m=ir.simplify(self.position + row),
                pos_k=ir.simplify(col),
                **sizes,
            )
        )
