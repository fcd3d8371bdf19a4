"""What an op needs to know of a kernel, in either language."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.ascendc.kernel import AscendCKernel
from ascendtile.device.arrays import as_passed
from ascendtile.device.outputs import watching
from ascendtile.device.samples import listed
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import JITKernel
from ascendtile.toolchain.sources.layouts import Pointer, ScalarLayout

from .outputs import make_outputs
from .shapes import output_shapes

Outputs = Mapping[str, Callable[..., Any]]


class OpParam(NamedTuple):
    name: str
    type: str
    """The type in torch's schema: Tensor, SymInt, float or bool."""
    is_written: bool = False


@dataclass(frozen=True, slots=True)
class OpBinding:
    params: Sequence[OpParam]
    output_count: int
    run: Callable[[Sequence[Any]], list[Any]]
    allocate: Callable[[Sequence[Any]], list[Any]]
    """Gives the outputs without running, from arguments that may hold no data."""


def of_tilelang(kernel: JITKernel, symbols: Mapping[str, int]) -> OpBinding:
    import torch

    def param(it: ir.Buffer | ir.Var) -> OpParam:
        if isinstance(it, ir.Buffer):
            return OpParam(it.name, "Tensor", it in kernel.signature.written)
        return OpParam(it.name, _scalar_type(it.dtype.name))

    def allocate(arguments: Sequence[Any]) -> list[Any]:
        device = next((it.device for it in arguments if isinstance(it, torch.Tensor)), None)
        dtypes = (output.dtype for output in kernel.outputs)
        return [
            torch.empty(shape, dtype=getattr(torch, dtype.name), device=device)
            for shape, dtype in map(as_passed, output_shapes(kernel, arguments, symbols), dtypes)
        ]

    def run(arguments: Sequence[Any]) -> list[Any]:
        return listed(kernel(*arguments, symbols=symbols))

    return OpBinding([param(it) for it in kernel.signature.inputs], len(kernel.outputs), run, allocate)


def of_ascendc(
    kernel: AscendCKernel, outputs: Outputs, mutates: Collection[str], launch: Mapping[str, Any]
) -> OpBinding:
    """C++ says neither what a kernel writes nor in what shape, so the caller does."""
    declared = dict(kernel.parameters)
    if launch.get("tiling") is not None or kernel.is_static:
        declared.popitem()
    if unknown := {*outputs, *mutates} - {name for name, it in declared.items() if isinstance(it, Pointer)}:
        raise Error(Kind.ARGUMENT, f"the kernel has no tensor {min(unknown)}, only {', '.join(declared)}")
    params = [_c_param(name, it, name in mutates) for name, it in declared.items() if name not in outputs]

    def allocate(arguments: Sequence[Any]) -> list[Any]:
        return [make(*arguments).contiguous() for make in outputs.values()]

    def run(arguments: Sequence[Any]) -> list[Any]:
        results, fresh = make_outputs(outputs.values(), arguments)
        values = dict(zip([*(it.name for it in params), *outputs], [*arguments, *results], strict=True))
        options = {name: it(*arguments) if callable(it) else it for name, it in launch.items()}
        with watching(fresh):
            kernel(*(values[name] for name in declared), **options)
        return results

    return OpBinding(params, len(outputs), run, allocate)


def _c_param(name: str, layout: Any, is_written: bool) -> OpParam:
    if isinstance(layout, Pointer):
        return OpParam(name, "Tensor", is_written)
    if isinstance(layout, ScalarLayout):
        return OpParam(name, _scalar_type(layout.dtype))
    remedy = "if it is the tiling data, give `tiling` to torch_op"
    raise Error(Kind.UNSUPPORTED, f"{name} is a struct, which an op cannot take", remedy=remedy)


def _scalar_type(dtype: str) -> str:
    return "float" if "float" in dtype else "bool" if dtype == "bool" else "SymInt"
