"""Turns a formula into instructions, which take a tile a piece at a time through a few temporaries."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES
from ascendtile.hardware.dtypes import BF16, F16, F32
from ascendtile.passes.emitter import Emitter

from ..vector.operands import operands
from ..vector.overlap import may_overlap
from ..vector.repeats import RowValues, Source, elementwise, fill_view
from ..vector.staging import pieces
from ..vector.views import View, line, max_size, scratch_like
from .terms import Term, converted, filled

Formula = Callable[..., Term]
"""Takes the dtype of the result, which sets the precision that is needed, and then each source in float32."""

_PER_BLOCK = BLOCK_BYTES // F32.bytes
_DST = "dst"

Place = int | str | Term | ir.Const
"""The number of a temporary, the destination, a source, or a constant."""


@dataclass(frozen=True, slots=True)
class _Step:
    term: Term
    target: Place
    sources: tuple[Place, ...]
    mode: ir.Mode = ir.Mode.WRITE


class _Schedule:
    """Orders a formula's terms, fuses products into sums, and reuses the place of each value that is dead."""

    def __init__(self, result: Term, sources: Sequence[Term], under_dst: Collection[Term]) -> None:
        self.steps: list[_Step] = []
        self.temporaries = 0
        self._result, self._under_dst = result, under_dst
        self._places: dict[Term, Place] = {source: source for source in sources}
        self._reads: Counter[Term] = Counter()
        self._free: list[Place] = [_DST] if result.writes not in (F16, BF16) else []
        self._count_reads(result)
        self._compute(result)

    def _count_reads(self, term: Term) -> None:
        for operand in _terms(term.operands):
            self._reads[operand] += 1
            if self._reads[operand] == 1:
                self._count_reads(operand)

    def _compute(self, term: Term) -> None:
        if term in self._places:
            return
        product, addend = self._split_sum(term)
        needed = _terms((*product.operands, addend) if product else term.operands)
        # Computing the deepest operand first keeps the fewest values live.
        for operand in sorted(needed, key=lambda operand: -operand.depth):
            self._compute(operand)
        if product and self._fuse(term, product, addend):
            return
        if product:
            self._compute(product)
        sources = self._read(term.operands)
        self._add(_Step(term, self._take(term), sources))

    def _split_sum(self, term: Term) -> tuple[Term | None, Any]:
        """A product that only this sum reads, and what is added to it."""
        if term.instruction in ("Add", "Adds") and term.reads is F32:
            parts: tuple[Any, ...] = (*term.operands, *term.extra)
            for product, addend in (parts[::-1], parts):
                is_product = isinstance(product, Term) and product.instruction in ("Mul", "Muls")
                if is_product and product.reads is F32 and self._reads[product] == 1:
                    return product, addend
        return None, None

    def _fuse(self, term: Term, product: Term, addend: Any) -> bool:
        """Both fused instructions overwrite an operand: Axpy the addend, and FusedMulAdd a factor."""
        if product.instruction == "Muls":
            fused, choices = replace(product, instruction="Axpy"), [(addend, *product.operands)]
        else:
            fused = replace(product, instruction="FusedMulAdd")
            choices = [(*factors, addend) for factors in (product.operands, product.operands[::-1])]
        for choice in choices:
            if self._may_overwrite(choice[0], term):
                target, *sources = self._read(choice)
                self._free.remove(target)
                self._add(_Step(fused, target, tuple(sources), ir.Mode.UPDATE), term)
                return True
        return False

    def _may_overwrite(self, operand: Any, term: Term) -> bool:
        if not isinstance(operand, Term) or self._reads[operand] != 1:
            return False
        place = self._places[operand]
        return place == _DST or (isinstance(place, int) and term is not self._result)

    def _read(self, operands: Sequence[Term | ir.Const]) -> tuple[Place, ...]:
        for operand in _terms(operands):
            self._reads[operand] -= 1
            if not self._reads[operand] and self._places[operand] is not operand:
                self._free.append(self._places[operand])
        return tuple(self._places[each] if isinstance(each, Term) else each for each in operands)

    def _take(self, term: Term) -> Place:
        if term is self._result:
            return _DST
        holds_source = any(self._reads[source] for source in self._under_dst)
        usable = [place for place in self._free if place != _DST or not holds_source]
        if not usable:
            self.temporaries += 1
            return self.temporaries - 1
        self._free.remove(usable[-1])
        return usable[-1]

    def _add(self, step: _Step, term: Term | None = None) -> None:
        self.steps.append(step)
        self._places[term or step.term] = step.target


