"""From formulas to an operator's launches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascendtile import ir, settings
from ascendtile.diagnostics import Span
from ascendtile.tensor import Program, Tensor, placeholder
from ascendtile.tensor.fusing import Fused
from ascendtile.tensor.nests import Nest, Write
from ascendtile.tensor.offsets import flattened
from ascendtile.tensor.programs import Step
from ascendtile.tensor.rows import launch_of
from ascendtile.tensor.sizes import axis_of, fixed, normalised
from ascendtile.tensor.slices import Slice

from . import dims
from .layout_formulas import Panels
from .specs import Launch, TensorSpec


@dataclass(frozen=True, slots=True)
class FusedKernel:
    """A launch's kernel, if it was made from formulas. It is lowered already, and takes flat tensors."""

    step: Step
    starts: tuple[int, ...]
    """Where it begins in each of the launch's tensors, as it may read just a slice of one."""

    def run(self, arrays: Sequence[Any], sizes: Mapping[ir.Var, int], lines: Mapping[Any, Span]) -> None:
        """Reports give the values of `lines` in place of its keys."""
        own = self.step.labels
        spans = {**lines, **{key: lines.get(it, it) for key, it in own.spans.items()}}
        flats, tensors = (it.reshape(-1) for it in arrays), (*self.step.reads, *self.step.writes)
        parts = (
            flat[start : start + tensor.size] if isinstance(tensor.formula, Slice) else flat
            for flat, start, tensor in zip(flats, self.starts, tensors, strict=True)
        )
        symbols = {it.name: value for it, value in sizes.items()}
        self.step.kernel.launch_unchecked(dict(enumerate(parts)), symbols, own._replace(spans=spans))


def launches_of(
    inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec], results: Sequence[Tensor]
) -> list[Launch]:
    """The results read only the inputs' `tensor`s. What passes between the launches is scratch memory."""
    program, launches = Program([it.tensor for it in inputs], results), []
    specs = {it.tensor: it for it in inputs} | dict(zip(program.outputs, outputs, strict=True))
    for step in program.steps:
        for it in step.writes:
            specs.setdefault(it, TensorSpec(it.shape, it.dtype.name, name=f"{it.name} ({len(specs)})"))
        owners, starts = zip(*map(program.place_of, (*step.reads, *step.writes)), strict=True)
        launches.append(Launch(FusedKernel(step, starts), [specs[it] for it in owners]))
    return launches


def clear_padding(spec: TensorSpec) -> list[Launch]:
    """Writes zeros to the padding of a kernel's output, and leaves the rest. A formula would write it all."""
    if not (spec.is_heavy and (panels := Panels(spec)).is_padded):
        return []
    target = placeholder("padding", panels.shape, spec.dtype)
    nests = [_clearing(target, *box) for box in _padding_boxes(panels) if 0 not in box[1]]
    return (
        [Launch(next(launch_of(Fused(nests, set())).kernels(settings.chip())).func, [spec])] if nests else []
    )


def _padding_boxes(panels: Panels) -> Iterator[tuple[dims.Shape, dims.Shape]]:
    """The start and the shape of each. They do not overlap, as different cores write them."""
    outer, count, inner, height, c0 = panels.shape
    spare = fixed(ir.simplify(count * c0 - panels.cols))
    yield (0, count - 1, 0, 0, c0 - spare), (outer, 1, inner, panels.rows, spare)
    yield (0, 0, 0, panels.rows, 0), (outer, count, inner, fixed(normalised(height - panels.rows)), c0)


def _clearing(target: Tensor, starts: dims.Shape, shape: dims.Shape) -> Nest:
    axes = [0 if dims.is_one(size) else axis_of(size) for size in shape]
    offset = flattened([start + axis for start, axis in zip(starts, axes, strict=True)], target.shape)
    zeros = Write(target, offset, ir.const(0, target.dtype))
    return Nest([it for it in axes if isinstance(it, ir.Var)], writes=[zeros])
