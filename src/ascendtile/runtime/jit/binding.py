"""Matches a call's arguments to a kernel's parameters, and allocates those that the caller leaves out."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, Kind, warn
from ascendtile.emulator.checks import MAX_BLOCKS
from ascendtile.runtime import arrays
from ascendtile.runtime.arrays import Array

Param = ir.Buffer | ir.Var


def chosen_tensors(kernel: ir.Kernel, positions: Any, option: str) -> tuple[ir.Buffer, ...]:
    """The parameters that `out_idx` or `workspace_idx` names."""
    listed = [] if positions is None else positions if isinstance(positions, list | tuple) else [positions]
    count, found = len(kernel.params), []
    for position in listed:
        if not (isinstance(position, numbers.Integral) and -count <= int(position) < count):
            raise Error(Kind.ARGUMENT, f"{option} has {position!r}, but {kernel.name} has {count} parameters")
        if not isinstance(param := kernel.params[position], ir.Buffer):
            raise Error(Kind.ARGUMENT, f"{option} names {param.name}, which is no tensor")
        found.append(param)
    return tuple(found)


@dataclass(frozen=True, slots=True)
class Bound:
    tensors: dict[ir.Buffer, Array]
    scalars: dict[ir.Var, Any]
    """The scalar parameters and the symbols."""


class Signature:
    def __init__(self, kernel: ir.Kernel, allocated: Sequence[ir.Buffer]) -> None:
        self.kernel = kernel
        self.allocated = tuple(dict.fromkeys((*allocated, *kernel.workspaces)))
        self.inputs = [param for param in kernel.params if param not in self.allocated]

    def bind(self, arguments: Sequence[Any], symbols: Mapping[str, int], device: str) -> Bound:
        self._check_count(len(arguments))
        pairs = list(zip(self.inputs, arguments, strict=False))
        tensors = {param: _tensor(param, value) for param, value in pairs if isinstance(param, ir.Buffer)}
        scalars = {param: _scalar(param, value) for param, value in pairs if isinstance(param, ir.Var)}
        scalars |= self._symbols(tensors, symbols)
        sizes = tuple((var, value) for var, value in scalars.items() if not var.dtype.is_float)
        if not 0 <= (blocks := _evaluate(self.kernel.blocks, sizes)) <= MAX_BLOCKS:
            cause = f"the grid has {blocks:,} blocks, but a launch takes at most {MAX_BLOCKS:,}"
            raise Error(Kind.ILLEGAL, cause, remedy="let each block loop over several tiles")
        home = _torch_device(list(tensors.values()), device)
        for param in self.allocated:
            shape = tuple(max(_evaluate(extent, sizes), 0) for extent in param.shape)
            tensors[param] = arrays.view(_allocate(param, shape, home), param.name)
        return Bound(tensors, scalars)

    def _check_count(self, count: int) -> None:
        names = ", ".join(param.name for param in self.inputs)
        cause = f"{self.kernel.name}({names}) is given {count} argument{'s' * (count != 1)}"
        if count < len(self.inputs):
            raise Error(Kind.ARGUMENT, cause)
        if count > len(self.inputs):
            remedy = "leave out the tensors that out_idx and workspace_idx name"
            warn(
                Diagnostic(Kind.ARGUMENT, f"{cause}; the surplus is ignored", self.kernel.span, remedy=remedy)
            )

    def _symbols(self, tensors: Mapping[ir.Buffer, Array], given: Mapping[str, int]) -> dict[ir.Var, int]:
        if unknown := set(given) - {symbol.name for symbol in self.kernel.symbols}:
            raise Error(Kind.BINDING, f"{self.kernel.name} has no symbol {min(unknown)}")
        values = {
            symbol: _scalar(symbol, given[symbol.name])
            for symbol in self.kernel.symbols
            if symbol.name in given
        }
        axes = [
            (extent, size)
            for param, array in sorted(
                tensors.items(), key=lambda item: len(item[0].shape) != len(item[1].shape)
            )
            for extent, size in zip(param.shape, array.shape, strict=False)
            if isinstance(extent, ir.Expr)
        ]
        for extent, size in sorted(axes, key=lambda axis: not isinstance(axis[0], ir.Var)):
            values |= _solve(extent, size, values)
        for symbol in self.kernel.symbols:
            if symbol not in values:
                remedy = f'pass `symbols={{"{symbol.name}": ...}}`'
                raise Error(Kind.BINDING, f"the arguments' shapes do not give {symbol.name}", remedy=remedy)
            _scalar(symbol, values[symbol])
        return values


def _solve(extent: ir.Expr, size: int, known: Mapping[ir.Var, int]) -> dict[ir.Var, int]:
    """The one unknown symbol of an extent such as `n` or `2 * n + 1`."""
    if isinstance(extent, ir.Var):
        return {} if extent in known else {extent: size}
    form = ir.linear(_evaluate(extent, tuple(known.items())))
    if len(form.terms) != 1 or not isinstance(symbol := form.terms[0][0], ir.Var):
        return {}
    value, rest = divmod(size - form.constant, form.terms[0][1])
    return {} if rest or value < 0 else {symbol: value}


@lru_cache(maxsize=1024)
def _evaluate(value: ir.Int, sizes: tuple[tuple[ir.Var, int], ...]) -> Any:
    return ir.evaluate(value, dict(sizes))


def _tensor(param: ir.Buffer, value: Any) -> Array:
    array = arrays.view(value, param.name)
    if array.dtype != param.dtype.name:
        raise Error(Kind.ARGUMENT, f"{param.name} must be {param.dtype}, but is {array.dtype}", param.span)
    return array


def _scalar(param: ir.Var, value: Any) -> Any:
    number: Any = value.item() if math.prod(getattr(value, "shape", (0,))) == 1 else value
    is_fit = isinstance(number, numbers.Real if param.dtype.is_float else numbers.Integral)
    if not is_fit:
        raise Error(Kind.ARGUMENT, f"{param.name} must be a {param.dtype} number, not {type(value).__name__}")
    if param.dtype.is_float:
        return float(number)
    if not max(param.low, param.dtype.limits[0]) <= number <= param.dtype.limits[1]:
        raise Error(Kind.ARGUMENT, f"{param.name} is {number}, which is out of its range as {param.dtype}")
    return int(number)


def _torch_device(tensors: list[Array], device: str) -> Any:
    """Where torch allocates the outputs; None for NumPy. With no tensor to go by, torch if it is in use."""
    owners = [array.owner for array in tensors if arrays.is_torch_tensor(array.owner)]
    if owners:
        return owners[0].device
    return None if tensors or not arrays.torch_is_loaded() else "npu" if device == "npu" else "cpu"


def _allocate(param: ir.Buffer, shape: tuple[int, ...], device: Any) -> Any:
    try:
        return arrays.allocate(shape, param.dtype, device)
    except (MemoryError, ValueError):
        raise Error(
            Kind.OVERFLOW, f"there is no memory for {param.name}, of shape {shape}", param.span
        ) from None
