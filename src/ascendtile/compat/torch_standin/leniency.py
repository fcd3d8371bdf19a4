"""Lets torch accept on the CPU what it accepts on an NPU."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ascendtile.device.autograd import base_of


def accept_int32_labels() -> None:
    for name in ("cross_entropy", "nll_loss"):
        setattr(torch.nn.functional, name, _with_long_labels(getattr(torch.nn.functional, name)))


def _with_long_labels(loss: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(loss)
    def widened(input: Any, target: Any, *args: Any, **kwargs: Any) -> Any:
        return loss(input, target.long() if target.dtype is torch.int32 else target, *args, **kwargs)

    return widened


def relax_assignment() -> None:
    """On the device, `mask[i] = 255` stores those bits in an int8 tensor. On the CPU it would raise.

    Assigning a tensor to a part of itself also works on the device, and would raise on the CPU.
    """
    assign = torch.Tensor.__setitem__

    @functools.wraps(assign)
    def assign_wrapping(self: torch.Tensor, index: object, value: Any) -> None:
        if type(value) is int and 127 < value < 256 and self.dtype is torch.int8:
            value -= 256
        elif isinstance(value, torch.Tensor) and base_of(value) is base_of(self):
            value = value.clone()
        assign(self, index, value)

    torch.Tensor.__setitem__ = assign_wrapping
