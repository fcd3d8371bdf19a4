"""The tiles of a convolution on the cube, and their ranking by the timing model's constants."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Chip, Memory
from ascendtile.hardware.dtypes import F32
from ascendtile.hardware.units import LANES

from ..contract.matrices import Form
from ..contract.problems import Axes, Direct, Epilogue, Matrix, direct_ending
from ..sizes import length_of, typical, volume
from .bands import Band, block_of
from .costs import Loads, even_sides, launch_cycles, overlapped, slice_cycles, slices_of
from .endings import Ending
from .kinds import Convolution
from .views import axes_in, is_batch, length, present

_MOST_POSITIONS, _MOST_FILTERS = 512, 256
_LONGEST_RUN, _PART_TERMS = 1024, 160
"""The terms of a float32 sum that the cube adds up alone; and of each part, if the sum has more."""
CHUNK = "chunk"
"""Stands among the steps for the blocks of channels that L1 takes at a time."""
_MOST_RUNNING = 8192
"""The elements of a tile whose parts one vector core can add up."""


class Blocking(NamedTuple):
    band: Band
    filters: int
    blocks: int
    """The blocks of channels that L1 takes at a time."""
    depth: int
    """The columns of the im2col matrix that L0 takes at a time."""
    images: int = 1
    """So many small images share each load of the weights. Each has an accumulator of its own."""


def _is_summed_in_parts(conv: Convolution) -> bool:
    """Rounding errors grow with a run of additions, and only a float32 result is fine enough to show them."""
    return conv.image.tensor.dtype is F32 and volume(conv.reduced) > _LONGEST_RUN


def _adders(positions: int, filters: int) -> int:
    """The vector cores that share a tile's parts. Each takes whole fractals of L0C."""
    return 1 if math.gcd(positions, filters) % (2 * FRACTAL_ROWS) else 2


def blockings(conv: Convolution, chip: Chip) -> Iterator[Blocking]:
    """Each has room for two stages of its operands."""
    pixels = conv.rows.positions * conv.cols.positions
    lines = {*even_sides(pixels, _MOST_POSITIONS), *even_sides(conv.cols.positions, _MOST_POSITIONS)[:2]}
    for band in (it for each in sorted(lines) for it in Band.choices(conv.image, conv.windows, each)):
        may_share = band.counts == [1, 1] and not _is_summed_in_parts(conv)
        for images in (
            it for it in (1, 2, 4) if it == 1 or (may_share and length(shared_axis(conv)) % it == 0)
        ):
            for filters in even_sides(length(conv.filter), _MOST_FILTERS):
                yield from _with_depths(conv, band, filters, images, chip)


