"""Gives a project's kernel its arguments: tensors, lists of them, the workspace and the tiling data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from ascendtile.ascendc.kernel import AscendCKernel
from ascendtile.device import arrays
from ascendtile.device.arrays import Array
from ascendtile.device.base import WholeBlocks
from ascendtile.device.outputs import FreshOutput, watching
from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef.info import Presence
from ascendtile.opdef.padding import fresh_output

from . import codes
from .calls import allocate, as_bytes
from .definitions import Definition, Parameter
from .kernels import parameter_names
from .nodes import HostNode, HostTensor
from .planning import Tiling

WHOLE_BLOCKS = "// ascendtile: these kernels move whole blocks, and so may reach into a tensor's padding."
"""The line by which an exported TIK kernel asks to be checked as its source is."""
# A computed shape is its rank and eight extents. A bit of the first word says that they are 64 bits wide.
_SHAPE_WORDS, _WIDE = 9, 1 << 31


@dataclass(frozen=True, slots=True)
class PreparedCall:
    """A call that is ready to launch."""

    node: HostNode
    combination: int
    tiling: Tiling | None
    """None if every output is empty, so that nothing runs."""
    is_deterministic: bool
    """The mode that the tiling was chosen in, which the kernel's build must share."""


def launch(
    definition: Definition,
    kernel: AscendCKernel,
    plan: PreparedCall,
    memory: Sequence[Sequence[Any]],
    fresh: Collection[int],
    in_repository: bool,
) -> dict[int, tuple[int, ...]]:
    """`memory` has the arrays of each input and output; those of the outputs in `fresh` hold nothing yet.

    Returns the shapes that the kernel computed, by output.
    """
    assert plan.tiling
    names, first_output = parameter_names(definition), len(definition.inputs)
    parameters, groups = (*definition.inputs, *definition.outputs), (*plan.node.inputs, *plan.node.outputs)
    arguments: list[Any] = []
    reached: dict[str, Array] = {}
    unwritten: dict[int, list[FreshOutput]] = {}
    for at, (parameter, tensors, values) in enumerate(zip(parameters, groups, memory, strict=True)):
        labels = (
            [f"{names[at]}[{index}]" for index in range(len(values))] if parameter.is_list else [names[at]]
        )
        if parameter.initial:
            _initialise(parameter, plan.combination, tensors, values)
        elif at - first_output in fresh:
            unwritten[at - first_output] = [
                fresh_output(value, one.origin_shape, one.origin_format, one.format)
                for one, value in zip(tensors, values, strict=True)
            ]
        if parameter.is_list:
            views = [arrays.view(value, label) for value, label in zip(values, labels, strict=True)]
            reached |= zip(labels, views, strict=True)
            arguments.append(_describe_list(tensors, views))
        else:
            arguments.append(values[0] if values else None)
    computed = [at for at, output in enumerate(definition.outputs) if output.shape_is_computed]
    shapes = np.zeros((len(computed), _SHAPE_WORDS), np.uint64)
    size, arch = plan.tiling.workspace_bytes, kernel.chip.arch
    room = max(size + arch.unreported_workspace_bytes, arch.system_workspace_bytes)
    workspace = allocate("the workspace", [room], "uint8") if size else None
    # CANN rounds the tiling data up to whole words.
    data = np.frombuffer(plan.tiling.data + bytes(-len(plan.tiling.data) % 8), np.uint8)
    arguments += [shapes, workspace] if computed else [workspace]
    if not kernel.is_static:
        arguments.append(data)
    passed = [name for name, values in zip(names, memory, strict=False) if values]
    outputs = [name for name in names[first_output : len(memory)] if name in passed]
    is_low_level = kernel.has_line(WHOLE_BLOCKS)
    roles = {
        "whole_blocks": WholeBlocks(passed, outputs) if is_low_level else None,
        "indirect": reached,
        "workspaces": names[-2:-1],
        "with_slack": _with_slack(memory, first_output) if in_repository else (),
    }
    with watching([output for group in unwritten.values() for output in group]):
        try:
            kernel.launch(arguments, plan.tiling.blocks, **roles)
        except Error as error:
            _explain_workspace(error, workspace, size, arch.system_workspace_bytes)
            raise
        results = {
            at: _read_shape(definition.outputs[at], row, plan.node.outputs[at])
            for at, row in zip(computed, shapes.tolist(), strict=True)
            if plan.node.outputs[at]
        }
        for at in results.keys() & unwritten.keys():
            unwritten[at][0].shape = results[at]
        _excuse_unused(definition, unwritten, sum(map(bool, plan.node.outputs)), in_repository)
    return results


