"""Write Ascend NPU operators in TileLang or Ascend C, and run them on any CPU."""

from .diagnostics import Error, KernelWarning
from .version import __version__

__all__ = ["Error", "KernelWarning", "__version__"]
