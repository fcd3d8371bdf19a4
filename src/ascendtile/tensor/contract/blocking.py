"""Chooses the tiles of products, and the cores that share them, by an estimate from the chip's costs."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Chip, Memory
from ascendtile.hardware.dtypes import F32, I8
from ascendtile.hardware.units import LANES, LINE_BYTES, SECTOR_BYTES
from ascendtile.ir import ceil_div, round_up

from .matrices import Blocking, Form

MARGIN = 0.92
"""Estimates are rough, so a plan with more launches must take at most this share of the time."""
_LONGEST_SIDE = 512
_DEEPEST_SLICE = 1024
_MOST_STAGES = 4
_PAGE_BYTES = 2 << 20
# A few conversions and operations for each element take so much longer than to load it.
_PASS_SLOWDOWN = 6


class Work(NamedTuple):
    """Products of one form, which share a loop over their tiles."""

    form: Form
    shapes: tuple[tuple[int, int], ...]
    """The rows and columns of each."""
    batch: int
    pitches: tuple[int, ...]
    """In bytes, of a left operand, a right operand and a result."""
    result_bytes: int
    """Of one element."""
    vector_steps: float = 0
    """The vector unit's cycles for a repeat of results, if they pass through it."""
    fresh: tuple[float, float] = (1, 1)
    """The share of the left and of the right operands that no other of its products reads."""
    has_fixed_depth: bool = True


class Share(NamedTuple):
    blocking: Blocking
    first: int
    blocks: int


class Layout(NamedTuple):
    cycles: float
    shares: tuple[Share, ...]
    """For each work, its tiles and the blocks that run them."""
    vectors: int
    """The vector cores in each block."""

    @property
    def blocks(self) -> int:
        return max(it.first + it.blocks for it in self.shares)


@lru_cache(maxsize=256)
def layout_of(works: tuple[Work, ...], chip: Chip) -> Layout:
    """Each core shortens the work, and lengthens the launch."""
    costs, layouts = chip.costs, []
    for vectors in range(1, chip.vectors_per_block + 1) if any(it.vector_steps for it in works) else (0,):
        for cycles, shares in _sharings([_table(it, chip, vectors) for it in works], chip.cube_cores):
            layout = Layout(cycles, shares, vectors)
            ending = layout.blocks * (1 + vectors) * (costs.retire_ns + costs.cold_retire_ns)
            launch = costs.launch_ns + ending + (costs.mixed_launch_ns if vectors else 0)
            layouts.append(layout._replace(cycles=cycles + launch * chip.megahertz / 1000))
    return min(layouts, key=lambda it: it.cycles)


def stages_of(work: Work, blocking: Blocking, chip: Chip) -> int:
    """A tile that is one small product takes less time than its loads' latency, so more must be in flight."""
    form, sides = work.form, [round_up(it, 2 * FRACTAL_ROWS) for it in blocking.tile]
    is_one_product = (
        blocking.slice >= form.depth and work.has_fixed_depth and len(form.operands) == 2 and not form.runs
    )
    largest = max(*(it * blocking.slice * form.dtype.bytes for it in sides), 2 * math.prod(sides))
    is_small = _MOST_STAGES * largest <= chip.capacity(Memory.L0A) and blocking.kept is None
    return _MOST_STAGES if is_one_product and is_small and not (work.vector_steps or form.bias) else 2


def pass_cycles(moved: float, chip: Chip) -> float:
    """Roughly what a launch of the vector cores adds, if it moves so many bytes."""
    costs, per_ns = chip.costs, chip.megahertz / 1000
    alone, each = (
        _PASS_SLOWDOWN * moved / costs.ub_load_bytes_per_cycle,
        (costs.retire_ns + costs.cold_retire_ns) * per_ns,
    )
    cores = min(max(math.sqrt(alone / each), 1), chip.vector_units)
    fixed = costs.launch_ns + costs.launch_gap_ns + 4 * costs.hbm_latency_ns
    return fixed * per_ns + cores * each + max(alone / cores, moved * per_ns / costs.l2_bytes_per_ns)


