"""The calls that define tensors and scalars."""

from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import DType, Memory
from ascendtile.hardware.dtypes import BF16, F16, F32, I32, I64, find_dtype

from .. import platform
from . import arguments, values
from .calls import call
from .constants import write_in_ub
from .places import Place, flat_buffer
from .program import Program
from .tensors import SCOPES, Tensor, dense_axes, shape_of

_MEMORIES = {scope: memory for memory, scope in SCOPES.items()}
_MAX_SCALARS = 2048


@call("Tensor")
def tensor(
    p: Program,
    dtype: str,
    shape: Any,
    scope: str,
    name: str,
    enable_buffer_reuse: bool = False,
    no_reuse_list: Any = None,
    reuse_list: Any = None,
    is_workspace: bool = False,
    is_atomic_add: bool = False,
    max_mem_size: Any = None,
    init_value: Any = None,
    is_global_tensor: bool = False,
    start_addr: Any = None,
) -> Tensor:
    """The planner shares memory by what is live, so it needs none of the hints about reuse."""
    arguments.require_defaults(p, start_addr=None if start_addr is None else str(start_addr))
    element, memory = find_dtype(dtype), arguments.choice(p, "scope", scope, _MEMORIES)
    sizes = tuple(p.let("size", p.read(size)) for size in shape_of(shape))
    initial = None if init_value is None else _initial_values(p, init_value, element, ir.product(sizes))
    if memory is Memory.GM:
        buffer = flat_buffer(name, _size_in_gm(p, name, sizes), element, memory, p.span)
        p.shapes[buffer] = sizes
        p.workspaces += [buffer] * bool(is_workspace or is_global_tensor or initial is not None)
        p.declared_workspaces += [buffer] * bool(is_workspace)
        if is_atomic_add or initial is not None:
            p.initial_values[buffer] = np.zeros(1, np.uint32) if initial is None else initial
    else:
        buffer = _on_chip(
            p,
            name,
            ir.product(sizes),
            F32 if (element, memory) == (F16, Memory.L0C) else element,
            memory,
            max_mem_size,
        )
        if initial is not None:
            if memory is not Memory.UB or buffer in p.unsized:
                raise p.error(
                    Kind.UNSUPPORTED,
                    "only a tensor in GM, or in UB with a fixed shape, may have an init_value",
                )
            write_in_ub(p, Place(buffer), initial, buffer.size * element.bytes)
    return Tensor(p, Place(buffer), dense_axes(sizes), element)


def _size_in_gm(p: Program, name: str, sizes: tuple[Any, ...]) -> Any:
    """The host can work out a size that depends only on InputScalars. Any other is that of what it passes.

    So is the size of a tensor that is declared as large as can be, which is how programs say "any size".
    """
    size = ir.product(it if isinstance(it, int) else ir.cast(ir.expand(it), I64) for it in sizes)
    if size < I32.limits[1] if isinstance(size, int) else ir.variables(size) <= p.input_scalars:
        return size
    return ir.Var(f"{name}_size", I32, 0)


def _on_chip(p: Program, name: str, size: Any, dtype: DType, memory: Memory, max_mem_size: Any) -> ir.Buffer:
    capacity = p.chip.capacity(memory) // dtype.bytes
    most: Any = ir.bounds(size)[1]
    if not isinstance(size, int) and max_mem_size is not None:
        most = arguments.fixed(p, "max_mem_size", max_mem_size, 1, 2**31) // dtype.bytes
    is_unsized = not isinstance(size, int) and most > capacity
    buffer = flat_buffer(name, capacity if is_unsized else max(int(most), 1), dtype, memory, p.span)
    if is_unsized:
        most = p.unsized[buffer] = ir.Var(f"{name}_room", I32, 0, capacity)
    p.check(size <= most, Kind.OVERFLOW, f"{name} has {{}} elements, but there is room for {{}}", size, most)
    p.declare(buffer)
    return buffer


def _initial_values(p: Program, given: Any, dtype: DType, size: Any) -> np.ndarray:
    try:
        exact = np.asarray(given, np.float32 if dtype is BF16 else dtype.name).ravel()
    except (TypeError, ValueError, OverflowError):
        raise p.error(Kind.TYPE, f"init_value must be a number of {dtype}, or a list of them") from None
    if isinstance(given, list | tuple) and exact.size != size:
        raise p.error(Kind.SHAPE, f"init_value has {exact.size} elements, and the tensor has {ir.show(size)}")
    if dtype is BF16:
        rounded = np.array([ir.const(value, BF16).value for value in exact.tolist()], np.float32)
        return (rounded.view(np.uint32) >> 16).astype(np.uint16)
    return exact


def _variable(p: Program, name: str, dtype: str) -> ir.Var:
    p.declare(var := p.variable(name, find_dtype(dtype)))
    return var


@call("Scalar")
def scalar(p: Program, dtype: str = "int64", name: str = "reg_buf", init_value: Any = None) -> values.Scalar:
    made = values.Scalar(p, [_variable(p, name, dtype)])
    if init_value is not None:
        made.set_as(init_value)
    return made


@call("ScalarArray")
def scalar_array(
    p: Program, dtype: str = "int64", length: Any = 1, name: str = "reg_buf", init_value: Any = None
) -> values.ScalarArray:
    count = arguments.fixed(p, "length", length, 1, _MAX_SCALARS)
    made = values.ScalarArray(p, [_variable(p, name, dtype) for _ in range(count)])
    if init_value is not None:
        made.set_as(init_value)
    return made


@call("InputScalar")
def input_scalar(p: Program, dtype: str = "int64", name: str = "input_scalar") -> values.InputScalar:
    made = values.InputScalar(find_dtype(dtype), name)
    p.input_scalars.add(made.var)
    return made


@call()
def get_available_buffer_size(p: Program, buffer_scope: str | None = None) -> Any:
    """The bytes that the tensors of the open scopes leave free, in one memory or else by scope."""
    sizes = {
        scope: platform.current().size_of(memory) - p.held_bytes(memory)
        for scope, memory in _MEMORIES.items()
        if memory is not Memory.GM
    }
    return sizes if buffer_scope is None else arguments.choice(p, "buffer_scope", buffer_scope, sizes)
