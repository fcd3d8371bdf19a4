"""Write Ascend NPU operators in TileLang or Ascend C, and run them on any CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from .diagnostics import Error, KernelWarning
from .version import __version__

if TYPE_CHECKING:
    from .emulator import Finding
    from .operators.projects import load_operator, load_project
    from .profile import Profile
    from .runtime.ascendc import compile_ascendc
    from .runtime.checking import HazardError, checking
    from .runtime.profiling import profiling
    from .runtime.torch_ops import torch_op

__all__ = [
    "Error",
    "Finding",
    "HazardError",
    "KernelWarning",
    "Profile",
    "__version__",
    "checking",
    "compile_ascendc",
    "load_operator",
    "load_project",
    "profiling",
    "torch_op",
]

_LAZY = {
    "Finding": ".emulator",
    "HazardError": ".runtime.checking",
    "Profile": ".profile",
    "checking": ".runtime.checking",
    "compile_ascendc": ".runtime.ascendc",
    "load_operator": ".operators.projects",
    "load_project": ".operators.projects",
    "profiling": ".runtime.profiling",
    "torch_op": ".runtime.torch_ops",
}


def __getattr__(name: str) -> Any:
    """The runtime brings NumPy with it, so it is loaded only when it is asked for."""
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