class _Table(NamedTuple):
    """The best blocking of a work for each number of blocks, from 1."""

    cycles: list[float]
    blockings: list[Blocking]
    least: float
    """HBM's time."""

    def share(self, first: int, blocks: int) -> Share:
        return Share(self.blockings[blocks - 1], first, blocks)


def _sharings(tables: Sequence[_Table], cores: int) -> Iterator[tuple[float, tuple[Share, ...]]]:
    """The works run one after the other on all the blocks, or side by side on blocks of their own."""
    for blocks in range(1, cores + 1):
        yield sum(it.cycles[blocks - 1] for it in tables), tuple(it.share(0, blocks) for it in tables)
    counts = [1] * len(tables)
    while 1 < len(tables) <= sum(counts) <= cores:
        times = [it.cycles[count - 1] for it, count in zip(tables, counts, strict=True)]
        shares = tuple(it.share(sum(counts[:at]), counts[at]) for at, it in enumerate(tables))
        yield float(overlapped(max(times), sum(it.least for it in tables))), shares
        counts[times.index(max(times))] += 1


def overlapped(*times: Any) -> Any:
    """Activities that take about as long as each other do not overlap perfectly."""
    return sum(it**12.0 for it in times) ** (1 / 12)


@lru_cache(maxsize=256)
def _table(work: Work, chip: Chip, vectors: int) -> _Table:
    blockings = list(_blockings(work, chip))
    estimates = np.array([_Estimate(work, it, chip, vectors).figures() for it in blockings], float)
    tiles, each, shared, ends, least = estimates.T[:, :, None]
    blocks = np.arange(1, chip.cube_cores + 1)
    waves, rest = np.divmod(tiles, blocks)
    cycles = waves * overlapped(each, blocks * shared) + (rest > 0) * overlapped(each, rest * shared) + ends
    best = cycles.argmin(axis=0)
    return _Table(cycles.min(axis=0).tolist(), [blockings[it] for it in best], float(least.min()))


def _sides(sizes: Sequence[int], unit: int, most: int) -> list[int]:
    """The lengths that cut an axis evenly, or into whole sectors."""
    size = max(sizes)
    even = {
        round_up(ceil_div(it, ceil_div(it, side)), unit)
        for it in sizes
        for side in range(unit, most + 1, unit)
    }
    return sorted({min(it, size) for it in even | {64, 128, 256, 512} if it <= most}, reverse=True)


