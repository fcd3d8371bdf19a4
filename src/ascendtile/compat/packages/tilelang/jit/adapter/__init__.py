from ascendtile.jit.library import Adapter as CythonKernelAdapter

from . import libgen

__all__ = ["CythonKernelAdapter", "libgen"]
