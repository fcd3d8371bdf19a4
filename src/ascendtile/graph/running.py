"""Running a plan on arrays."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from ascendtile import ir
from ascendtile.device import arrays, autograd
from ascendtile.device.arrays import dtype_name
from ascendtile.device.base import Device
from ascendtile.device.current import current_device
from ascendtile.device.outputs import FreshOutput, watching
from ascendtile.device.profiling import computing
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import printable
from ascendtile.jit import JITKernel, shapes
from ascendtile.opdef import dims
from ascendtile.opdef.padding import fresh_output
from ascendtile.opdef.ports import flatten
from ascendtile.opdef.scheduling import FusedKernel
from ascendtile.opdef.specs import Prebuilt, TensorSpec

from .blaming import blamed, blamed_on_node
from .compiling import OUTPUT_MARK, CompiledLaunch, KernelRequest, Sizes, compile_all, request_for
from .memory import allocate, as_array, as_dense, as_result
from .nodes import check_size
from .steps import PlannedGraph, Step, Storage


class Run:
    """One run of a plan. Call `take` with each of `steps` in turn, and then `outputs`."""

    def __init__(self, plan: PlannedGraph, given: Mapping[str, Any], folded: Sequence[Any] = ()) -> None:
        """`folded` has the caller's other tensors, whose values the plan holds as constants."""
        _check_input_names(list(plan.inputs), given)
        self._plan, arguments = plan, (*given.values(), *folded)
        self._sources = autograd.differentiated(plan.graph.name, arguments)
        self._leader = arrays.leading_tensor(arguments)
        self._inputs = {it: as_dense(given[name]) for name, it in plan.inputs.items()}
        self._sizes = _bind_sizes(plan.inputs, self._inputs)
        self._device = current_device().holding(self._inputs.values())
        pending = [step for step in plan.steps if any(it.data is None for it in flatten(step.outputs))]
        self._held = self._empty_results(pending)
        self.steps = [step for step in pending if not all(it in self._held for it in flatten(step.outputs))]
        self._last_reader = {use.storage: step for step in self.steps for use in flatten(step.inputs)}
        self._kept = {use.storage for use in plan.outputs.values()}
        self._requests = {step: request_for(step, self._sizes) for step in self.steps}
        self._kernels = dict(zip(self.steps, compile_all(list(self._requests.values())), strict=True))

    def _empty_results(self, steps: Sequence[Step]) -> dict[Storage, Any]:
        """A tensor of no elements needs no kernel."""
        outputs = (it for step in steps for it in flatten(step.outputs))
        shaped = ((it, _shape(it.spec, self._sizes, it.name)) for it in outputs)
        return {it: allocate(self._device, shape, it.spec.dtype) for it, shape in shaped if 0 in shape}

    def _read(self, storage: Storage) -> Any:
        if storage in self._inputs and storage not in self._held:
            self._held[storage] = self._device.place(self._inputs[storage])
        if storage in self._held:
            return self._held[storage]
        # A constant is copied to each device only once.
        if (place := str(self._device.torch_device)) not in storage.placed:
            storage.placed[place] = self._device.place(storage.data)
        return storage.placed[place]

    def take(self, step: Step) -> None:
        request, reads = self._requests[step], [use.storage for use in flatten(step.inputs)]
        is_kept = runs_once(step)
        with blamed_on_node(request.subject, None), computing() if is_kept else nullcontext():
            results = _run_step(request, self._kernels[step], list(map(self._read, reads)), self._device)
        for storage, tensor in zip(flatten(step.outputs), results, strict=True):
            self._held[storage] = tensor
            if is_kept:
                storage.data, storage.placed[str(self._device.torch_device)] = as_array(tensor), tensor
        for storage in reads:
            if self._last_reader[storage] is step and storage not in self._kept:
                self._held.pop(storage, None)

    def live_memory(self) -> list[tuple[int, int]]:
        """The address and size of each tensor that a later step may read."""
        place = str(self._device.torch_device)
        constants = (it.placed[place] for it in self._last_reader if place in it.placed)
        views = (arrays.view(tensor, "") for tensor in (*self._held.values(), *constants))
        return [(it.address, it.bytes) for it in views]

    def outputs(self) -> dict[str, Any]:
        """An output may be the memory of an input, a constant or another output, so each is a copy."""
        outputs = {}
        for name, use in self._plan.outputs.items():
            tensor = self._device.copy(self._read(use.storage), _shape(use.spec, self._sizes, name))
            outputs[name] = as_result(tensor, self._leader)
        if self._sources:
            autograd.record_writes(self._plan.graph.name, self._sources, outputs.values())
        return outputs


def run_plan(plan: PlannedGraph, given: Mapping[str, Any], folded: Sequence[Any] = ()) -> dict[str, Any]:
    run = Run(plan, given, folded)
    for step in run.steps:
        run.take(step)
    return run.outputs()


