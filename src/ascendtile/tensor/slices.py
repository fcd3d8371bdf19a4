"""The slices that the steps of an unrolled loop take from one tensor.

Each is passed to its kernel as a tensor of its own, with no copy. The steps then have no offset that tells
them apart, so one kernel serves them all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ascendtile import ir
from ascendtile.hardware import Chip

from .formulas import Formula, Map, Tensor, ancestry, defined, written_at
from .launches import IsStored, Launch, Scheduled
from .offsets import flattened
from .rewriting import Restatement

_FEWEST_STEPS = 4


@dataclass(frozen=True, slots=True, eq=False)
class Slice(Formula):
    """The elements of `source` from the `first` on, as they lie in memory."""

    source: Tensor
    first: int

    def parts(self) -> tuple[ir.Expr, ...]:
        return (ir.Load(self.source, (0,) * len(self.source.shape), self.source.dtype),)


def slices(result: Tensor, is_stored: IsStored) -> Launch | None:
    """It has no kernel. It only keeps the slice's readers behind the launch that writes the source."""
    if not isinstance(result.formula, Slice):
        return None
    return Launch((result.formula.source,), (result,), frozenset(), _no_kernels)


def _no_kernels(_: Chip) -> Iterator[Scheduled]:
    return iter(())


def slice_made_by(launch: Launch) -> Slice | None:
    formula = launch.writes[0].formula
    return formula if isinstance(formula, Slice) else None


def sliced_by_steps(outputs: Sequence[Tensor]) -> dict[Tensor, Restatement]:
    """Slices belong to different steps if reductions lie between the places where they are first used."""
    graph, siblings = ancestry(outputs), defaultdict(list)
    for tensor in graph:
        if (found := _run_of(tensor)) and found.source.size != tensor.size and tensor not in outputs:
            siblings[found.source, tensor.size].append((tensor, found))
    groups = [it for it in siblings.values() if len(it) >= _FEWEST_STEPS]
    steps, restated = _first_uses(graph) if groups else {}, {}
    for group in groups:
        if len({steps[tensor] for tensor, _ in group}) >= _FEWEST_STEPS:
            for tensor, (source, first) in ((it, (found.source, found.first)) for it, found in group):
                while (whole := _run_of(source)) and source not in outputs:
                    source, first = whole.source, first + whole.first
                with written_at(tensor.span):
                    part = defined(tensor.name, tensor.shape, tensor.dtype, Slice(source, first))
                restated[tensor] = Restatement(part, (part,))
    return restated


def _run_of(tensor: Tensor) -> Slice | None:
    formula = tensor.formula
    if not (isinstance(formula, Map) and isinstance(load := formula.value, ir.Load)):
        return None
    source = load.buffer
    if not (isinstance(source, Tensor) and isinstance(source.size + tensor.size, int)):
        return None
    apart = flattened(load.indices, source.shape).plus(flattened(formula.axes, tensor.shape), -1)
    is_run = not apart.terms and 0 <= apart.constant <= source.size - tensor.size
    return Slice(source, apart.constant) if is_run and source.dtype is tensor.dtype else None


def _first_uses(graph: Sequence[Tensor]) -> dict[Tensor, int]:
    """For each tensor, how many reductions come, one after the other, before it first meets another."""
    operands, depth = {it: it.operands for it in graph}, dict[Tensor, int]()
    for tensor in graph:
        depth[tensor] = max(map(depth.__getitem__, operands[tensor]), default=0)
        depth[tensor] += not isinstance(tensor.formula, Map | None)
    used: dict[Tensor, int] = {}
    for tensor in reversed(graph):
        own = used.setdefault(tensor, depth[tensor]) if len(operands[tensor]) == 1 else depth[tensor]
        for operand in operands[tensor]:
            used[operand] = min(used.get(operand, own), own)
    return used
