"""Formulas as a function of arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascendtile import settings
from ascendtile.device import arrays, profiling
from ascendtile.device.current import current_device
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import JITKernel

from .formulas import Tensor, ancestry, compute, written_at
from .launches import Launch
from .planning import plan


class Step(NamedTuple):
    kernel: JITKernel
    """It takes `reads` and `writes`, each as a flat tensor."""
    reads: tuple[Tensor, ...]
    writes: tuple[Tensor, ...]


class Program:
    """Call it with an array for each input. It returns a list, with a new array for each output."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs, self.outputs = tuple(inputs), _distinct(outputs)
        for tensor in ancestry(self.outputs):
            if tensor.formula is None and tensor not in self.inputs:
                raise Error(Kind.BINDING, f"{tensor.name} is read, but is not an input", tensor.span)
        launches = plan([it for it in self.outputs if it.size])
        self.steps = [Step(_compiled(it), it.reads, it.writes) for it in launches]

    def __call__(self, *arguments: Any) -> list[Any]:
        if len(arguments) != len(self.inputs):
            raise Error(Kind.ARGUMENT, f"the program takes {len(self.inputs)} tensors, not {len(arguments)}")
        views = list(map(_checked, self.inputs, arguments))
        held = {it: view.owner.reshape(-1) for it, view in zip(self.inputs, views, strict=True)}
        last_reader = {it: step for step in self.steps for it in step.reads}
        l2 = profiling.Handover()
        for step in self.steps:
            with l2.carried(held.values()):
                results = step.kernel(*(held[it] for it in step.reads))
            held |= zip(step.writes, results if len(step.writes) > 1 else [results], strict=True)
            for it in step.reads:
                if last_reader[it] is step and it not in self.outputs:
                    del held[it]
        return [
            held[it].reshape(it.shape) if it.size else current_device().allocate(it.shape, it.dtype, views)
            for it in self.outputs
        ]


def _distinct(outputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """An output that is an input, or an earlier output, becomes a copy."""
    found: list[Tensor] = []
    for it in outputs:
        with written_at(it.span):
            is_shared = it.formula is None or it in found
            found.append(
                compute(it.shape, lambda *at, source=it: source[at], name=it.name) if is_shared else it
            )
    return tuple(found)


def _checked(tensor: Tensor, argument: Any) -> arrays.Array:
    view = arrays.view(argument, tensor.name)
    if (view.dtype, tuple(view.shape)) != (tensor.dtype.name, tensor.shape):
        cause = (
            f"{tensor.name} must be {tensor.dtype} {tensor.shape}, but is {view.dtype} {tuple(view.shape)}"
        )
        raise Error(Kind.ARGUMENT, cause)
    return view


def _compiled(launch: Launch) -> JITKernel:
    """The first of the launch's kernels that fits the chip."""
    given = len(launch.reads) + len(launch.writes)
    overflow = None
    for scheduled in launch.kernels(settings.chip()):
        outputs, workspaces = range(len(launch.reads), given), range(given, len(scheduled.func.kernel.params))
        try:
            return JITKernel(
                scheduled.func,
                list(outputs),
                list(workspaces),
                pass_configs=scheduled.pass_configs,
                build=False,
            )
        except Error as error:
            if error.kind is not Kind.OVERFLOW:
                raise
            overflow = error
    assert overflow
    raise overflow
