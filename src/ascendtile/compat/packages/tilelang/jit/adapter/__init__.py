from ascendtile.compat.adapter import CythonKernelAdapter
from ascendtile.jit import JITKernel

from . import libgen

JITKernel.adapter = property(CythonKernelAdapter)  # type: ignore[attr-defined]

__all__ = ["CythonKernelAdapter", "libgen"]
