"""How much of UB a nest's tile takes, with two stages for each copy that a loop repeats."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.hardware.dtypes import BOOL
from ascendtile.hardware.units import REPEAT_BYTES
from ascendtile.passes.options import SCRATCH_BYTES

from .nests import Index, Nest, Read, Term, Total, operands_of
from .staging import Copy, Extents, distinct, staged_bytes
from .tiles import is_cut, uses_in

_PLAIN = frozenset({"+", "-", "*", "/", "min", "max", "abs", "exp", "sqrt", "rsqrt", "log"})
_WORD = 4
_SELECT_BYTES = 8192
"""CANN keeps so much of UB for Select."""


def is_formula(node: ir.Node) -> bool:
    """Whether an operation takes many instructions, and scratch."""
    if not isinstance(node, ir.Binary | ir.Unary) or node.dtype is BOOL:
        return False
    is_square = isinstance(node, ir.Binary) and node.op == "pow" and node.right == ir.const(2, node.dtype)
    return node.op not in _PLAIN and not is_square


class Footprint:
    def __init__(self, nest: Nest) -> None:
        self.nest, self._uses, self._everything = nest, uses_in(nest), frozenset(nest.axes)
        terms = [var for var, it in nest.values.items() if not isinstance(it, Read)]
        self._small = [(var, nest.axes_of(var)) for var in terms if nest.axes_of(var) != self._everything]
        self._whole = {var for var in terms if nest.axes_of(var) == self._everything}
        roots = (*map(operands_of, nest.values.values()), *(it.value for it in nest.writes))
        nodes = list(ir.walk(roots))
        self._has_formulas = any(map(is_formula, nodes))
        self._chooses = self._has_formulas or any(isinstance(it, ir.Select) for it in nodes)
        self._element_bytes = max(self._live_bytes(), default=0)
        reused = [var.dtype.bytes for var, axes in self._small if axes and self._uses[var] > 1]
        self._spread_bytes = sum(reused) or _WORD * bool(self._small)
        self._totals = [nest.axes_of(var) for var in nest.totals()]

    def bytes(self, extents: Extents, copies: Sequence[Copy], turned: int) -> float:
        """`turned` is the size of an element, if some copy is not laid out as the tile is."""
        moving = {axis for axis in self.nest.axes if is_cut(axis, extents)}
        steady, repeated, elements = 0.0, 0.0, math.prod(extents.values())
        tables = 0.0
        for staging, members in distinct(copies):
            size = staged_bytes(staging, extents, members[0].tensor.dtype.bytes)
            if not moving.isdisjoint(staging.axes):
                repeated += 2 * size
            elif staging.spanned:
                tables += size
            else:
                steady += size
        small = sum(var.dtype.bytes * math.prod(extents[it] for it in axes) for var, axes in self._small)
        # A row's value is spread over a block, and a row is folded to a repeat.
        rows = max((math.prod(extents[it] for it in axes) for axes in self._totals), default=0)
        scratch = min(rows * REPEAT_BYTES, SCRATCH_BYTES // 2) + _SELECT_BYTES * self._chooses
        scratch += min(elements * 2 * _WORD, SCRATCH_BYTES) * (self._has_formulas or turned > 0)
        spread = self._spread_bytes if sum(length > 1 for length in extents.values()) > 2 else 0
        gathered = max((it.members[0].tensor.dtype.bytes for it in copies if it.staging.spanned), default=0)
        work = elements * (self._element_bytes + turned + spread + gathered) + tables
        # A narrow constant is dead once it has been widened.
        return repeated + small + scratch + work + (steady if steady > small else 0)

    def _is_held(self, var: ir.Var) -> bool:
        return (
            var in self._whole
            and (self._uses[var] > 1 or isinstance(self.nest.values[var], Index))
            and var.dtype is not BOOL
        )

    def _live_bytes(self) -> Iterator[int]:
        """For each `T.Parallel` over the whole tile, from the last back, what one element then takes."""
        nest = self.nest
        named = [(var, it) for var, it in nest.values.items() if isinstance(it, Total) or self._is_held(var)]
        loops = [(var, operands_of(it)[0]) for var, it in named] + [(None, it.value) for it in nest.writes]
        later: set[ir.Var] = set()
        for var, value in reversed(loops):
            later |= set(self._held_in(value))
            is_summed = var is not None and isinstance(nest.values[var], Total)
            is_last_step_in_place = var is None and value.dtype.bits >= 32
            # The last step writes the loop's own buffer, which can also take a step that comes before it.
            needed = self._temporaries(value) - (not is_summed and (var is not None or is_last_step_in_place))
            yield sum(it.dtype.bytes for it in later) + max(needed, 0) * max(value.dtype.bytes, _WORD)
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
