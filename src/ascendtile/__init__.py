"""Write Ascend NPU operators in TileLang or Ascend C, and run them on any CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from .diagnostics import Error, KernelWarning
from .version import __version__

if TYPE_CHECKING:
    from .ascendc import compile_ascendc
    from .device.checking import HazardError, checking
    from .device.profiling import profiling
    from .device.snapshots import Snapshot, capturing, watching
    from .emulator import Finding
    from .profile import Profile
    from .projects import load_operator, load_project
    from .torch_backend.formulas import torch_formula
    from .torch_ops import torch_op

__all__ = [
    "Error",
    "Finding",
    "HazardError",
    "KernelWarning",
    "Profile",
    "Snapshot",
    "__version__",
    "capturing",
    "checking",
    "compile_ascendc",
    "load_operator",
    "load_project",
    "profiling",
    "torch_formula",
    "torch_op",
    "watching",
]

_LAZY = {
    "Finding": ".emulator",
    "HazardError": ".device.checking",
    "Profile": ".profile",
    "Snapshot": ".device.snapshots",
    "capturing": ".device.snapshots",
    "checking": ".device.checking",
    "compile_ascendc": ".ascendc",
    "load_operator": ".projects",
    "load_project": ".projects",
    "profiling": ".device.profiling",
    "torch_formula": ".torch_backend.formulas",
    "torch_op": ".torch_ops",
    "watching": ".device.snapshots",
}


def __getattr__(name: str) -> Any:
    """The runtime brings NumPy with it, so it is loaded only when it is asked for."""
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
