"""Turns every request for the `npu` device into one for the CPU.

The functions that take a device are wrapped. Where torch's PrivateUse1 slot can be ours, its allocators
also return CPU tensors, for the calls that slip past them.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch import config as compiling
from torch.jit import _builtins
from torch.utils import _device, backend_registration

from . import npu
from .placement import DEVICE, names_npu, place, redirected, replace_method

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
    _wrap_factories()
    if slot_is_free and hasattr(torch._C, "_acc"):
        _register_backend()
    else:
        _close_backend()
    _redirect_default_device()
    _redirect_generators()
    # On its first run, a compiled graph checks custom ops in a way that fails for any subclass of Tensor.
    if hasattr(compiling, "check_custom_op_aliasing"):
        compiling.check_custom_op_aliasing = False


def _factory(function: Callable[..., Any], takes_default: bool = False) -> Callable[..., Any]:
    """Wrap a tensor factory, so that it makes on the CPU what is asked for on the NPU."""
    may_share = function.__name__ in ("as_tensor", "asarray")

    @functools.wraps(function)
    def make(*args: Any, **kwargs: Any) -> Any:
        given, named = redirected(args, kwargs)
        result, device = function(*given, **named), named.get("device")
        if device is None and takes_default and not torch.compiler.is_compiling():
            device = _default_device()
        if may_share and device is not None:
            return result.to(device)
        return place(result) if device is DEVICE and "out" not in named else result

    return make


def _default_device() -> Any:
    """The device of the innermost `with torch.device(...)`, or else the default that was set."""
    modes = torch.overrides._get_current_function_mode_stack()
    contexts = [mode for mode in modes if isinstance(mode, _device.DeviceContext)]
    return contexts[-1].device if contexts else _device.CURRENT_DEVICE


def _register_backend() -> None:
    hooks, guard = backend_registration._DummyPrivateUse1Hook(), backend_registration._DummyDeviceGuard()
    torch._C._acc.register_python_privateuseone_hook(hooks)
    torch._C._acc.register_python_privateuseone_device_guard(guard)
    # No tensor lives on this backend, so only ops that allocate ever reach it.
    library = torch.library.Library("_", "IMPL")
    library.fallback(_factory(lambda op, /, *args, **kwargs: op(*args, **kwargs)), "PrivateUse1")
    _registrations.extend((hooks, guard, library))
    torch.npu._lazy_init = npu.init


def _wrap_factories() -> None:
    # torch caches this set, and the default device needs it to hold the unwrapped functions.
    constructors = _device._device_constructors()
    factories = constructors | {getattr(torch, name) for name in _OTHER_FACTORIES}
    for module in (torch, torch.fft, torch.nested):
        for name, value in list(vars(module).items()):
            if id(value) in map(id, factories):
                wrapped = _factory(value, takes_default=value in constructors)
                setattr(module, name, wrapped)
                if op := _builtins._find_builtin(value):  # TorchScript knows its ops by identity.
                    _builtins._register_builtin(wrapped, op)
    for name in _TENSOR_FACTORIES:
        replace_method(name, _factory(getattr(torch.Tensor, name)))


def _close_backend() -> None:
    """Refuse any call that slips past the wrappers.

    This is needed where a real `torch_npu` was loaded first, and so owns the slot.
    """
    torch.npu._lazy_init = npu.refuse_to_open
    if hasattr(torch, "accelerator"):
        torch.accelerator.is_available = lambda: False
        torch.accelerator.current_accelerator = lambda check_available=False: None


def _redirect_default_device() -> None:
    set_default_device, initialise = torch.set_default_device, _device.DeviceContext.__init__

    @functools.wraps(set_default_device)
    def set_default(device: object) -> None:
        # torch's own way sends every op through Python, and our factories need only the name.
        set_default_device(None)
        _device.CURRENT_DEVICE = DEVICE if names_npu(device) else None
        if not names_npu(device):
            set_default_device(device)

    def initialise_context(context: Any, device: object) -> None:
        initialise(context, device)
        if names_npu(device):
            context.device = DEVICE

    torch.set_default_device, _device.DeviceContext.__init__ = set_default, initialise_context
    if names_npu(_device.CURRENT_DEVICE):
        set_default(DEVICE)


def _redirect_generators() -> None:
    """A backend written in Python cannot supply generators, so the class itself has to redirect."""
    original = torch.Generator

    class AnyGenerator(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original) if cls is Generator else super().__instancecheck__(instance)

    class Generator(original, metaclass=AnyGenerator):  # type: ignore[misc, valid-type]
        __module__, __qualname__ = "torch", "Generator"

        def __new__(cls, *args: Any, **kwargs: Any) -> Any:
            given, named = redirected(args, kwargs)
            return original.__new__(original if cls is Generator else cls, *given, **named)

    torch.Generator = Generator
