"""The arguments that candidates are tried on."""

import numbers
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.device import arrays, samples
from ascendtile.device.samples import KernelParam
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import JITKernel
from ascendtile.settings import overriding
from ascendtile.toolchain import cache as disk

Supply = Callable[[list[KernelParam]], Sequence[Any]]

_given: ContextVar[list[Any] | None] = ContextVar("autotune_inputs", default=None)


def set_autotune_inputs(*inputs: Any) -> AbstractContextManager[None]:
    """Tune on these arguments, given singly or as one list, whatever is tuned in the block."""
    is_list = len(inputs) == 1 and isinstance(inputs[0], list | tuple)
    return overriding(_given, list(inputs[0] if is_list else inputs))


def get_autotune_inputs() -> list[Any] | None:
    return _given.get()


@dataclass(frozen=True, slots=True)
class Blank:
    """Stands for a tensor whose values cannot change a kernel's time, and so are not sent to a worker."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True, slots=True)
class PackedInputs:
    """Arguments in the form in which a worker gets them."""

    values: tuple[Any, ...]
    digest: str

    def unpack(self) -> list[Any]:
        copies = samples.copies(self.values)
        return [np.zeros(it.shape, it.dtype) if isinstance(it, Blank) else it for it in copies]


class Inputs:
    def __init__(self, values: Sequence[Any]) -> None:
        self.values = list(values)
        self._packed = cache(partial(_pack, self.values))

    def packed_for(self, kernel: JITKernel) -> PackedInputs:
        return self._packed(_reads_scalars(kernel.prim_func.kernel))


def _reads_scalars(kernel: ir.Kernel) -> bool:
    """Whether an element's value can reach a branch, a bound or an address."""
    vectorised = {
        id(load) for loop in ir.find(kernel.body, ir.Parallel) for load in ir.find(loop.body, ir.Load)
    }
    return any(id(load) not in vectorised for load in ir.find(kernel.body, ir.Load))


def _portable(value: Any, keep_floats: bool) -> Any:
    if isinstance(value, numbers.Number):
        return value
    viewed = arrays.view(value, "an input of the tuner")
    array = arrays.to_numpy(viewed.owner)
    # Integers may be offsets for a gather, and a single element may be a scalar parameter.
    if keep_floats or "float" not in viewed.dtype or array.size <= 1:
        return array
    return Blank(array.shape, array.dtype)


def _pack(given: list[Any], keep_floats: bool) -> PackedInputs:
    def parts(value: Any) -> tuple[str | bytes, ...]:
        is_array = isinstance(value, np.ndarray)
        return (f"{value.dtype}{value.shape}", value.tobytes()) if is_array else (repr(value),)

    values = tuple(_portable(value, keep_floats) for value in given)
    return PackedInputs(values, disk.digest(*(part for value in values for part in parts(value))))


class Supplier:
    """Asks for inputs once for each list of parameters: a configuration may change their shapes."""

    def __init__(self, supply: Supply) -> None:
        self._supply = supply
        self._known: dict[tuple[KernelParam, ...], Inputs] = {}

    def inputs_for(self, kernel: JITKernel) -> Inputs:
        params = tuple(kernel.input_params)
        if params not in self._known:
            values = samples.listed(self._supply(list(params)))
            if len(values) != len(params):
                names = ", ".join(param.name for param in params)
                cause = f"the tuner is given {len(values)} inputs for {kernel.prim_func.kernel.name}({names})"
                raise Error(Kind.ARGUMENT, cause, kernel.prim_func.kernel.span)
            self._known[params] = Inputs(values)
        return self._known[params]
