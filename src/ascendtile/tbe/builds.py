"""What a TBE interface function leaves behind. It returns nothing, and builds its kernel as a side effect."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascendtile.diagnostics import Span
from ascendtile.diagnostics.source import caller
from ascendtile.language import PrimFunc
from ascendtile.settings import overriding
from ascendtile.tensor import Tensor

from .platform import Platform, current


@dataclass(frozen=True, slots=True, kw_only=True)
class Build:
    name: str
    platform: Platform = field(default_factory=current)
    span: Span | None = field(default_factory=caller)


@dataclass(frozen=True, slots=True, kw_only=True)
class FormulaBuild(Build):
    """From the DSL's `build`."""

    tensors: tuple[Tensor, ...]
    """The inputs' placeholders, and then the results."""


class Parameter(NamedTuple):
    """A tensor in GM, as the kernel declares it."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    workspace: int | None = None
    """If it is a workspace, its place among those whose sizes a tiling function gives."""


@dataclass(frozen=True, slots=True, kw_only=True)
class KernelBuild(Build):
    """From TIK's `BuildCCE`."""

    func: PrimFunc
    """It takes the inputs and then the outputs, each as a flat tensor."""
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    flowtable: tuple[Parameter, ...] = ()
    """The parameters after those, which a tiling function must fill or size. A scalar has the shape `()`.

    If there are any, `func` also takes the number of blocks that do any work, last.
    """
    compile_info: Mapping[str, Any] = field(default_factory=dict)
    """The file's notes for its tiling function."""


_captured: ContextVar[list[Build] | None] = ContextVar("builds", default=None)


@contextmanager
def capturing() -> Iterator[list[Build]]:
    """Gives the list to which the builds of the block are added."""
    builds: list[Build] = []
    with overriding(_captured, builds):
        yield builds


def record(build: Build) -> None:
    """A build that nothing captures is dropped, as when a file is run as a script."""
    if (builds := _captured.get()) is not None:
        builds.append(build)
