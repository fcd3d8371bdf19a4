"""Compiled kernels, remembered under the IR that their factories returned.

A factory may read any global state, so it is always run. Only the compilation is skipped.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.language import PrimFunc
from ascendtile.recent import Recent

from .kernel import JITKernel
from .lowering import environment, parsed


@dataclass(frozen=True, slots=True)
class JitOptions:
    """What a decorated factory shows as `__jit_impl__`."""

    out_idx: Any = None
    workspace_idx: Any = None
    target: str = "auto"
    target_host: Any = None
    platform: str = "auto"
    execution_backend: str = "cython"
    verbose: bool = False
    pass_configs: Any = None
    compile_flags: Any = None

    def compile(self, func: PrimFunc, build: bool = True) -> JITKernel:
        return JITKernel(func, **{name: getattr(self, name) for name in self.__slots__}, build=build)

    def key_of(self, func: PrimFunc) -> Hashable:
        """Two keys are equal only if `compile` gives the same kernel for both."""
        return ir.fingerprint(parsed(func)), repr(self), environment()


class Memo:
    """Keeps the kernels that were used last."""

    def __init__(self, most: int) -> None:
        self._kernels = Recent[JITKernel](most)

    def compile(self, func: PrimFunc, options: JitOptions, build: bool = True) -> JITKernel:
        return self._kernels.get(options.key_of(func), lambda: options.compile(func, build))
