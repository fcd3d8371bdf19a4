"""From a parsed kernel to Ascend C, under the switches that are in force."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ascendtile import ir, passes, settings, targets
from ascendtile.codegen import Program, generate
from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator.variables import Choice
from ascendtile.hardware import find_chip
from ascendtile.hardware.names import spellings
from ascendtile.language import PrimFunc

TARGETS = ("auto", "ascendc", "pto")


@dataclass(frozen=True, slots=True)
class Artifact:
    lowered: passes.Lowered
    program: Program

    @property
    def kernel_source(self) -> str:
        """One self-contained file of Ascend C, whose entry is `extern "C" void call(...)`."""
        return self.program.source


default_configs: ContextVar[Mapping[Any, Any] | None] = ContextVar("configs", default=None)
"""Pass configs for every kernel that is compiled while they are set. A kernel's own override them."""
_observers: list[Callable[[Artifact], None]] = []


@contextmanager
def observing(observer: Callable[[Artifact], None]) -> Iterator[None]:
    """Show `observer` each kernel that this process lowers meanwhile."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def environment() -> tuple[Any, ...]:
    """The settings on which the result of a compilation depends, besides its arguments."""
    return settings.chip(), settings.device(), _upstream_defaults(), repr(default_configs.get())


def _upstream_defaults() -> bool:
    return Choice("ASCENDTILE_DEFAULTS", ("ascendtile", "upstream")).read() == "upstream"


def parsed(func: Any) -> ir.Kernel:
    if not isinstance(func, PrimFunc):
        remedy = "decorate the kernel with @T.prim_func, and return it from its factory"
        raise Error(Kind.ARGUMENT, f"a @T.prim_func is needed, not {type(func).__name__}", remedy=remedy)
    return func.kernel


def lower(
    func: PrimFunc,
    target: str = "auto",
    target_host: Any = None,
    platform: str = "auto",
    *,
    pass_configs: Mapping[Any, Any] | None = None,
    outputs: Collection[ir.Buffer] = (),
    workspaces: Collection[ir.Buffer] = (),
) -> Artifact:
    """Generate a kernel's Ascend C without building it."""
    kernel = parsed(func)
    if target not in TARGETS:
        raise Error(Kind.CONFIG, f"unknown target {target!r}", remedy=f"use one of {', '.join(TARGETS)}")
    chip = settings.chip()
    # A name of the current chip's family does not change the chip.
    if platform != "auto" and str(platform).strip().lower() not in spellings(chip):
        chip = find_chip(platform)
    switches = {**passes.read_configs(default_configs.get()), **passes.read_configs(pass_configs)}
    options = passes.resolve_options(kernel, chip, switches, _upstream_defaults(), outputs, workspaces)
    return lower_with(kernel, options)


def lower_with(kernel: ir.Kernel, options: passes.Options) -> Artifact:
    lowered = passes.lower(kernel, options, targets.target_for(options.chip))
    artifact = Artifact(lowered, generate(lowered.kernel))
    for observer in _observers:
        observer(artifact)
    return artifact
