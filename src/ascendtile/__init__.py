"""Write Ascend NPU operators in TileLang or Ascend C, and run them on any CPU."""

from typing import TYPE_CHECKING, Any

from .diagnostics import Error, KernelWarning
from .version import __version__

if TYPE_CHECKING:
    from .runtime.ascendc import compile_ascendc

__all__ = ["Error", "KernelWarning", "__version__", "compile_ascendc"]


def __getattr__(name: str) -> Any:
    """The runtime brings NumPy with it, so it is loaded only when it is asked for."""
    if name == "compile_ascendc":
        from .runtime.ascendc import compile_ascendc

        return compile_ascendc
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