def _blockings(work: Work, chip: Chip) -> Iterator[Blocking]:
    form = work.form
    unit = max(FRACTAL_ROWS, form.dtype.count_in(BLOCK_BYTES))
    # A chip that has no bias table keeps its biases in UB.
    widest = (form.uses_bias_table and chip.capacity(Memory.BT) // 4) or _LONGEST_SIDE
    heights, widths = zip(*work.shapes, strict=True)
    for rows in _sides(heights, unit, _LONGEST_SIDE):
        for cols in _sides(widths, unit, widest):
            # Rows pass between the cores as one run only if each is whole blocks.
            cols = round_up(cols, BLOCK_BYTES // 4) if work.vector_steps else cols
            down, across = round_up(rows, unit), round_up(cols, unit)
            if 4 * down * across * len(form.sums) <= chip.capacity(Memory.L0C):
                sides = down * len(form.lefts), across * len(form.rights)
                yield from (Blocking(rows, cols, *it) for it in _depths(form, sides, unit, chip))
                for kept, sweep in _sweeps(work, rows, cols, chip):
                    yield from (
                        Blocking(rows, cols, *it, kept, sweep)
                        for it in _depths(form, sides, unit, chip, kept)
                    )


def resized(blocking: Blocking, work: Work, sides: Sequence[int | None], chip: Chip) -> Blocking:
    """With the rows, columns and depth that are asked for, in whole fractals."""
    form, unit = work.form, max(FRACTAL_ROWS, work.form.dtype.count_in(BLOCK_BYTES))
    sizes = *work.shapes[0], round_up(form.depth, unit)
    rows, cols, depth = (
        own if side is None else min(round_up(side, unit), size)
        for own, side, size in zip((*blocking.tile, blocking.depth), sides, sizes, strict=True)
    )
    in_l0 = chip.capacity(Memory.L0A) // (2 * form.dtype.bytes * round_up(max(rows, cols), unit))
    length = next((it for it in range(min(in_l0, depth) // unit * unit, 0, -unit) if depth % it == 0), unit)
    return Blocking(rows, cols, depth, length, ceil_div(form.depth, depth))


def _sweeps(work: Work, rows: int, cols: int, chip: Chip) -> Iterator[tuple[int, int]]:
    """Each side that might stay in L1, with numbers of tiles that leave a few sweeps for each core."""
    counts = [[ceil_div(it[side], tile) for it in work.shapes] for side, tile in enumerate((rows, cols))]
    tiles = work.batch * sum(down * across for down, across in zip(*counts, strict=True))
    is_large = 4 * 4 * rows * cols * len(work.form.sums) > chip.capacity(Memory.L0C)
    if work.has_fixed_depth and not work.form.runs and is_large:
        for kept in (0, 1):
            most, panels = max(counts[1 - kept]), work.batch * sum(counts[kept])
            pieces = {max(it * chip.cube_cores // panels, 1) for it in (1, 2, 3)}
            sweeps = {ceil_div(most, it) for it in pieces}
            yield from ((kept, it) for it in sorted(sweeps) if 1 < it <= ceil_div(tiles, chip.cube_cores) + 1)


def _depths(
    form: Form, sides: tuple[int, int], unit: int, chip: Chip, kept: int | None = None
) -> Iterator[tuple[int, int, int]]:
    """Depths for L1 and L0, each with room for two stages, and the number of chunks."""
    (down, across), staged = sides, 2 * form.dtype.bytes
    in_l0 = min(chip.capacity(Memory.L0A) // down, chip.capacity(Memory.L0B) // across) // staged
    for_bias = 2 * FRACTAL_ROWS * across * 2 + LINE_BYTES if form.bias else 0

    def in_l1(length: int) -> int:
        resident = 0 if kept is None else sides[kept]
        room = chip.usable(Memory.L1) - for_bias - resident * round_up(form.depth, length) * form.dtype.bytes
        return int(room // (staged * (down + across - resident)))

    deepest = min(in_l0, _DEEPEST_SLICE) // unit * unit
    if not deepest:
        return
    slices = ceil_div(form.depth, deepest)
    slices += slices % 2 if slices > 1 else 0
    length = round_up(ceil_div(form.depth, slices), unit)
    if (whole := round_up(form.depth, length)) <= in_l1(length):
        yield whole, length, 1
    length, depth = 1 << deepest.bit_length() - 1, form.dtype.count_in(SECTOR_BYTES)
    # Powers of two cut a depth such as 384 into an odd number of chunks, or into uneven ones.
    if (half := form.depth // 2).bit_count() > 1 and form.depth % (2 * depth) == 0:
        cuts = (it for it in range(deepest, deepest // 2, -unit) if half % (2 * it) == 0)
        yield from ((half, it, 2) for it in islice(cuts, 1) if half <= in_l1(it))
    while depth <= in_l1(min(length, depth)) and depth < form.depth:
        chunks, slice_ = ceil_div(form.depth, depth), min(length, depth)
        can_halve = form.depth - (chunks - 1) * depth >= 2 * slice_
        yield depth, slice_, chunks
        if chunks * math.prod(form.runs) % 2 and can_halve:
            yield depth, slice_, chunks + 1
        depth *= 2


class Runs(NamedTuple):
    """The means over the contiguous runs of a strided copy."""

    bytes: float
    lines: float
    misaligned: float
    straddling: float

    @staticmethod
    def of(length: int, pitch: int, is_cut: bool) -> "Runs":
        """`is_cut` says that a row has several such runs, one for each tile."""
        step = math.gcd(pitch, length if is_cut else 0, LINE_BYTES)
        lines = 1 + (round_up(length, step) - step) / LINE_BYTES
        straddling = min(lines - 1, 1 - step / LINE_BYTES)
        return Runs(length, lines, max(1 - step / SECTOR_BYTES, 0), straddling)

    def cycles(self, request: float, misaligned: float, rate: float) -> float:
        return self.lines * (request + self.misaligned * misaligned) + self.bytes / rate

    @property
    def moved(self) -> float:
        aligned = round_up(int(self.bytes), SECTOR_BYTES)
        return float(self.misaligned * self.lines * LINE_BYTES + (1 - self.misaligned) * aligned)


class _Estimate:
    """The cycles of each pipe for one tile."""

    def __init__(self, work: Work, blocking: Blocking, chip: Chip, vectors: int) -> None:
        self.work, self.form, self.blocking = work, work.form, blocking
        self.chip, self.costs = chip, chip.costs
        self.vectors, self.per_ns = vectors, chip.megahertz / 1000
        self.tasks = sum(blocking.tasks([work.batch], *it) for it in work.shapes)
        self.runs = math.prod(work.form.runs)
        self.hbm_bytes = self.l2_bytes = self.pages = 0.0

    def figures(self) -> tuple[float, ...]:
        """The tasks; a core's and the memories' time for each; the time to start and end; and HBM's time."""
        costs, chunks = self.costs, self.blocking.chunks * self.runs
        sweep, first = self.blocking.sweep, self._loads(is_kept=True)
        loads, products, drain, epilogue = self._loads(), self._products(), self._drain(), self._epilogue()
        has_one_stage = 8 * self._elements() * len(self.form.sums) > self.chip.capacity(Memory.L0C)
        latency = costs.hbm_latency_ns * self.per_ns
        turns = (loads + products + chunks * latency) / stages_of(self.work, self.blocking, self.chip)
        # After an odd number of chunks, the next tile's first load waits for this one's last product.
        stall = products / chunks if chunks > 1 and chunks % 2 else 0
        stall += self._late_share() * (products + chunks * latency)
        each = max(overlapped(loads + stall, products + has_one_stage * drain), turns, drain, epilogue)
        hbm = self.hbm_bytes * self.per_ns / (costs.hbm_bytes_per_ns * costs.hbm_efficiency)
        l2 = self.l2_bytes * self.per_ns / (costs.l2_bytes_per_ns * costs.l2_efficiency)
        alone = latency + loads / chunks + products / chunks + (chunks - 1) / chunks * max(loads, products)
        translating = self.pages * min(self.tasks, self.chip.cube_cores) * costs.page_ns * self.per_ns
        ends = max(alone + drain + epilogue - each, 0) + translating
        # A sweep starts when its kept operands have arrived, and the cores finish one before the next.
        task = sweep * each + (first and first + latency + epilogue)
        return self.tasks, task, max(hbm / self.tasks, l2 * sweep), ends, hbm

    def _late_share(self) -> float:
        """A full queue of loads into L0 holds the next load from GM back for so much of a chunk."""
        form, (_, _, depth, length, *_) = self.form, self.blocking
        squares = length // BLOCK_BYTES if form.dtype is I8 else 1
        loads = sum(squares if it else 1 for it in (*form.lefts, *(not it for it in form.rights)))
        queued = (loads + 2) * (depth // length) + 2
        return 0 if queued <= self.costs.queue_depth else max(1 - self.costs.queue_depth / queued, 0.25)

    def _elements(self) -> int:
        return int(round_up(self.blocking.rows, FRACTAL_ROWS) * round_up(self.blocking.cols, FRACTAL_ROWS))

    def _loads(self, is_kept: bool = False) -> float:
        form, cycles = self.form, 0.0
        for side, operands in enumerate((form.lefts, form.rights)):
            for is_transposed in operands if is_kept == (side == self.blocking.kept) else ():
                cycles += self._operand(side, is_deep=is_transposed == bool(side))
        return cycles

    def _operand(self, side: int, is_deep: bool) -> float:
        """`is_deep` says that its runs lie along the reduced axis."""
        work, form, costs = self.work, self.form, self.costs
        tile, sizes = self.blocking.tile[side], [it[side] for it in work.shapes]
        is_kept, uses = side == self.blocking.kept, self.blocking.sweep
        depth, chunks = (form.depth, 1) if is_kept else (self.blocking.depth, self.blocking.chunks)
        length, whole = (min(depth, form.depth), form.depth) if is_deep else (tile, max(sizes))
        runs = Runs.of(length * form.dtype.bytes, work.pitches[side], length < whole)
        count = self.runs * (tile * chunks if is_deep else form.depth)
        # What the chunks leave empty is cleared, and that is quicker than to load it.
        empty = self.runs * tile * (chunks * depth - form.depth) * form.dtype.bytes
        unloaded = count * runs.bytes - self.runs * tile * form.depth * form.dtype.bytes
        clearing = empty * costs.l0_slowdown / costs.l0a_bytes_per_cycle - unloaded / costs.nz_bytes_per_cycle
        fresh = work.fresh[side] * work.batch * sum(sizes) * self.runs * form.depth * form.dtype.bytes
        missing = fresh / LINE_BYTES * (costs.miss_cycles + costs.missed_run_cycles / runs.lines)
        self.pages += (tile if is_deep else form.depth) * work.pitches[side] / _PAGE_BYTES
        self.hbm_bytes += fresh + fresh / runs.bytes * runs.straddling * costs.straddle_bytes
        self.l2_bytes += (
            count * max(runs.moved, runs.lines * costs.l2_request_bytes) / (uses if is_kept else 1)
        )
        each = runs.cycles(costs.nz_request_cycles, costs.misaligned_cycles, costs.nz_bytes_per_cycle)
        return float(count * each + clearing + missing / self.tasks / (1 if is_kept else uses))

    def _products(self) -> float:
        form, costs, (rows, cols, _, length, *_) = self.form, self.costs, self.blocking
        slices, size = self.runs * ceil_div(form.depth, length), length * form.dtype.bytes
        fractals = self._elements() // FRACTAL_ROWS**2 * size // BLOCK_BYTES * (2 if form.dtype is F32 else 1)
        multiplying = sum(map(len, form.sums)) * (fractals + costs.mmad_start_cycles)
        lefts = len(form.lefts) * round_up(rows, FRACTAL_ROWS) * size / costs.l0a_bytes_per_cycle
        rights = len(form.rights) * round_up(cols, FRACTAL_ROWS) * size / costs.l0b_bytes_per_cycle
        loading = (lefts + rights) * costs.l0_slowdown
        turn = (multiplying + loading + costs.unfold_start_cycles + 2 * costs.flag_cycles) / 2
        return float(slices * max(multiplying, loading, turn))

    def _drain(self) -> float:
        work, costs, (rows, cols, *_) = self.work, self.costs, self.blocking
        length = cols * (4 if work.vector_steps else work.result_bytes)
        pitch = length if work.vector_steps else work.pitches[2]
        stored = self._stores(length, pitch, costs.fixpipe_request_cycles, costs.fixpipe_bytes_per_cycle)
        return len(self.form.sums) * max(rows * stored, self._elements() / costs.fixpipe_per_cycle)

    def _stores(self, length: int, pitch: int, request: float, rate: float) -> float:
        """For one row. A row that starts in the line where the one before ended must wait for it."""
        costs = self.costs
        if length == pitch and (length % BLOCK_BYTES == 0 or self.work.vector_steps):
            self.l2_bytes += self.blocking.rows * length * costs.l2_store_cost
            return length / LINE_BYTES * request + length / rate
        runs = Runs.of(length, pitch, length < pitch)
        self.l2_bytes += self.blocking.rows * runs.moved * costs.l2_store_cost
        step = math.gcd(pitch, length, LINE_BYTES)
        waits = max(1 - (pitch - length + step) / LINE_BYTES, 0) if self.blocking.rows > 1 else 0
        return runs.cycles(request, costs.misaligned_cycles, rate) + waits * costs.same_line_store_cycles

    def _epilogue(self) -> float:
        work, costs, (rows, cols, *_) = self.work, self.costs, self.blocking
        if not work.vector_steps:
            return 0
        handed = 4 * rows * cols * len(self.form.sums)
        self.l2_bytes += handed
        computing = rows * round_up(cols, LANES) / LANES * work.vector_steps * costs.vector_slowdown
        loading = handed / costs.ub_load_bytes_per_cycle + handed / LINE_BYTES * costs.request_cycles
        length = min(cols, max(it[1] for it in work.shapes)) * work.result_bytes
        row = self._stores(length, work.pitches[2], costs.store_request_cycles, costs.store_bytes_per_cycle)
        busiest = max(computing, loading, rows * row) / min(self.vectors, rows)
        return float(busiest + (costs.cross_flag_ns + 2 * costs.l2_latency_ns) * self.per_ns)
