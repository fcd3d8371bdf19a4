"""Calls the functions by which a user makes the outputs of a kernel in Ascend C."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from ascendtile.device import arrays
from ascendtile.device.outputs import FreshOutput

_LEAVE_EMPTY = ("empty", "empty_like", "empty_strided", "new_empty")


def make_outputs(
    makers: Iterable[Callable[..., Any]], arguments: Sequence[Any]
) -> tuple[list[Any], list[FreshOutput]]:
    """Return all the outputs, and those that have no contents yet, unlike one from `torch.zeros`."""
    tensors, fresh = [], []
    for make in makers:
        with _last_call_mode()() as mode:
            made = make(*arguments)
        tensors.append(made.contiguous())
        if mode.last_call in _LEAVE_EMPTY:
            fresh.append(FreshOutput(arrays.view(tensors[-1], "an output")))
    return tensors, fresh


@cache
def _last_call_mode() -> Any:
    from torch.overrides import TorchFunctionMode

    class LastCall(TorchFunctionMode):  # type: ignore[misc]
        last_call = ""

        def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            self.last_call = getattr(func, "__name__", "")
            return func(*args, **(kwargs or {}))

    return LastCall
