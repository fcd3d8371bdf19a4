"""The steps of the torch graph that is being captured. Any launch may use this, as it needs no torch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from ascendtile.diagnostics import Error, Kind
from ascendtile.settings import overriding

ReplayStep = Callable[[], None]

_steps: ContextVar[list[ReplayStep] | None] = ContextVar("captured_steps", default=None)


def is_capturing() -> bool:
    """Whether this thread is inside `torch.npu.graph`, where the chip records launches and runs none."""
    return _steps.get() is not None


def record_launch(launch: ReplayStep) -> None:
    """Add `launch` to the graph being captured, if there is one. Only `replay()` calls it."""
    steps = _steps.get()
    if steps is not None:
        steps.append(launch)


def capturing(steps: list[ReplayStep]) -> AbstractContextManager[None]:
    if is_capturing():
        raise Error(Kind.ILLEGAL, "a graph is already being captured", remedy="end that capture first")
    return overriding(_steps, steps)
