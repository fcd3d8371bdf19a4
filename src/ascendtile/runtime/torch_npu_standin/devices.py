"""Turns every request for the `npu` device into one for the CPU.

Where torch's PrivateUse1 slot can be ours, its allocators return CPU tensors. Where it cannot, because
`torch_npu` has it or torch is too old, the functions that take a device are wrapped instead. Neither
way puts anything in the path of an op that takes no device, but for assignment to elements.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.jit import _builtins
from torch.utils import _device, backend_registration

from . import npu

_CPU = torch.device("cpu")
_FREE_SLOT = "privateuseone"
_OTHER_FACTORIES = (
    "empty_like", "full_like", "ones_like", "rand_like", "randint_like", "randn_like", "zeros_like", "normal",
)  # fmt: skip
_TENSOR_FACTORIES = ("new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros")

_registrations: list[object] = []
"""torch drops a registration when its Python object dies."""


def redirect() -> None:
    slot_is_free = torch._C._get_privateuse1_backend_name() == _FREE_SLOT
    if slot_is_free:
        torch.utils.rename_privateuse1_backend("npu")
    if slot_is_free and hasattr(torch._C, "_acc"):
        _register_backend()
    else:
        _wrap_factories()
        _close_backend()
    _redirect_moves()
    _redirect_default_device()
    _redirect_generators()
    _relax_assignment()


def _is_npu(value: object) -> bool:
    if isinstance(value, str):
        return value == "npu" or (value.startswith("npu:") and value[4:].isdigit())
    return isinstance(value, torch.device) and value.type == "npu"


def _on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with the CPU in place of any `npu` device among its arguments."""

    @functools.wraps(function)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device")
        if type(device) is int or _is_npu(device):  # A bare index names the accelerator.
            kwargs["device"] = _CPU
        return function(*[_CPU if _is_npu(arg) else arg for arg in args], **kwargs)

    return redirected


def _register_backend() -> None:
    hooks, guard = backend_registration._DummyPrivateUse1Hook(), backend_registration._DummyDeviceGuard()
    torch._C._acc.register_python_privateuseone_hook(hooks)
    torch._C._acc.register_python_privateuseone_device_guard(guard)
    # No tensor lives on this backend, so only ops that allocate ever reach it.
    library = torch.library.Library("_", "IMPL")
    library.fallback(_on_cpu(lambda op, /, *args, **kwargs: op(*args, **kwargs)), "PrivateUse1")
    _registrations.extend((hooks, guard, library))
    torch.npu._lazy_init = npu.init


def _wrap_factories() -> None:
    # torch caches this set, and the default device needs it to hold the unwrapped functions.
    factories = _device._device_constructors() | {getattr(torch, name) for name in _OTHER_FACTORIES}
    for module in (torch, torch.fft, torch.nested):
        for name, value in list(vars(module).items()):
            if id(value) in map(id, factories):
                wrapped = _on_cpu(value)
                setattr(module, name, wrapped)
                if op := _builtins._find_builtin(value):  # TorchScript knows its ops by identity.
                    _builtins._register_builtin(wrapped, op)
    for name in _TENSOR_FACTORIES:
        setattr(torch.Tensor, name, _on_cpu(getattr(torch.Tensor, name)))
    # torch_npu's version of this method converts weights on the device.
    torch.nn.Module.to = _on_cpu(torch.nn.Module.to)


def _close_backend() -> None:
    """Refuse any call that slips past the wrappers, and keep torch's own code from making one."""
    torch.npu._lazy_init = npu.refuse_to_open
    if hasattr(torch, "accelerator"):
        torch.accelerator.is_available = lambda: False
        torch.accelerator.current_accelerator = lambda check_available=False: None


def _materialised(tensor: torch.Tensor) -> torch.Tensor:
    """A real move writes out an expanded tensor, which nothing could have updated in place anyway."""
    is_expanded = tensor.layout is torch.strided and not tensor.is_contiguous() and 0 in tensor.stride()
    return tensor.contiguous() if is_expanded else tensor


def _redirect_moves() -> None:
    """A move copies nothing: scripts move tensors that are already there, then update them in place."""

    move = _on_cpu(torch.Tensor.to)

    @functools.wraps(move)
    def tensor_to(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) is int:
            args = (_CPU, *args[1:])
        moved = move(self, *args, **kwargs)
        return _materialised(moved) if any(map(_is_npu, (*args, kwargs.get("device")))) else moved

    def tensor_npu(
        self: torch.Tensor, device: object = None, non_blocking: bool = False, **options: Any
    ) -> Any:
        return _materialised(self.to(_CPU, **options))

    def module_npu(self: torch.nn.Module, device: object = None) -> Any:
        return self.cpu()

    torch.Tensor.to = tensor_to
    torch.Tensor.npu = tensor_npu
    torch.Tensor.is_npu = property(lambda self: self.is_cpu)
    torch.Tensor.pin_memory = lambda self, device=None: self
    torch.nn.Module.npu = module_npu
    # The lowest priority is asked first. torch's own are 10 and above.
    torch.serialization.register_package(
        1, lambda storage: None, lambda storage, location: storage if _is_npu(location) else None
    )


def _redirect_default_device() -> None:
    set_default_device = torch.set_default_device

    @functools.wraps(set_default_device)
    def set_default(device: object) -> None:
        # Any default device, even the CPU, sends every op through Python.
        set_default_device(None if _is_npu(device) else device)

    torch.set_default_device = set_default
    _device.DeviceContext.__init__ = _on_cpu(_device.DeviceContext.__init__)
    if _is_npu(_device.CURRENT_DEVICE):
        set_default_device(None)


def _redirect_generators() -> None:
    """A backend written in Python cannot supply generators, so the class itself has to redirect."""
    original = torch.Generator
    create = _on_cpu(lambda cls, *args, **kwargs: original.__new__(cls, *args, **kwargs))

    class AnyGenerator(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original) if cls is Generator else super().__instancecheck__(instance)

    class Generator(original, metaclass=AnyGenerator):  # type: ignore[misc, valid-type]
        __module__, __qualname__ = "torch", "Generator"

        def __new__(cls, *args: Any, **kwargs: Any) -> Any:
            return create(original if cls is Generator else cls, *args, **kwargs)

    torch.Generator = Generator


def _owner(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def _relax_assignment() -> None:
    """On the device, `mask[i] = 255` stores those bits in an int8 tensor. On the CPU it would raise.

    So would assigning a tensor to a part of itself.
    """
    assign = torch.Tensor.__setitem__

    @functools.wraps(assign)
    def assign_wrapping(self: torch.Tensor, index: object, value: Any) -> None:
        if type(value) is int and 127 < value < 256 and self.dtype is torch.int8:
            value -= 256
        elif type(value) is torch.Tensor and _owner(value) is _owner(self):
            value = value.clone()
        assign(self, index, value)

    torch.Tensor.__setitem__ = assign_wrapping
