"""Which CPU tensors stand for tensors on the NPU, so that a move copies exactly where a chip's would.

Such a tensor has the class `NpuTensor`, and so has whatever is computed from it. Ops on other tensors are not
slowed.
"""

from collections.abc import Callable
from typing import Any

import torch

DEVICE = torch.device("cpu")
"""The `device` of a tensor on the NPU. It equals the CPU, and only its identity tells the two apart."""


def _as_on_host(name: str) -> Callable[..., Any]:
    """Wrap a method of torch's that would treat a subclass differently from a plain tensor."""

    def method(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        try:
            return place(getattr(place(self, on_npu=False), name)(*args, **kwargs))
        finally:
            place(self)

    return method


def _plain(tensor: torch.Tensor) -> Any:
    with torch._C.DisableTorchFunctionSubclass():
        return torch.ops.aten.alias(tensor)


class NpuTensor(torch.Tensor):  # type: ignore[misc]
    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            if func is torch.Tensor.__setitem__:  # It may have been replaced, too.
                with torch._C.DisableTorchFunctionSubclass():
                    _plain(args[0])[args[1]] = args[2]
                return None
            return super().__torch_function__(func, types, args, kwargs)
        if func is torch.Tensor.type_as:
            return args[0].to(*args[1:], *kwargs.values())
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs)
        if type(result) is torch.device:
            return DEVICE
        if (device := kwargs.get("device")) is None or device is DEVICE:
            for item in result if isinstance(result, tuple | list) else (result,):
                # An op may return an argument, as `host.copy_(x)` does.
                if type(item) is torch.Tensor and not any(item is it for it in (*args, *kwargs.values())):
                    item.__class__ = NpuTensor
        return result

    is_npu = property(lambda self: True)
    __deepcopy__, __format__ = _as_on_host("__deepcopy__"), _as_on_host("__format__")
    __reduce_ex__, __repr__ = _as_on_host("__reduce_ex__"), _as_on_host("__repr__")


class NpuParameter(NpuTensor, torch.nn.Parameter):  # type: ignore[misc]
    pass


def _leave_uncompiled(function: Callable[..., Any]) -> None:
    """Between two graphs, `torch.compile` would compile this alone, into code that calls it again."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


_leave_uncompiled(NpuTensor.__torch_function__)

_ON_NPU = {torch.Tensor: NpuTensor, torch.nn.Parameter: NpuParameter}
_ON_HOST = {on_npu: on_host for on_host, on_npu in _ON_NPU.items()}


def place(value: Any, on_npu: bool = True) -> Any:
    """Mark a tensor as being on the NPU or on the host, and return it. Other values pass unchanged."""
    if not torch.compiler.is_compiling() and (kind := (_ON_NPU if on_npu else _ON_HOST).get(type(value))):
        value.__class__ = kind
    return value


def is_on_npu(tensor: torch.Tensor) -> bool:
    """Inside an op, as in a backward pass, torch drops the class, so every tensor counts as on the NPU."""
    return isinstance(tensor, NpuTensor) or not torch._C._is_torch_function_enabled()


def replace_method(name: str, method: Callable[..., Any]) -> None:
    """On a subclass, `torch.compile` follows a method written in Python only if it is the class's own."""

    def own(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return getattr(_plain(self), name)(*args, **kwargs)
        return method(self, *args, **kwargs)

    setattr(torch.Tensor, name, method)
    setattr(NpuTensor, name, own)


def names_npu(value: object) -> bool:
    if isinstance(value, str):
        return value == "npu" or (value.startswith("npu:") and value[4:].isdigit())
    return value is DEVICE or (isinstance(value, torch.device) and value.type == "npu")


def redirected(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments, with `DEVICE` in place of any `npu` device."""
    device = kwargs.get("device")
    if type(device) is int or names_npu(device):  # A bare index names the accelerator.
        kwargs = {**kwargs, "device": DEVICE}
    return [DEVICE if names_npu(arg) else arg for arg in args], kwargs
