from ascendtile.compat.adapter import CythonKernelAdapter, adapter_of
from ascendtile.jit import JITKernel

from . import libgen

JITKernel.adapter = property(adapter_of)  # type: ignore[attr-defined]

__all__ = ["CythonKernelAdapter", "libgen"]
