"""Ascend C as text: what must change in a source before an ordinary C++ compiler takes it."""

from .compiler_log import explain
from .kernels import Kernel, Parameter
from .launches import rewrite_launches

__all__ = ["Kernel", "Parameter", "explain", "rewrite_launches"]
