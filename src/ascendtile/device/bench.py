"""Times a call."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind

from .current import current_device

_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}


def do_bench(
    fn: Callable[[], Any],
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    fast_flush: bool = True,
    return_mode: str = "mean",
) -> Any:
    """The time of `fn()` in milliseconds. It runs for about `warmup` ms, and is then timed for `rep` ms.

    On the emulator this is the host's wall-clock time, and `_n_warmup` and `_n_repeat` are only upper limits.
    """
    if return_mode not in _SUMMARIES:
        cause = f"unknown return_mode {return_mode!r}"
        raise Error(Kind.ARGUMENT, cause, remedy=f"use {', '.join(_SUMMARIES)}")
    device = current_device()
    estimate = max(device.time_ms(fn), 1e-3)

    def count(asked: int, budget: float) -> int:
        fitting = int(budget / estimate)
        return asked if asked and (device.is_hardware or asked < fitting) else fitting

    for _ in range(count(_n_warmup, warmup)):
        fn()
    times = []
    for _ in range(max(count(_n_repeat, rep), 1)):
        for tensor in grad_to_none or ():
            tensor.grad = None
        times.append(device.time_ms(fn))
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    found = np.quantile(times, quantiles).tolist()
    return found[0] if len(found) == 1 else found