def _with_depths(conv: Convolution, band: Band, filters: int, images: int, chip: Chip) -> Iterator[Blocking]:
    dtype, rows = conv.image.tensor.dtype, images * band.positions
    block, room = block_of(dtype), chip.usable(Memory.L1) - 4 * FRACTAL_ROWS * _MOST_FILTERS * 2
    planes, unit = -(-length(conv.channel) // block), max(block, FRACTAL_ROWS)
    pixels = images * ir.round_up(band.pixels, unit)
    each = 2 * BLOCK_BYTES * (pixels + conv.taps * ir.round_up(filters, unit))
    most, sums = (
        min(room // each // (unit // block) * (unit // block), planes),
        chip.capacity(Memory.L0C) // 4,
    )
    if _is_summed_in_parts(conv):
        most, sums = (
            min(most, max(_PART_TERMS // (conv.taps * block), 1)),
            _adders(rows, filters) * _MOST_RUNNING,
        )
    if most and rows <= _MOST_POSITIONS and rows * filters <= sums:
        counts = {-(-planes // most) + more for more in range(3)} | {2 * -(-planes // most)}
        for blocks in sorted({-(-planes // it) for it in counts}):
            depth = slices_of(blocks * conv.taps * block, max(rows, filters), dtype, chip)
            yield Blocking(band, filters, blocks, depth, images)


def shared_axis(conv: Convolution) -> ir.Var | None:
    """A loop of fixed length along which only the image changes."""
    others = conv.weights.axes | axes_in(*conv.image.limits)
    return next((it for it in conv.outer if it not in others and not is_batch(it)), None)


class Store(NamedTuple):
    """How a tile leaves L0C: by itself, or through the vector cores."""

    ending: Ending
    direct: Direct | None
    bias: Matrix | None

    @staticmethod
    def of(conv: Convolution, ending: Ending) -> "Store":
        if _is_summed_in_parts(conv):
            return Store(ending, None, None)
        *lines, row = ending.pixels
        assert ending.channel is not None
        axes = Axes((*ending.outer.values(), *present(lines)), row, ending.channel, (), ending.channel)
        found = direct_ending(ending.nest, axes, Form(conv.image.tensor.dtype, 1), [ending.sums])
        return Store(ending, *(found or (None, None)))


class Layout(NamedTuple):
    cycles: float
    blocking: Blocking
    blocks: int
    vectors: int
    """The vector cores in each block."""


def tile_counts(conv: Convolution, blocking: Blocking) -> list[Any]:
    outer = (length(it) // blocking.images if it is shared_axis(conv) else length_of(it) for it in conv.outer)
    return [*outer, *blocking.band.counts, -(-length(conv.filter) // blocking.filters)]


def parts_of(conv: Convolution, blocking: Blocking) -> dict[Any, int]:
    """The steps that tell a sum's parts apart, with their lengths. Those that padding clips are in a part."""
    if not _is_summed_in_parts(conv):
        return {}
    whole = {it: length(it) for it in conv.steps if it not in axes_in(*conv.image.limits)}
    return {**whole, CHUNK: -(-length(conv.channel) // (blocking.blocks * block_of(F32)))}


def fastest(conv: Convolution, blocking: Blocking, store: Store, chip: Chip) -> Layout:
    (band, filters, blocks, depth, images), dtype, costs = blocking, conv.image.tensor.dtype, chip.costs
    block, tiles = block_of(dtype), typical(math.prod(tile_counts(conv, blocking)))
    planes = -(-length(conv.channel) // block)
    chunks, columns = volume(conv.steps) * -(-planes // blocks), blocks * conv.taps * block
    slices = -(-columns // depth)
    slices += slices % 2 if slices > 1 and planes % blocks == 0 else 0
    share = planes / (blocks * -(-planes // blocks))
    each = slice_cycles(
        images * band.positions, filters, columns / slices, dtype, chip, left=band.fractal_cycles()
    )
    each += (images - 1) * costs.mmad_start_cycles
    products = chunks * share * each * (slices + slices % 2 / 2)
    loads, channels = Loads(chip), min(blocks * block, length(conv.channel))
    if conv.plane is None:
        loads.add(images * chunks * band.pixels, channels * dtype.bytes, band.across.pitch * dtype.bytes)
    else:
        loads.add_planes(images * chunks * blocks, band, dtype)
    is_kept = chunks == 1 and filters >= length(conv.filter) and conv.weights.axes.isdisjoint(conv.outer)
    loads.add(
        chunks * filters * (not is_kept),
        columns * dtype.bytes,
        conv.weights.stride(conv.filter) * dtype.bytes,
    )
    drain, finish = _leaving(store, images * band.positions, min(filters, length(conv.filter)), loads)
    helpers: tuple[int, ...] = (0,) if store.direct else (1, 2)[: chip.vectors_per_block]
    if _is_summed_in_parts(conv):
        parts = math.prod(parts_of(conv, blocking).values())
        drain += loads.handed((parts - 1) * band.positions * filters)
        finish, helpers = (
            finish + parts * band.positions * filters / LANES,
            (_adders(band.positions, filters),),
        )
    has_one_stage = 8 * images * band.positions * filters > chip.capacity(Memory.L0C)
    # After an odd number of chunks, the next tile's first load waits for this one's last product.
    stall = (
        min(products, loads.cycles) / chunks * (chunks > 1 and chunks % 2 and not _is_summed_in_parts(conv))
    )
    cube = overlapped(loads.cycles, products + has_one_stage * drain, drain) + stall
    first = loads.cycles / chunks + costs.hbm_latency_ns * chip.megahertz / 1000

    def layout(cores: int, vectors: int) -> Layout:
        last = finish / max(vectors, 1)
        period = overlapped(cube, last, loads.shared * cores)
        cycles = -(-tiles // cores) * period + first + drain + last + launch_cycles(cores, vectors, chip)
        return Layout(cycles, blocking, cores, vectors)

    waves = {-(-tiles // it) for it in range(1, chip.cube_cores + 1)}
    counts = [chip.cube_cores] if any(map(is_batch, conv.outer)) else [-(-tiles // it) for it in waves]
    teams = ((cores, vectors) for cores in counts for vectors in helpers)
    return min((layout(*it) for it in teams), key=lambda it: it.cycles)


def _leaving(store: Store, rows: int, cols: int, loads: Loads) -> tuple[float, float]:
    """The cycles that a tile takes to leave L0C, and those of one vector core to finish it."""
    ending, costs = store.ending, loads.chip.costs
    item = ending.nest.writes[0].tensor.dtype.bytes
    down, across = abs(ending.stride(ending.pixels[-1])), abs(ending.stride(ending.channel))
    runs = (cols, rows * item, across * item) if ending.is_turned else (rows, cols * item, down * item)
    least = rows * cols / costs.fixpipe_per_cycle
    if store.direct:
        return max(loads.stored(*runs), least), 0
    steps = Epilogue(ending.nest, (ending.sums,)).steps + 2 * ending.is_turned
    vector = rows * cols / LANES * steps * costs.vector_slowdown
    return max(loads.stored(rows, 4 * cols, 4 * cols), least), max(vector, loads.stored(*runs), 2 * least)