def runs_once(step: Step) -> bool:
    """Whether a step's result is the same in every run: it is built in, and reads only static constants."""
    if not step.implementation.operator.is_builtin:
        return False
    is_static = all(it.is_constant and dims.is_static(*it.spec.shape) for it in flatten(step.outputs))
    has_symbols = bool(ir.variables(tuple(step.attributes.values())))
    return is_static and not has_symbols and all(use.storage.data is not None for use in flatten(step.inputs))


def _check_input_names(names: Sequence[str], given: Mapping[str, Any]) -> None:
    wrong = [f"there is no input `{printable(name)}`" for name in given if name not in names]
    wrong += [f"the input `{printable(name)}` is missing" for name in names if name not in given]
    if wrong:
        listed = ", ".join(map(printable, names)) or "no input"
        raise Error(Kind.ARGUMENT, "; ".join(wrong), remedy=f"the graph takes {listed}")


def _bind_sizes(inputs: Mapping[str, Storage], tensors: Mapping[Storage, Any]) -> Sizes:
    sizes = shapes.solve_symbols(((it.spec.shape, tensors[it].shape) for it in inputs.values()), {})
    for name, storage in inputs.items():
        array, spec = tensors[storage], storage.spec
        unknown = ir.variables(spec.origin_shape) - sizes.keys()
        if unknown and array.ndim == len(spec.shape):
            cause = f"the inputs' shapes do not determine {printable(unknown.pop().name)}"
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
    request: KernelRequest, kernels: Sequence[CompiledLaunch], inputs: Sequence[Any], device: Device
) -> list[Any]:
    outputs = flatten(request.outputs)
    if not kernels:
        return list(inputs[: len(outputs)])
    tensors = {spec.name: array for spec, array in zip(flatten(request.inputs), inputs, strict=True)}
    for spec in () if isinstance(kernels[0].kernel, FusedKernel) else outputs:
        # An output named like an input updates it, in a copy, for other nodes may still read the original.
        if (source := spec.name.replace(OUTPUT_MARK, "")) in tensors:
            tensors[spec.name] = tensors[source] = device.copy(tensors[source], tuple(tensors[source].shape))
    new = [spec for spec in outputs if spec.name not in tensors]
    for spec in (*outputs, *(spec for each in kernels for spec in each.tensors)):
        if spec.name not in tensors:
            tensors[spec.name] = allocate(device, _shape(spec, request.sizes, spec.name), spec.dtype)
    # A prebuilt kernel checks its own outputs for unwritten elements, as its host may fill them first.
    is_prebuilt = any(isinstance(each.kernel, Prebuilt) for each in kernels)
    with watching([] if is_prebuilt else [_fresh(spec, tensors[spec.name], request.sizes) for spec in new]):
        for each in kernels:
            if isinstance(each.kernel, Prebuilt):
                arrays = _run_prebuilt(each.kernel, each.tensors, tensors, request.sizes)
                tensors |= {it.name: device.place(arrays[it.name]) for it in outputs if it.name in arrays}
            elif isinstance(each.kernel, FusedKernel):
                each.kernel.run([tensors[spec.name] for spec in each.tensors], request.sizes, request.lines)
            else:
                _run_kernel(each.kernel, [tensors[spec.name] for spec in each.tensors], request.sizes)
    return [tensors[spec.name] for spec in outputs]


def _fresh(spec: TensorSpec, tensor: Any, sizes: Sizes) -> FreshOutput:
    shape = [ir.evaluate(size, sizes) for size in spec.origin_shape]
    return fresh_output(tensor, shape, spec.origin_format, spec.format)


def _run_kernel(kernel: JITKernel, tensors: Sequence[Any], sizes: Sizes) -> None:
    """Run a kernel. It may declare tensors in any shape, so shapes are passed only to bind its symbols."""
    symbols = kernel.prim_func.kernel.symbols
    known = {symbol.name: sizes[symbol] for symbol in symbols if symbol in sizes}
    if len(known) == len(symbols):
        flat = {id(tensor): tensor.reshape(-1) for tensor in tensors}
        tensors = [flat[id(tensor)] for tensor in tensors]
    kernel(*tensors, symbols=known)


def _run_prebuilt(
    kernel: Prebuilt, specs: Sequence[TensorSpec], tensors: Mapping[str, Any], sizes: Sizes
) -> dict[str, Any]:
    """Run a project's kernel on host arrays, which its tiling function may read. Returns those arrays."""
    specs = [spec.map_sizes(lambda size: ir.evaluate(size, sizes)) for spec in specs]
    fetched = {id(tensors[spec.name]): as_array(tensors[spec.name]) for spec in specs}
    arrays = {spec.name: fetched[id(tensors[spec.name])] for spec in specs}
    kernel.run(specs, [arrays[spec.name] for spec in specs])
    return arrays
