"""Registers a kernel with `torch.library`."""

import keyword
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ascendtile.ascendc.kernel import AscendCKernel
from ascendtile.device.samples import listed
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import JITKernel

from . import bindings
from .bindings import OpBinding, Outputs

Backward = Callable[[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]], Any]

REGISTERED: set[str] = set()
"""The names of the ops that launch a kernel."""
_WORD = r"[A-Za-z_][A-Za-z0-9_]*"


def torch_op(
    kernel: JITKernel | AscendCKernel,
    name: str,
    *,
    backward: Backward | None = None,
    outputs: Outputs | None = None,
    mutates: Collection[str] = (),
    **launch: Any,
) -> Any:
    """Make `kernel` the custom op `name`, which `torch.compile` and `torch.export` can trace.

    Args:
        name: `"namespace::op"`. The op is returned, and is also `torch.ops.namespace.op`.
        backward: Takes the tuples `(inputs, outputs, grads)`, and gives a gradient or None for each input.
        outputs: For Ascend C: each result's name, with a function of the inputs that allocates it.
        mutates: For Ascend C: the inputs that the kernel writes.
        launch: The keywords of each call. For Ascend C, a function of the inputs may stand for a value.
    """
    library = _torch_library()
    if not (isinstance(name, str) and re.fullmatch(f"{_WORD}::{_WORD}", name)):
        raise Error(Kind.ARGUMENT, f"{name!r} is not the name of an op", remedy='write it as "namespace::op"')
    binding = _form(kernel, outputs or {}, [mutates] if isinstance(mutates, str) else mutates, launch)
    names = _schema_names(binding)
    written = [word for word, param in zip(names, binding.params, strict=True) if param.is_written]
    if not (written or binding.output_count):
        remedy = "name its results in `out_idx`, or for Ascend C in `outputs` or `mutates`"
        raise Error(Kind.ARGUMENT, f"{name} would have no effect", remedy=remedy)
    if written and backward:
        cause = f"{name} writes its argument {written[0]}, and torch differentiates no such op"
        raise Error(Kind.ARGUMENT, cause, remedy="make it a result, with `out_idx` or `outputs`")

    def run(*arguments: Any) -> Any:
        return _returned(_run_dense(binding, arguments))

    op = library.custom_op(name, run, mutates_args=written, schema=_schema(binding, names))
    op.register_fake(lambda *arguments: _returned(binding.allocate(arguments)))
    if backward:
        _register_backward(op, name, backward)
    REGISTERED.add(name)
    return op


def _torch_library() -> Any:
    try:
        import torch.library
    except ImportError:
        raise Error(Kind.CONFIG, "torch_op needs torch", remedy="install ascendtile[torch]") from None
    if not hasattr(torch.library, "custom_op"):
        raise Error(Kind.CONFIG, f"torch_op needs torch 2.4 or later, not {torch.__version__}")
    return torch.library


def _form(kernel: Any, outputs: Outputs, mutates: Collection[str], launch: dict[str, Any]) -> OpBinding:
    if not isinstance(kernel, JITKernel | AscendCKernel):
        cause = f"torch_op takes a compiled kernel, not a {type(kernel).__name__}"
        remedy = "call the factory; T.symbolic sizes let one kernel serve many shapes"
        raise Error(Kind.ARGUMENT, cause, remedy=remedy)
    allowed = {"symbols"} if isinstance(kernel, JITKernel) else {"blocks", "tiling", "tiling_key"}
    if unknown := set(launch) - allowed:
        raise Error(Kind.ARGUMENT, f"a call of this kernel takes no `{min(unknown)}`")
    if isinstance(kernel, AscendCKernel):
        return bindings.of_ascendc(kernel, outputs, mutates, launch)
    if outputs or mutates:
        cause = "`outputs` and `mutates` are for Ascend C; a TileLang kernel's are inferred"
        raise Error(Kind.ARGUMENT, cause)
    return bindings.of_tilelang(kernel, launch.get("symbols", {}))


def _schema_names(binding: OpBinding) -> list[str]:
    """The parameters' own names, if torch's parser takes them all."""
    names = [param.name for param in binding.params]
    reserved = {"self", "Tensor", *keyword.kwlist}
    if len(set(names) - reserved) == len(names) and all(re.fullmatch(_WORD, name) for name in names):
        return names
    return [f"arg{index}" for index in range(len(names))]


def _schema(binding: OpBinding, names: Sequence[str]) -> str:
    params = [
        f"{param.type}(a{index}!) {name}" if param.is_written else f"{param.type} {name}"
        for index, (param, name) in enumerate(zip(binding.params, names, strict=True))
    ]
    return f"({', '.join(params)}) -> ({', '.join(['Tensor'] * binding.output_count)})"


def _returned(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results) or None


def _run_dense(binding: OpBinding, arguments: Sequence[Any]) -> list[Any]:
    """Run on contiguous tensors. torch passes any strides: a gradient is often an expanded scalar."""
    tensors = {id(it): it for it in arguments if hasattr(it, "contiguous")}  # One passed twice stays one.
    copies = {key: it.resolve_neg().resolve_conj().contiguous() for key, it in tensors.items()}
    dense = [copies.get(id(it), it) for it in arguments]
    results = binding.run(dense)
    for param, given, used in zip(binding.params, arguments, dense, strict=True):
        if param.is_written and used is not given:
            given.copy_(used)
    return results


def _register_backward(op: Any, name: str, backward: Backward) -> None:
    import torch

    def keep(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.scalars = [None if isinstance(it, torch.Tensor) else it for it in inputs]
        ctx.save_for_backward(*(it for it in inputs if isinstance(it, torch.Tensor)), *listed(output))

    def differentiate(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        saved = iter(ctx.saved_tensors)
        inputs = tuple(next(saved) if it is None else it for it in ctx.scalars)
        found = listed(backward(inputs, tuple(saved), grads))
        if len(found) != len(inputs):
            cause = f"the backward of {name} gives {len(found)} gradients for {len(inputs)} inputs"
            raise Error(Kind.ARGUMENT, cause, remedy="give None for an input that has none")
        return tuple(found)

    op.register_autograd(differentiate, setup_context=keep)
