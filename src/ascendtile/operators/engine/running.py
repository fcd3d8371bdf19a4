"""Running a plan on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import find_dtype
from ascendtile.runtime import arrays

from .. import dims
from ..declaration import flatten
from ..findings import printable
from ..specs import Prebuilt, TensorSpec
from .compiling import OUTPUT_MARK, Compiled, Request, Sizes, compile_all, request_for
from .graph import blamed, check_size
from .plans import Plan, Slot, Step

Array = np.ndarray[Any, Any]


def as_array(data: Any) -> Array:
    if arrays.is_torch_tensor(data):
        data = data.detach().cpu()
        if str(data.dtype) == "torch.bfloat16":
            return np.asarray(data.float().numpy()).astype(arrays.numpy_dtype(find_dtype("bfloat16")))
    array = np.asarray(data, order="C")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def run_plan(plan: Plan, given: Mapping[str, Any]) -> dict[str, Array]:
    check_input_names(list(plan.inputs), given)
    memory = {slot: as_array(given[name]) for name, slot in plan.inputs.items()}
    sizes = _bind_sizes(plan.inputs, memory)
    steps = [step for step in plan.steps if any(slot.data is None for slot in flatten(step.outputs))]
    shapes = {slot: _shape(slot.spec, sizes, slot.name) for step in steps for slot in flatten(step.outputs)}
    for slot, shape in shapes.items():
        if 0 in shape:
            memory[slot] = _allocate(slot.spec, shape)
    steps = [step for step in steps if not all(slot in memory for slot in flatten(step.outputs))]
    requests = [request_for(step, sizes) for step in steps]
    last_reader = {use.slot: step for step in steps for use in flatten(step.inputs)}
    kept = {use.slot for use in plan.outputs.values()}
    for step, request, kernels in zip(steps, requests, compile_all(requests), strict=True):
        reads = [use.slot for use in flatten(step.inputs)]
        with blamed(request.subject, None):
            results = _run_step(request, kernels, [memory.get(slot, slot.data) for slot in reads])
        for slot, array in zip(flatten(step.outputs), results, strict=True):
            memory[slot] = array
            if slot.is_constant and _is_fixed(step):
                slot.data = array
        for slot in reads:
            if last_reader[slot] is step and slot not in kept:
                memory.pop(slot, None)
    # An output may be the memory of an input, a constant or another output, so each is a copy.
    return {
        name: memory.get(use.slot, use.slot.data).reshape(_shape(use.spec, sizes, name)).copy()
        for name, use in plan.outputs.items()
    }


def _is_fixed(step: Step) -> bool:
    """Whether a step of constants gives the same on every run, as it does unless a symbol enters it."""
    is_static = all(dims.is_static(*slot.spec.shape) for slot in flatten(step.outputs))
    has_symbols = bool(ir.variables(tuple(step.attributes.values())))
    return is_static and not has_symbols and all(use.slot.data is not None for use in flatten(step.inputs))


def check_input_names(names: Sequence[str], given: Mapping[str, Any]) -> None:
    wrong = [f"there is no input `{printable(name)}`" for name in given if name not in names]
    wrong += [f"the input `{printable(name)}` is missing" for name in names if name not in given]
    if wrong:
        listed = ", ".join(map(printable, names)) or "no input"
        raise Error(Kind.ARGUMENT, "; ".join(wrong), remedy=f"the graph takes {listed}")


def _bind_sizes(inputs: Mapping[str, Slot], memory: Mapping[Slot, Array]) -> Sizes:
    sizes: dict[ir.Var, int] = {}
    for slot in inputs.values():
        for size, actual in zip(slot.spec.shape, memory[slot].shape, strict=False):
            if isinstance(size, ir.Var):
                sizes.setdefault(size, actual)
    for name, slot in inputs.items():
        array, spec = memory[slot], slot.spec
        unknown = ir.variables(spec.origin_shape) - sizes.keys()
        if unknown and array.ndim == len(spec.shape):
            cause = f"no input has {printable(unknown.pop().name)} as a whole axis, so its value is unknown"
            raise Error(Kind.BINDING, cause, remedy=f"give {printable(name)} a fixed size there")
        if unknown or array.dtype.name != spec.dtype or array.shape != _shape(spec, sizes, name):
            known = (
                f"{printable(each.name)} = {sizes[each]}" for each in ir.variables(spec.shape) & sizes.keys()
            )
            where = ", ".join(sorted(known))
            cause = f"the input `{printable(name)}` must be {spec}{f' with {where}' if where else ''}"
            raise Error(Kind.ARGUMENT, f"{cause}, but is {array.dtype.name} {dims.show(array.shape)}")
    return sizes


def _shape(spec: TensorSpec, sizes: Sizes, name: str) -> tuple[int, ...]:
    fixed = spec.map_sizes(lambda size: ir.evaluate(size, sizes))
    with blamed(f"`{printable(name)}`", None):
        if not dims.is_static(*fixed.shape) or min(fixed.shape, default=0) < 0:
            raise Error(Kind.SHAPE, f"these inputs give it the shape {dims.show(fixed.shape)}")
        check_size(fixed)
    return fixed.shape


def _allocate(spec: TensorSpec, shape: tuple[int, ...]) -> Array:
    try:
        array: Array = arrays.allocate(shape, find_dtype(spec.dtype))
    except MemoryError:
        raise Error(Kind.OVERFLOW, f"there is no memory for {spec}") from None
    return array


def _run_step(request: Request, kernels: Sequence[Compiled], inputs: Sequence[Array]) -> list[Array]:
    outputs = flatten(request.outputs)
    if not kernels:
        return list(inputs[: len(outputs)])
    tensors = {spec.name: array for spec, array in zip(flatten(request.inputs), inputs, strict=True)}
    for spec in outputs:
        # An output named like an input updates it, in a copy, for other nodes may still read the original.
        if (source := spec.name.replace(OUTPUT_MARK, "")) in tensors:
            tensors[spec.name] = tensors[source] = tensors[source].copy()
    for spec in (*outputs, *(spec for each in kernels for spec in each.tensors)):
        if spec.name not in tensors:
            tensors[spec.name] = _allocate(spec, _shape(spec, request.sizes, spec.name))
    for each in kernels:
        if isinstance(each.kernel, Prebuilt):
            specs = [spec.map_sizes(lambda size: ir.evaluate(size, request.sizes)) for spec in each.tensors]
            each.kernel.run(specs, [tensors[spec.name] for spec in specs])
            continue
        symbols = {
            symbol.name: request.sizes[symbol]
            for symbol in each.kernel.prim_func.kernel.symbols
            if symbol in request.sizes
        }
        each.kernel(*(tensors[spec.name] for spec in each.tensors), symbols=symbols)
    return [tensors[spec.name] for spec in outputs]
