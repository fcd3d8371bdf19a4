"""Running a plan on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind

from .. import dims
from ..declaration import flatten
from ..findings import printable
from ..specs import Prebuilt, TensorSpec
from .compiling import OUTPUT_MARK, Compiled, Request, Sizes, compile_all, request_for
from .graph import blamed, check_size
from .memory import Memory, as_array, as_dense, dtype_name, is_on_npu, memory_for
from .plans import Plan, Slot, Step


def run_plan(plan: Plan, given: Mapping[str, Any]) -> dict[str, Any]:
    check_input_names(list(plan.inputs), given)
    inputs = {slot: as_dense(given[name]) for name, slot in plan.inputs.items()}
    sizes, memory = _bind_sizes(plan.inputs, inputs), memory_for(inputs.values())
    steps = [step for step in plan.steps if any(slot.data is None for slot in flatten(step.outputs))]
    shapes = {slot: _shape(slot.spec, sizes, slot.name) for step in steps for slot in flatten(step.outputs)}
    held = {slot: memory.allocate(shape, slot.spec.dtype) for slot, shape in shapes.items() if 0 in shape}
    steps = [step for step in steps if not all(slot in held for slot in flatten(step.outputs))]
    requests = [request_for(step, sizes) for step in steps]
    last_reader = {use.slot: step for step in steps for use in flatten(step.inputs)}
    kept = {use.slot for use in plan.outputs.values()}

    def read(slot: Slot) -> Any:
        if slot not in held:
            held[slot] = memory.place(inputs[slot]) if slot in inputs else _constant(slot, memory)
        return held[slot]

    for step, request, kernels in zip(steps, requests, compile_all(requests), strict=True):
        reads = [use.slot for use in flatten(step.inputs)]
        with blamed(request.subject, None):
            results = _run_step(request, kernels, list(map(read, reads)), memory)
        for slot, tensor in zip(flatten(step.outputs), results, strict=True):
            held[slot] = tensor
            if slot.is_constant and _is_fixed(step):
                slot.data, slot.placed[str(memory.device)] = as_array(tensor), tensor
        for slot in reads:
            if last_reader[slot] is step and slot not in kept:
                held.pop(slot, None)
    # An output may be the memory of an input, a constant or another output, so each is a copy.
    outputs = {
        name: memory.copy(read(use.slot), _shape(use.spec, sizes, name)) for name, use in plan.outputs.items()
    }
    stays = any(map(is_on_npu, inputs.values()))
    return {name: tensor if stays else as_array(tensor) for name, tensor in outputs.items()}


def _constant(slot: Slot, memory: Memory) -> Any:
    """It is sent to each device once."""
    if (device := str(memory.device)) not in slot.placed:
        slot.placed[device] = memory.place(slot.data)
    return slot.placed[device]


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


def _bind_sizes(inputs: Mapping[str, Slot], tensors: Mapping[Slot, Any]) -> Sizes:
    sizes: dict[ir.Var, int] = {}
    for slot in inputs.values():
        for size, actual in zip(slot.spec.shape, tensors[slot].shape, strict=False):
            if isinstance(size, ir.Var):
                sizes.setdefault(size, actual)
    for name, slot in inputs.items():
        array, spec = tensors[slot], slot.spec
        unknown = ir.variables(spec.origin_shape) - sizes.keys()
        if unknown and array.ndim == len(spec.shape):
            cause = f"no input has {printable(unknown.pop().name)} as a whole axis, so its value is unknown"
            raise Error(Kind.BINDING, cause, remedy=f"give {printable(name)} a fixed size there")
        if unknown or dtype_name(array) != spec.dtype or tuple(array.shape) != _shape(spec, sizes, name):
            known = (
                f"{printable(each.name)} = {sizes[each]}" for each in ir.variables(spec.shape) & sizes.keys()
            )
            where = ", ".join(sorted(known))
            cause = f"the input `{printable(name)}` must be {spec}{f' with {where}' if where else ''}"
            raise Error(Kind.ARGUMENT, f"{cause}, but is {dtype_name(array)} {dims.show(array.shape)}")
    return sizes


def _shape(spec: TensorSpec, sizes: Sizes, name: str) -> tuple[int, ...]:
    fixed = spec.map_sizes(lambda size: ir.evaluate(size, sizes))
    with blamed(f"`{printable(name)}`", None):
        if not dims.is_static(*fixed.shape) or min(fixed.shape, default=0) < 0:
            raise Error(Kind.SHAPE, f"these inputs give it the shape {dims.show(fixed.shape)}")
        check_size(fixed)
    return fixed.shape


def _run_step(
    request: Request, kernels: Sequence[Compiled], inputs: Sequence[Any], memory: Memory
) -> list[Any]:
    outputs = flatten(request.outputs)
    if not kernels:
        return list(inputs[: len(outputs)])
    tensors = {spec.name: array for spec, array in zip(flatten(request.inputs), inputs, strict=True)}
    for spec in outputs:
        # An output named like an input updates it, in a copy, for other nodes may still read the original.
        if (source := spec.name.replace(OUTPUT_MARK, "")) in tensors:
            tensors[spec.name] = tensors[source] = memory.copy(tensors[source], tuple(tensors[source].shape))
    for spec in (*outputs, *(spec for each in kernels for spec in each.tensors)):
        if spec.name not in tensors:
            tensors[spec.name] = memory.allocate(_shape(spec, request.sizes, spec.name), spec.dtype)
    for each in kernels:
        if isinstance(each.kernel, Prebuilt):
            specs = [spec.map_sizes(lambda size: ir.evaluate(size, request.sizes)) for spec in each.tensors]
            # Its tiling function runs on the host, and may read any of the tensors.
            fetched = {id(tensors[spec.name]): as_array(tensors[spec.name]) for spec in specs}
            arrays = {spec.name: fetched[id(tensors[spec.name])] for spec in specs}
            each.kernel.run(specs, [arrays[spec.name] for spec in specs])
            tensors |= {spec.name: memory.place(arrays[spec.name]) for spec in outputs if spec.name in arrays}
            continue
        symbols = {
            symbol.name: request.sizes[symbol]
            for symbol in each.kernel.prim_func.kernel.symbols
            if symbol in request.sizes
        }
        each.kernel(*(tensors[spec.name] for spec in each.tensors), symbols=symbols)
    return [tensors[spec.name] for spec in outputs]
