"""The Map and Reduce families: nests that run tile by tile on the vector cores."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendtile import ir, settings
from ascendtile.hardware import Chip, Memory
from ascendtile.ops import copies

from .formulas import Overwrite, Tensor
from .fusing import Fused, MustStore, Unrelated, fuse
from .launches import IsStored, KernelWriter, Launch, Scheduled, blocks_for, share_of
from .nests import Nest, typical_volume
from .offsets import unflattened
from .sizes import size_of, typical
from .tiles import Tiles
from .tiling import Search, Tiling

# A tile's size is only estimated, so smaller ones stand by.
_SHARES_OF_UB = (1, 0.7, 0.4, 0.1)
_LONG_ROW, _LONG_GATHER = 8192, 256
_ADJACENT_ROWS = 256
"""If rows lie across memory, one core should take so many neighbours together."""
_STEPS_OF_CORES = 12
_FEW_TILES = 4


@dataclass(frozen=True, slots=True)
class RowKernels:
    """Nests that do not depend on each other."""

    nests: Sequence[Nest]

    @property
    def reads(self) -> tuple[Tensor, ...]:
        found = {it.tensor for nest in self.nests for _, it in nest.reads()}
        found |= {it.formula.base for it in self.writes if isinstance(it.formula, Overwrite)}
        return tuple(sorted(found, key=lambda it: it.serial))

    @property
    def writes(self) -> tuple[Tensor, ...]:
        return tuple(dict.fromkeys(it.tensor for nest in self.nests for it in nest.writes))

    def __call__(self, chip: Chip) -> Iterator[Scheduled]:
        for placement in (it.growing(chip) for it in placements(self.nests, chip)):
            writer = KernelWriter(self.reads, self.writes, placement.blocks)
            placement.write(writer)
            yield Scheduled(writer.finish())


class Placement(NamedTuple):
    """Each nest with its tile and its first core."""

    members: Sequence[tuple[Nest, Tiling, int]]

    @property
    def cores(self) -> int:
        return max((first + tiling.cores for _, tiling, first in self.members), default=0)

    @property
    def blocks(self) -> Any:
        """A call whose symbolic sizes give few tiles starts only the cores that get one."""
        totals = (ir.product(tiling.counts(nest.parallel).values()) for nest, tiling, _ in self.members)
        pairs = zip(self.members, totals, strict=True)
        ends = (first + ir.minimum(total, tiling.cores_for(total)) for (_, tiling, first), total in pairs)
        return ir.simplify(blocks_for(functools.reduce(ir.maximum, ends, 1)))

    def growing(self, chip: Chip) -> "Placement":
        """Nests that run in turn may take more cores for larger sizes. Those that lie side by side cannot."""
        if any(first for *_, first in self.members):
            return self
        return Placement(
            [(nest, replace(it, most_cores=chip.vector_units), 0) for nest, it, _ in self.members]
        )

    def write(self, writer: KernelWriter) -> None:
        core = writer.b.let("core", writer.core) if self.members else 0
        for nest, tiling, first in self.members:
            _write_nest(writer, nest, tiling, core - first)


def placements(nests: Sequence[Nest], chip: Chip) -> Iterator[Placement]:
    """With ever smaller tiles."""
    searches = [Search(nest, chip) for nest in nests]
    teams = teams_for(searches, chip) if nests else []
    for share in _SHARES_OF_UB:
        pairs = zip(searches, teams, strict=True)
        yield Placement([(it.nest, it.best(team.sizes, share), team.first) for it, team in pairs])


class Team(NamedTuple):
    """The cores that may work on a nest."""

    first: int
    sizes: Sequence[int]


def teams_for(searches: Sequence[Search], chip: Chip) -> list[Team]:
    """Short nests run side by side, which fills the pipes once. Long ones each take all the cores in turn."""
    most = chip.vector_units
    if len(searches) == 1:
        step = max(most // _STEPS_OF_CORES // 2 * 2, 2)
        return [Team(0, sorted({min(2, most), min(6, most), *range(most, 0, -step)}))]
    works = [it.cycles([1]) for it in searches]
    starting = max(it.estimator.starting() for it in searches)
    cores = min(math.ceil(math.sqrt(sum(works) / starting) / 2) * 2, most)
    sizes = [1] * len(works)
    while sum(sizes) < cores:
        sizes[max(range(len(works)), key=lambda at: works[at] / sizes[at])] += 1
    filling = 2 * chip.costs.hbm_latency_ns * chip.megahertz / 1000 * (len(works) - 1)
    longest = max(work / size for work, size in zip(works, sizes, strict=True))
    if sum(sizes) > most or longest > sum(works) / cores + filling:
        return [Team(0, [cores])] * len(works)
    return [Team(sum(sizes[:at]), [size]) for at, size in enumerate(sizes)]


def cycles_of_nest(nest: Nest, chip: Chip) -> float:
    """An estimate, for a launch that runs it alone."""
    search = Search(nest, chip)
    return search.cycles(teams_for([search], chip)[0].sizes)


def gains_from_sharing(nest: Nest, chip: Chip) -> bool:
    """Whether the rows are so long and few that it may pay for cores to share each."""
    largest = nest.steps(max(nest.accesses(), key=nest.bytes_of).offset)
    together = _ADJACENT_ROWS if any(largest.get(axis) == 1 for axis in nest.parallel) else 1
    is_few = typical_volume(nest.parallel) < together * chip.vector_units
    gathers = any(nest.axes_of(nest.irregular(it.offset)) & set(nest.reduced) for _, it in nest.reads())
    return is_few and typical_volume(nest.reduced) * together >= (_LONG_GATHER if gathers else _LONG_ROW)


def is_plain_reduction(nest: Nest) -> bool:
    return len(nest.levels()) == 1 and not nest.writes_along_rows()


def rows(results: Sequence[Tensor], is_stored: IsStored) -> Launch:
    fused, chip = fuse(results, is_stored, walks=True), settings.chip()
    for nest in fused.nests:
        # Cores can share a row only if nothing else in their launch needs its total.
        if nest.reduced and not is_plain_reduction(nest) and _is_better_split(nest, chip):
            first = nest.totals()[nest.levels()[0][0]].tensor
            assert first
            raise MustStore(first) if len(results) == 1 else Unrelated
    return launch_of(fused)


def _is_better_split(nest: Nest, chip: Chip) -> bool:
    if not gains_from_sharing(nest, chip):
        return False
    search = Search(nest, chip)
    return search.best(teams_for([search], chip)[0].sizes, may_split=True).parts > 1


def launch_of(fused: Fused) -> Launch:
    kernels = RowKernels(fused.nests)
    return Launch(kernels.reads, kernels.writes, frozenset(fused.inlined), kernels)


def _write_nest(writer: KernelWriter, nest: Nest, tiling: Tiling, core: Any) -> None:
    """Each core takes a run of tiles, so that it touches few pages."""
    b, counts = writer.b, tiling.counts(nest.parallel)
    cores = b.let("cores", tiling.cores_for(ir.product(counts.values())))
    total = b.let("tiles", ir.product(counts.values()))
    tiles = Tiles(b, nest, tiling.order, tiling.extents, writer.params, tiling.keeping)
    with b.when(ir.both(core >= 0, core < ir.minimum(total, cores))):
        tiles.hold_constants()
        first, count = share_of(total, cores, core)
        first = b.let("first", first)
        if isinstance(total, int) and total >= _FEW_TILES * tiling.cores:
            outer, along = next(iter(counts.items()))
            each, extent = total // along, tiling.extents[outer]
            tiles.hold_row_data(outer, first // each * extent, (total // tiling.cores // each + 2) * extent)
        with b.loop(1 if ir.proves(total <= tiling.cores) else count, "tile", independent=True) as step:
            places = unflattened(b.let("tile", first + step), list(counts.values()))
            for (axis, along), place in zip(counts.items(), places, strict=True):
                bounded = 0 if along == 1 else ir.maximum(ir.minimum(place, along - 1), 0)
                tiles.starts[axis] = b.let("start", bounded * tiling.extents[axis])
            if nest.part is not None:
                axis, chunks = max(tiling.counts(nest.reduced).items(), key=lambda it: typical(it[1]))
                tiles.chunk_ranges[axis] = share_of(chunks, size_of(nest.part), tiles.starts[nest.part])
            tiles.write_all()
        b.current[:] = _without_unread_loads(b.current)


def _without_unread_loads(block: Sequence[ir.Stmt]) -> list[ir.Stmt]:
    """A table is loaded before the first tile, but the scalar unit may then find its indices in GM."""
    read = {it.buffer.root for it, mode in ir.accesses(tuple(block)) if mode is not ir.Mode.WRITE}

    def is_unread(stmt: ir.Stmt) -> bool:
        is_copy = isinstance(stmt, ir.Call) and stmt.op is copies.copy
        return is_copy and all(
            it.memory is Memory.UB and it not in read for it in ir.written_buffers((stmt,))
        )

    return [it for it in block if not is_unread(it)]
