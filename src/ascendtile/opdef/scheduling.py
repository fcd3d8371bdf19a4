"""From formulas to an operator's launches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.tensor import Program, Tensor
from ascendtile.tensor.programs import Step
from ascendtile.tensor.slices import Slice

from .specs import Launch, TensorSpec


@dataclass(frozen=True, slots=True)
class FusedKernel:
    """A launch's kernel, if it was made from formulas. It is lowered already, and takes flat tensors."""

    step: Step
    starts: tuple[int, ...]
    """Where it begins in each of the launch's tensors, as it may read just a slice of one."""

    @staticmethod
    def of(program: Program, step: Step) -> tuple["FusedKernel", tuple[Tensor, ...]]:
        """With the tensors whose memory it takes."""
        owners, starts = zip(*map(program.place_of, (*step.reads, *step.writes)), strict=True)
        return FusedKernel(step, starts), owners

    def step_for(self, sizes: Mapping[ir.Var, int]) -> Step:
        return self.step.for_sizes({it.name: value for it, value in sizes.items()})

    def run(self, arrays: Sequence[Any], sizes: Mapping[ir.Var, int], lines: Mapping[Any, Any]) -> None:
        """Reports give the values of `lines` in place of its keys."""
        kernel, own, *_ = self.step_for(sizes)
        spans = {**lines, **{key: lines.get(it, it) for key, it in own.spans.items()}}
        flats, tensors = (it.reshape(-1) for it in arrays), (*self.step.reads, *self.step.writes)
        parts = (
            flat[start : start + tensor.size] if isinstance(tensor.formula, Slice) else flat
            for flat, start, tensor in zip(flats, self.starts, tensors, strict=True)
        )
        symbols = {it.name: value for it, value in sizes.items()}
        kernel.launch_unchecked(dict(enumerate(parts)), symbols, own._replace(spans=spans))


def launches_of(
    inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec], results: Sequence[Tensor]
) -> list[Launch]:
    """The results read only the inputs' `tensor`s. What passes between the launches is scratch memory."""
    program, launches = Program([it.tensor for it in inputs], results), []
    specs = {it.tensor: it for it in inputs} | dict(zip(program.outputs, outputs, strict=True))
    for step in program.steps:
        for it in step.writes:
            specs.setdefault(it, TensorSpec(it.shape, it.dtype.name, name=f"{it.name} ({len(specs)})"))
        kernel, owners = FusedKernel.of(program, step)
        launches.append(Launch(kernel, [specs[it] for it in owners]))
    return launches
