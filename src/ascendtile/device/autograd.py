"""Tells torch what a launch writes, so that a gradient through it is refused and never wrong.

Inside a `torch.autograd.Function` or a custom op torch records no gradient, so only the tensors' version
counters are updated.
"""

import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from ascendtile.diagnostics import Error, Kind

from . import arrays, profiling
from .arrays import Array

_REMEDY = "give it a backward with ascendtile.torch_op or torch.autograd.Function, or detach its arguments"


@contextmanager
def writing(name: str, arguments: Iterable[Any], written: Iterable[Array]) -> Iterator[None]:
    """In the block, the kernel `name` computes `written` from `arguments`."""
    targets, sources = _of_torch(written), differentiated(name, arguments)
    _refuse_leaves(name, targets)
    try:
        yield
    finally:
        record_writes(name, sources, (array.owner for array in targets))


@contextmanager
def watching(name: str, tensors: Iterable[Array]) -> Iterator[None]:
    """Like `writing`, for a kernel that does not declare what it writes. Checksums show which tensors change.

    Reading a tensor on an NPU would wait for the kernel, so it is read only if a gradient is being recorded.
    """
    watched = _of_torch(tensors)
    sources = differentiated(name, (array.owner for array in watched))
    before = [(array, _checksum(array)) for array in watched if sources or array.device == "cpu"]
    try:
        yield
    finally:
        changed = [array for array, checksum in before if _checksum(array) != checksum]
        _refuse_leaves(name, changed)
        record_writes(name, sources, (array.owner for array in changed))


def differentiated(name: str, arguments: Iterable[Any]) -> list[Any]:
    """The arguments whose gradients torch is recording. Tracing and forward-mode derivatives are refused."""
    tensors = list(filter(arrays.is_torch_tensor, arguments))
    if not tensors or profiling.is_predicting():
        return []
    torch = sys.modules["torch"]
    if torch.jit.is_tracing():
        cause = f"torch.jit.trace would take the results of {name} for constants"
        raise Error(Kind.UNSUPPORTED, cause, remedy="make it an op, with ascendtile.torch_op")
    if any(torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise Error(Kind.UNSUPPORTED, f"{name} has no forward-mode derivative", remedy=_REMEDY)
    return [tensor for tensor in tensors if tensor.requires_grad] if torch.is_grad_enabled() else []


def record_writes(name: str, sources: Sequence[Any], targets: Iterable[Any]) -> None:
    """Invalidate what autograd has saved of the targets, and make the targets depend on the sources."""
    for target in targets:
        if target.is_inference():
            continue
        sys.modules["torch"].autograd.graph.increment_version(target)
        if sources and target.is_floating_point():
            _dead_end().apply(base_of(target), name, *sources)


def _of_torch(tensors: Iterable[Array]) -> list[Array]:
    return [] if profiling.is_predicting() else [it for it in tensors if arrays.is_torch_tensor(it.owner)]


def base_of(tensor: Any) -> Any:
    return tensor if tensor._base is None else tensor._base


def _refuse_leaves(name: str, written: Iterable[Array]) -> None:
    for array in written:
        if (
            array.owner.requires_grad
            and base_of(array.owner).is_leaf
            and sys.modules["torch"].is_grad_enabled()
        ):
            cause = f"{name} writes {array.name}, which is a leaf that requires grad, or a view of one"
            raise Error(Kind.ARGUMENT, cause, remedy="call it under torch.no_grad(), or pass a clone")


def _checksum(array: Array) -> int:
    on_host = array if array.device == "cpu" else arrays.view(array.owner.detach().cpu(), "")
    return zlib.crc32(arrays.host_bytes(on_host.address, on_host.bytes))


@cache
def _dead_end() -> Any:
    import torch

    class Kernel(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, target: Any, name: str, *sources: Any) -> Any:
            ctx.kernel_name = name
            ctx.mark_dirty(target)
            return target

        @staticmethod
        def backward(ctx: Any, grad: Any) -> None:
            cause = f"a gradient would pass through the kernel {ctx.kernel_name}, which has no backward"
            raise Error(Kind.UNSUPPORTED, cause, remedy=_REMEDY)

    return Kernel
