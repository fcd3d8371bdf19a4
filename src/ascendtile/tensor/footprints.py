"""How much of UB a nest's tile takes, with two stages for each copy that a loop repeats."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import Chip
from ascendtile.hardware.dtypes import BOOL
from ascendtile.hardware.units import REPEAT_BYTES
from ascendtile.passes.options import SCRATCH_BYTES

from .formulas import Tensor
from .hoisting import Hoisting
from .nests import Index, Nest, Read, Term, Total, operands_of
from .operation_costs import needs_of
from .row_data import RowData
from .sizes import length_of, typical
from .staging import Access, Copy, Extents, distinct, staged_bytes
from .sweeps import Sweep, Sweeps, whole_rows
from .tiles import combines_whole_tiles, is_cut, uses_in

_WORD = 4
_BANK_BYTES = 2048
"""Room to move the large buffers to different banks."""
_SELECT_BYTES = 8192
"""CANN keeps so much of UB for Select."""


class _Pass(NamedTuple):
    """What is on the chip at one time: all of a nest, or what one pass over the chunks of a row needs."""

    reads: frozenset[Read]
    written: set[Tensor]
    element_bytes: int
    running_bytes: int = 0


class Footprint:
    def __init__(self, nest: Nest, order: Sequence[ir.Var], sweeps: Sweeps, chip: Chip) -> None:
        self.nest, self._order, self._uses = nest, order, uses_in(nest)
        terms = {var: nest.axes_of(var) for var, it in nest.values.items() if not isinstance(it, Read)}
        self._small = [(var, axes) for var, axes in terms.items() if axes != frozenset(nest.axes)]
        self._whole = set(terms) - {var for var, _ in self._small}
        written = [it.value for it in nest.writes]
        nodes = list(ir.walk((*map(operands_of, nest.values.values()), *written)))
        scratch = ((needs_of(it, chip).scratch, it) for it in nodes)
        self._piece_bytes = max((size for size, it in scratch if size and nest.axes_of(it)), default=0)
        self._chooses = any(
            isinstance(it, ir.Select) or getattr(it, "op", "") in ir.COMPARISONS for it in nodes
        )
        reused = [var.dtype.bytes for var, axes in self._small if axes and self._uses[var] > 1]
        self._spread_bytes = sum(reused) or _WORD * bool(self._small)
        self._totals = [nest.axes_of(var) for var in nest.totals()]
        self._homes, self._hoisting = sweeps.homes, Hoisting(nest)
        self._inputs = [
            Access(nest, read.offset, var.dtype.bytes) for var, read in nest.reads() if var in sweeps.inputs
        ]
        self._kept_reads = set(sweeps.inputs)
        self._row_data, self._cores = RowData(nest), chip.vector_units
        self._at_once = self._pass(Sweep(list(nest.totals()), nest.writes, list(nest.values)))
        self._passes = list(map(self._pass, sweeps.each))

    def _pass(self, sweep: Sweep) -> _Pass:
        nest = self.nest
        named = [var for var in sweep.computed if var in sweep.totals or self._is_held(var)]
        reads = frozenset(read for var, read in nest.reads() if var in set(sweep.computed) - self._kept_reads)
        loops = [(var, operands_of(nest.values[var])[0]) for var in named]
        live = max(self._live_bytes(loops, [it.value for it in sweep.writes]), default=0)
        return _Pass(
            reads, {it.tensor for it in sweep.writes}, live, sum(it.dtype.bytes for it in sweep.totals)
        )

    def bytes(self, extents: Extents, copies: Sequence[Copy], turned: int) -> tuple[float, float]:
        """With two stages for each store, and with one. `turned` is the size of an element to rearrange."""
        moving = {axis for axis in self.nest.axes if is_cut(axis, extents)}
        elements = math.prod(extents.values())
        small = sum(var.dtype.bytes * math.prod(extents[it] for it in axes) for var, axes in self._small)
        spread = self._spread_bytes if sum(length > 1 for length in extents.values()) > 2 else 0
        is_running = combines_whole_tiles(self.nest, self._order, extents)
        gathered = max((it.members[0].tensor.dtype.bytes for it in copies if it.staging.spanned), default=0)
        sizes = [
            (it, staged_bytes(it.staging, extents, it.members[0].tensor.dtype.bytes))
            for it in distinct(copies)
        ]
        fixed = [(it.staging, size) for it, size in sizes if not it.staging.is_repeated(moving)]
        steady, tables = (
            sum(size for it, size in fixed if bool(it.spanned) is kind) for kind in (False, True)
        )
        repeated = [(it.members[0], size) for it, size in sizes if it.staging.is_repeated(moving)]
        # A narrow constant is dead once it has been widened.
        always = small + (steady if steady > small else 0) + sum(self._hoisting.values(extents).values())
        always += self._scratch(extents, turned) + elements * (turned + spread + gathered) + tables
        chunks = math.prod(-(-typical(length_of(axis)) // extents[axis]) for axis in self.nest.reduced)
        always += chunks * elements * sum(it.dtype.bytes for it in set(self._homes.values()))
        if (axis := self._row_data.axis) is not None:
            always += self._row_data.bytes(typical(length_of(axis)) // self._cores + 2 * extents[axis])
        for access in self._inputs:
            row = whole_rows(self.nest, extents)
            stages = 1 if (access.axes & moving) <= set(self.nest.reduced) else 2
            always += stages * staged_bytes(access.staged(row), row, access.item_bytes)
        needs = []
        for it in [self._at_once] if moving.isdisjoint(self.nest.reduced) else self._passes:
            loads = sum(size for first, size in repeated if isinstance(first, Read) and first in it.reads)
            stores = sum(size for first, size in repeated if first.tensor in it.written)
            work = elements * (it.element_bytes + it.running_bytes * is_running)
            needs.append((always + work + 2 * loads + 2 * stores, always + work + 2 * loads + stores))
        return max(need for need, _ in needs), max(need for _, need in needs)

    def _scratch(self, extents: Extents, turned: int) -> int:
        """A row is folded to a repeat before it is reduced."""
        rows = max((math.prod(extents[it] for it in axes) for axes in self._totals), default=0)
        elements = math.prod(extents.values())
        # An op that is short of room takes its tile in pieces, which costs less than cutting a row would.
        most = 2 * SCRATCH_BYTES if self.nest.reduced else 6 * SCRATCH_BYTES
        pieces = max(
            min(elements * self._piece_bytes, most), min(elements * 2 * _WORD, SCRATCH_BYTES) * (turned > 0)
        )
        return (
            min(rows * REPEAT_BYTES, SCRATCH_BYTES // 2)
            + _SELECT_BYTES * self._chooses
            + pieces
            + _BANK_BYTES
        )

    def _is_held(self, var: ir.Var) -> bool:
        is_named = self._uses[var] > 1 or var in self._homes or isinstance(self.nest.values[var], Index)
        return var in self._whole and is_named and var.dtype is not BOOL

    def _live_bytes(
        self, named: Sequence[tuple[ir.Var, ir.Expr]], written: Sequence[ir.Expr]
    ) -> Iterator[int]:
        """For each `T.Parallel` over the whole tile, from the last back, what one element then takes."""
        nest, loops = self.nest, [*named, *((None, it) for it in written)]
        later: set[ir.Var] = set()
        for var, value in reversed(loops):
            later |= set(self._held_in(value))
            is_summed = var is not None and isinstance(nest.values[var], Total)
            is_last_step_in_place = var is None and value.dtype.bits >= 32
            # The last step writes the loop's own buffer, which can also take a step that comes before it.
            needed = self._temporaries(value) - (not is_summed and (var is not None or is_last_step_in_place))
            yield sum(it.dtype.bytes for it in later if it not in self._homes) + max(needed, 0) * max(
                value.dtype.bytes, _WORD
            )
            later.discard(var)

    def _held_in(self, value: ir.Expr) -> Iterator[ir.Var]:
        for var in ir.variables(value) & self._whole:
            yield from [var] if self._is_held(var) else self._held_in(operands_of(self.nest.values[var])[0])

    def _temporaries(self, value: Any) -> int:
        """The tiles that it takes to compute a value, with its own: Sethi and Ullman's number."""
        if isinstance(value, ir.Var):
            inlined = self.nest.values.get(value)
            is_inlined = isinstance(inlined, Term) and value in self._whole and not self._is_held(value)
            return self._temporaries(inlined.value) if is_inlined and isinstance(inlined, Term) else 0
        parts = [getattr(value, name) for name in ir.child_fields(type(value))]
        needs = sorted((self._temporaries(it) for it in parts), reverse=True)
        return max((need + at for at, need in enumerate(needs) if need), default=min(len(parts), 1))