def _with_slack(memory: Sequence[Sequence[Any]], first_output: int) -> list[int]:
    """The addresses of all tensors but scalar outputs, whose overrun more likely means a forgotten shape."""
    views = ((at, arrays.view(value, "a tensor")) for at, group in enumerate(memory) for value in group)
    return [view.address for at, view in views if at < first_output or view.shape]


def _excuse_unused(
    definition: Definition, fresh: Mapping[int, Sequence[FreshOutput]], present: int, in_repository: bool
) -> None:
    """Many operators have an output that only some calls ask for. Repositories seldom declare it optional.

    `present` counts the outputs that the call has. A kernel that writes none of them has no such excuse.
    """
    idle = {at for at, group in fresh.items() if group and all(output.is_untouched for output in group)}
    for at in idle:
        is_optional = definition.outputs[at].presence is Presence.OPTIONAL
        for output in fresh[at]:
            output.may_be_unused = len(idle) < present and (is_optional or in_repository)


def _initialise(
    output: Parameter, combination: int, tensors: Sequence[HostTensor], values: Sequence[Any]
) -> None:
    number = Decimal(output.initial[combination if combination < len(output.initial) else 0])
    for tensor, value in zip(tensors, values, strict=True):
        element = np.array(float(number) if "float" in tensor.dtype else int(number))
        element = element.astype(codes.host_dtype(tensor.dtype))
        if arrays.is_torch_tensor(value):
            value.detach().fill_(element.item())
        else:
            as_bytes(value)[: element.nbytes * int(np.prod(tensor.shape))].view(element.dtype)[:] = element


def _describe_list(tensors: Sequence[HostTensor], views: Sequence[Array]) -> np.ndarray:
    """Pack a list for `ListTensorDesc`. It has one rank, so shorter shapes are padded with leading ones."""
    rank = max((len(tensor.shape) for tensor in tensors), default=0)
    words = []
    for index, tensor in enumerate(tensors):
        extents = [*[1] * (max(rank, 1) - len(tensor.shape)), *tensor.shape]
        words += [rank | (index or len(tensors)) << 32, *extents]
    return np.array([8 * (1 + len(words)), *words, *(view.address for view in views)], np.uint64)


def _read_shape(output: Parameter, row: Sequence[int], tensors: Sequence[HostTensor]) -> tuple[int, ...]:
    rank = row[0] & ~_WIDE
    shape = tuple(row[1 : 1 + rank])
    if rank >= _SHAPE_WORDS or np.prod(shape, dtype=object) > np.prod(tensors[0].shape, dtype=object):
        cause = f"{output.name} cannot hold the kernel's result, of rank {rank} and shape {list(shape)}"
        raise Error(Kind.SHAPE, cause, output.span)
    return shape


def _explain_workspace(error: Error, workspace: np.ndarray | None, size: int, reserved: int) -> None:
    """Add a remedy if the kernel overran a workspace that has no room for the user's part."""
    address = error.diagnostic.gm_address
    if error.kind is not Kind.OUT_OF_BOUNDS or workspace is None or address is None:
        return
    if workspace.size <= reserved and 0 <= address - workspace.ctypes.data <= reserved:
        remedy = (
            f"the tiling function asks for {size} bytes of workspace, but the first {reserved >> 20} MiB "
            "are the system's; add GetLibApiWorkSpaceSize()"
        )
        error.diagnostic = replace(error.diagnostic, remedy=remedy)
