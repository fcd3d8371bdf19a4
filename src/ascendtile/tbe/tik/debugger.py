"""`tikdb`, which runs a built program on the emulator."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ascendtile import ir, settings
from ascendtile.device import arrays
from ascendtile.diagnostics import Kind
from ascendtile.diagnostics.wording import did_you_mean
from ascendtile.emulator.checks import MAX_BLOCKS
from ascendtile.jit import JITKernel, shapes

from ..builds import KernelBuild, Parameter
from .building import has_any_size
from .program import Program
from .scalar_calls import printf
from .tensors import Tensor
from .values import Operand


class Debugger:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.build: KernelBuild | None = None
        self._compiled: tuple[KernelBuild, JITKernel] | None = None

    def start_debug(self, feed_dict: Mapping[str, Any], interactive: bool = False) -> list[np.ndarray]:
        """Run the kernel with the checker on, and return its outputs. It is never interactive.

        `feed_dict` has each input and each member of the flowtable, by name. An output starts as zeros,
        unless it is given too. No array is changed, and one that is given twice stays one tensor.
        """
        p = self._program
        with p.calling("start_debug"):
            if (build := self.build) is None:
                raise p.error(Kind.ARGUMENT, "there is no kernel yet", "call BuildCCE first")
            listed = (*build.inputs, *build.outputs, *build.flowtable)
            params = dict(zip(build.func.kernel.params, listed, strict=False))
            self._check_names(feed_dict, listed, build.outputs)
            given = _arguments(
                {it: feed_dict[it.name] for it in params if it.name in feed_dict}, build.func.kernel
            )
            sizes = tuple((it, value) for it, value in given.items() if isinstance(it, ir.Var))
            for output in (it for it in build.func.kernel.results if it not in given):
                given[output] = self._zeros(output, params[output], sizes)
            flat = (given[it].reshape(-1) if isinstance(it, ir.Buffer) else given[it] for it in params)
            self._kernel(build)(*flat, *([MAX_BLOCKS] if build.flowtable else []))
            return [given[output] for output in build.func.kernel.results]

    def _kernel(self, build: KernelBuild) -> JITKernel:
        if self._compiled is None or self._compiled[0] is not build:
            build.platform.announce(build.name, build.span)
            with settings.compiling_for(build.platform.chip):
                self._compiled = build, JITKernel(build.func)
        return self._compiled[1]

    def _check_names(
        self, feed_dict: Any, listed: tuple[Parameter, ...], outputs: tuple[Parameter, ...]
    ) -> None:
        p, names = self._program, [it.name for it in listed]
        if not isinstance(feed_dict, Mapping):
            raise p.error(Kind.TYPE, f"feed_dict must be a dict, not {type(feed_dict).__name__}")
        for name in (it for it in feed_dict if it not in names):
            raise p.error(
                Kind.NAME, f"the kernel has no input {name!r}", did_you_mean(str(name), names, "{!r}")
            )
        if missing := [it.name for it in listed if it.name not in feed_dict and it not in outputs]:
            raise p.error(Kind.ARGUMENT, f"feed_dict lacks {', '.join(missing)}")

    def _zeros(self, output: ir.Buffer, declared: Parameter, sizes: shapes.Sizes) -> Any:
        if has_any_size(output):
            cause = f"the output {output.name} is declared with no true size"
            raise self._program.error(Kind.SHAPE, cause, "give an array for it in feed_dict")
        (size,) = shapes.shape_of(output, sizes)
        shape = declared.shape if declared.shape.count(-1) < 2 else (size,)
        known = math.prod(it for it in shape if it != -1)
        return arrays.allocate(tuple(size // known if it == -1 else it for it in shape), output.dtype)

    def debug_print(self, expr: str) -> None:
        """Print a Python expression of the caller's variables whenever the kernel gets here."""
        frame, p = sys._getframe(1), self._program
        value = eval(expr, frame.f_globals, frame.f_locals)
        with p.calling("debug_print"):
            label = expr.replace("%", "%%")
            if isinstance(value, Operand):
                printf(p, f"{label}: %d\n" if isinstance(value, Tensor) else f"{label} = %d\n", value)
            else:
                printf(p, f"{label} = %s\n", str(value))

    def set_trace(self) -> None:
        """There is no prompt to stop at."""


def _arguments(fed: Mapping[Any, Any], kernel: ir.Kernel) -> dict[Any, Any]:
    """The values in the forms that a launch takes, with a copy of each array that the kernel writes."""
    written = set(ir.written_buffers(kernel.body))
    copies = {id(value): np.array(value, order="C") for param, value in fed.items() if param in written}
    return {
        param: value if isinstance(param, ir.Var) else np.ascontiguousarray(copies.get(id(value), value))
        for param, value in fed.items()
    }
