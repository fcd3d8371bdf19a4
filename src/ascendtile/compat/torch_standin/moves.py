"""`.npu()`, `.cpu()` and `.to()`, which copy only a tensor that moves between the host and the device."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ascendtile.device import arrays

from .placement import DEVICE, is_on_npu, names_npu, place, redirected, replace_method


def redirect() -> None:
    _redirect_tensors()
    _redirect_modules()
    arrays.placement_hooks.append(lambda tensor, device: place(tensor, device is DEVICE))
    # torch asks the handler with the lowest number first, and its own start at 10.
    torch.serialization.register_package(
        1, lambda storage: None, lambda storage, location: storage if names_npu(location) else None
    )


def _destination(args: list[Any], kwargs: dict[str, Any]) -> bool | None:
    """Whether the redirected arguments of `to` name the NPU; None if they name no device."""
    target = args[0] if args else kwargs.get("device", kwargs.get("other"))
    if isinstance(target, torch.Tensor):
        return is_on_npu(target)
    return target is DEVICE if isinstance(target, str | torch.device) else None


def _arguments_of_to(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    return redirected((DEVICE, *args[1:]) if args and type(args[0]) is int else args, kwargs)


def _redirect_tensors() -> None:
    convert = torch.Tensor.to

    @functools.wraps(convert)
    def to(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        given, named = _arguments_of_to(args, kwargs)
        result, on_npu = convert(self, *given, **named), _destination(given, named)
        if on_npu is None or (result is self and on_npu == is_on_npu(self)):
            return result
        return place(result.clone() if result is self else result, on_npu)

    def npu(self: torch.Tensor, device: object = None, non_blocking: bool = False, **options: Any) -> Any:
        return self.to(DEVICE, **options)

    replace_method("to", to)
    replace_method("npu", npu)
    replace_method("cpu", lambda self, **options: self.to("cpu", **options))
    torch.Tensor.is_npu = property(is_on_npu)
    torch.Tensor.pin_memory = lambda self, device=None: self.clone()


def _redirect_modules() -> None:
    convert, apply = torch.nn.Module.to, torch.nn.Module._apply

    @functools.wraps(apply)
    def apply_and_place(self: torch.nn.Module, fn: Callable[[Any], Any], *args: Any, **kwargs: Any) -> Any:
        def move(tensor: torch.Tensor) -> Any:
            result = fn(tensor)
            if isinstance(tensor, torch.nn.Parameter):  # It stays the same object, and takes the new data.
                place(tensor, is_on_npu(result))
            return result

        return apply(self, move, *args, **kwargs)

    @functools.wraps(convert)
    def to(self: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
        # torch_npu's version of this method must not see the device, for it converts weights there.
        given, named = _arguments_of_to(args, kwargs)
        convert(self, *given, **named)
        return self.npu() if _destination(given, named) else self

    torch.nn.Module._apply, torch.nn.Module.to = apply_and_place, to
    torch.nn.Module.npu = lambda self, device=None: self._apply(lambda tensor: tensor.npu())