def _terms(operands: Sequence[Any]) -> list[Term]:
    return [operand for operand in operands if isinstance(operand, Term)]


def evaluate(b: Emitter, formula: Formula, dst: ir.Region, *sources: Any, widens_half: bool = True) -> None:
    """`dst = formula(*sources)`, computed in float32. A source is a tile or a scalar.

    Without `widens_half`, float16 is computed as it is. That suits only a formula that does not work on bits.
    """
    dtype = dst.dtype
    work = F16 if dtype is F16 and not widens_half else F32
    with operands(b, dst, *sources) as (target, *values):
        tiles = {Term("source"): value for value in values if isinstance(value, View)}
        widened = (term if dtype is work else converted(term, dtype, F32) for term in tiles)
        result = formula(dtype, *(next(widened) if isinstance(v, View) else filled(v) for v in values))
        under_dst = [term for term, view in tiles.items() if may_overlap(view, target)]
        schedule = _Schedule(result if dtype is work else converted(result, F32, dtype), [*tiles], under_dst)
        steps = [*map(_in_half, schedule.steps)] if work is F16 else schedule.steps
        constants = _constants(b, steps)
        staged = sum(not view.is_aligned for view in (target, *tiles.values()))
        size = b.piece_size(max_size(dst), schedule.temporaries * work.bytes + staged * dtype.bytes)
        with pieces(b, target, [*tiles.values()], dtype, size) as (out, *parts):
            places: dict[Place, View] = {_DST: out, **dict(zip(tiles, parts, strict=True))}
            places |= {number: scratch_like(b, out, work) for number in range(schedule.temporaries)}
            for step in steps:
                _issue(b, step, places, constants)


def _in_half(step: _Step) -> _Step:
    def narrowed(values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(ir.cast(value, F16) if isinstance(value, ir.Const) else value for value in values)

    term = replace(step.term, extra=narrowed(step.term.extra), reads=F16, writes=F16)
    return replace(step, term=term, sources=narrowed(step.sources))


def _constants(b: Emitter, steps: Sequence[_Step]) -> dict[ir.Const, View]:
    """A block that is full of each constant that is used as a tile. All the pieces share them."""
    values = dict.fromkeys(place for step in steps for place in step.sources if isinstance(place, ir.Const))
    if not values:
        return {}
    table = line(b, len(values) * _PER_BLOCK, F32, "constants")
    blocks = {value: table.part(col=at * _PER_BLOCK, cols=_PER_BLOCK) for at, value in enumerate(values)}
    for value, block in blocks.items():
        fill_view(b, block.viewed_as(value.dtype), value)
    return blocks


def _issue(b: Emitter, step: _Step, places: dict[Place, View], constants: dict[ir.Const, View]) -> None:
    term = step.term
    views = {place: places[place] for place in (step.target, *step.sources) if place in places}
    if all(view.is_dense for view in views.values()):
        views = {place: view.flat() for place, view in views.items()}
    target = views[step.target].viewed_as(term.writes)

    def source(place: Place) -> Source:
        if isinstance(place, ir.Const):
            return RowValues(constants[place].repeated(target.rows, _PER_BLOCK).viewed_as(term.reads))
        return views[place].viewed_as(term.reads)

    elementwise(b, term.instruction, target, [*map(source, step.sources)], *term.extra, mode=step.mode)
