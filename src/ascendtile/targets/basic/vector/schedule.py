"""Orders a formula's steps, fuses products into sums, and reuses the place of each value that is dead."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir

from .terms import Step


class Placed(NamedTuple):
    """A step and the places of its tiles. A place is named by a source, or by the step that first took it."""

    step: Step
    target: Step
    sources: tuple[Step | ir.Expr, ...]
    mode: ir.Mode = ir.Mode.WRITE


class Schedule:
    """The destination, which `result` names, serves as a temporary once the sources `under_dst` are dead."""

    def __init__(
        self, result: Step, sources: Collection[Step], under_dst: Collection[Step], fuses: bool
    ) -> None:
        self._fuses = fuses
        self.steps: list[Placed] = []
        self.temporaries: list[Step] = []
        self._result, self._sources, self._under_dst = result, sources, under_dst
        self._places = {source: source for source in sources}
        self._reads: Counter[Step] = Counter()
        self._free = [result]
        self._count_reads(result)
        self._compute(result)

    def _count_reads(self, step: Step) -> None:
        for operand in _steps(step.operands):
            self._reads[operand] += 1
            if self._reads[operand] == 1:
                self._count_reads(operand)

    def _compute(self, step: Step) -> None:
        if step in self._places:
            return
        product, addend = self._split_sum(step)
        needed = _steps((*product.operands, addend) if product else step.operands)
        # Computing the deepest operand first keeps the fewest values live.
        for operand in sorted(needed, key=lambda operand: -operand.depth):
            self._compute(operand)
        if product and self._fuse(step, product, addend):
            return
        if product:
            self._compute(product)
        sources = self._read(step.operands)
        self._add(step, Placed(step, self._take(step), sources))

    def _split_sum(self, step: Step) -> tuple[Step | None, Any]:
        """A product of floats that only this sum reads, and what is added to it."""
        if self._fuses and step.instruction in ("Add", "Adds") and step.reads.is_float:
            parts: tuple[Any, ...] = (*step.operands, *step.extra)
            for product, addend in (parts[::-1], parts):
                is_product = isinstance(product, Step) and product.instruction in ("Mul", "Muls")
                if is_product and product.reads is step.reads and self._reads[product] == 1:
                    return product, addend
        return None, None

    def _fuse(self, step: Step, product: Step, addend: Any) -> bool:
        """Both fused instructions overwrite an operand: Axpy the addend, and FusedMulAdd a factor."""
        if product.instruction == "Muls":
            fused, choices = replace(product, instruction="Axpy"), [(addend, *product.operands)]
        else:
            fused = replace(product, instruction="FusedMulAdd")
            choices = [(*factors, addend) for factors in (product.operands, product.operands[::-1])]
        for choice in choices:
            if self._may_overwrite(choice[0], step):
                target, *sources = self._read(choice)
                self._free.remove(target)
                self._add(step, Placed(fused, target, tuple(sources), ir.Mode.UPDATE))
                return True
        return False

    def _may_overwrite(self, operand: Any, step: Step) -> bool:
        if not isinstance(operand, Step) or operand in self._sources or self._reads[operand] != 1:
            return False
        return step is not self._result or self._places[operand] is self._result

    def _read(self, operands: Sequence[Step | ir.Expr]) -> tuple[Any, ...]:
        for operand in _steps(operands):
            self._reads[operand] -= 1
            if not self._reads[operand] and operand not in self._sources:
                self._free.append(self._places[operand])
        return tuple(self._places[it] if isinstance(it, Step) else it for it in operands)

    def _take(self, step: Step) -> Step:
        if step is self._result:
            return step
        holds_source = any(self._reads[source] for source in self._under_dst)
        for place in reversed(self._free):
            if place.dtype.bits == step.dtype.bits and not (holds_source and place is self._result):
                self._free.remove(place)
                return place
        self.temporaries.append(step)
        return step

    def _add(self, step: Step, placed: Placed) -> None:
        self.steps.append(placed)
        self._places[step] = placed.target


def _steps(operands: Sequence[Any]) -> list[Step]:
    return [operand for operand in operands if isinstance(operand, Step)]
