from ascendtile.jit import JITKernel, compile, jit

from . import adapter

__all__ = ["JITKernel", "adapter", "compile", "jit"]
