"""Lets torch's class losses take int32 labels, as they do on an NPU."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def accept_int32_labels() -> None:
    for name in ("cross_entropy", "nll_loss"):
        setattr(torch.nn.functional, name, _with_long_labels(getattr(torch.nn.functional, name)))


def _with_long_labels(loss: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(loss)
    def widened(input: Any, target: Any, *args: Any, **kwargs: Any) -> Any:
        return loss(input, target.long() if target.dtype is torch.int32 else target, *args, **kwargs)

    return widened
