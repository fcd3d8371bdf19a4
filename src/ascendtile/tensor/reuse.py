"""One kernel for all the launches that differ only in their lines and in their tensors' names."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Span, warn
from ascendtile.jit import JITKernel
from ascendtile.jit.lowering import environment
from ascendtile.jit.source_map import OWN_LABELS, Labels
from ascendtile.recent import Recent

from .formulas import Tensor, fields_of
from .launches import Launch
from .sizes import is_symbol

_KERNELS_KEPT = 1024


class _Outline(NamedTuple):
    """A launch's formulas, as their structure and their labels. Equal structures have matching labels."""

    structure: Hashable
    spans: list[Span | None]
    names: list[str]


_kernels = Recent[tuple[JITKernel, _Outline]](_KERNELS_KEPT)


def reused(
    launch: Launch, make: Callable[[Launch], JITKernel], version: Hashable = None
) -> tuple[JITKernel, Labels]:
    """The kernel of an earlier launch that is alike, with this one's labels; or else a new kernel.

    `version` tells apart the kernels that are made of one launch.
    """
    outline = _outline_of(launch)
    kernel, first = _kernels.get((outline.structure, version, environment()), lambda: (make(launch), outline))
    if first is outline:
        return kernel, OWN_LABELS
    labels = Labels(
        dict(zip(first.spans, outline.spans, strict=True)),
        dict(zip(reversed(first.names), reversed(outline.names), strict=True)),
    )
    for warning in kernel.artifact.lowered.warnings:
        warn(replace(warning, span=labels.span(warning.span)))
    return kernel, labels


def _outline_of(launch: Launch) -> _Outline:
    """It follows the fields of the formulas, so it covers every kind. The results' names name the kernel."""
    if launch.stage_of:
        whole, stage = launch.stage_of
        outline = _outline_of(whole)
        return outline._replace(structure=(outline.structure, stage))
    numbers: dict[ir.Var | Tensor, int] = {}
    spans: dict[Span | None, int] = {}
    parts: list[Any] = [tuple(it.name for it in launch.writes)]
    pending: list[Any] = [launch.writes, launch.reads]
    reads = set(launch.reads)
    while pending:
        value = pending.pop()
        kind: type = type(value)
        parts.append(kind)
        if issubclass(kind, ir.Var | Tensor):
            is_known = value in numbers
            parts.append(numbers.setdefault(value, len(numbers)))
            if is_known:
                continue
        if kind is Tensor:
            pending += value.shape, value.dtype
            pending += () if value in reads else (value.span, value.formula)
        elif isinstance(value, Span):
            parts.append(spans.setdefault(value, len(spans)))
        elif (names := fields_of(kind)) is not None:
            pending += [getattr(value, it) for it in names if not (it == "name" and issubclass(kind, ir.Var))]
        elif isinstance(value, tuple | list | dict):
            parts.append(len(value))
            pending += value.items() if isinstance(value, dict) else value
        elif isinstance(value, float):
            parts.append(value.hex())  # The two zeros are equal, and a NaN is not even equal to itself.
        else:
            parts.append(value if isinstance(value, Hashable) else object())
    labels = [it.name for it in numbers if isinstance(it, Tensor)]
    # A call gives its symbols by name.
    parts += (it.name for it in numbers if isinstance(it, ir.Var) and is_symbol(it))
    return _Outline(tuple(parts), list(spans), labels)
