"""Times a call."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind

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
    """The time of `fn()` in milliseconds, from calls that take about `warmup` and then `rep` of them.

    On the emulator this is the host's wall-clock time, and the counts are only upper limits.
    """
    if return_mode not in _SUMMARIES:
        raise Error(
            Kind.ARGUMENT, f"unknown return_mode {return_mode!r}", remedy=f"use {', '.join(_SUMMARIES)}"
        )
    on_chip = settings.device() == "npu"
    measure = _on_chip if on_chip else _on_host
    estimate = max(measure(fn), 1e-3)

    def count(asked: int, budget: float) -> int:
        fitting = int(budget / estimate)
        return asked if asked and (on_chip or asked < fitting) else fitting

    for _ in range(count(_n_warmup, warmup)):
        fn()
    times = []
    for _ in range(max(count(_n_repeat, rep), 1)):
        for tensor in grad_to_none or ():
            tensor.grad = None
        times.append(measure(fn))
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    found = np.quantile(times, quantiles).tolist()
    return found[0] if len(found) == 1 else found


def _on_host(fn: Callable[[], Any]) -> float:
    _say_which_time()
    start = time.perf_counter()
    fn()
    return (time.perf_counter() - start) * 1e3


@cache
def _say_which_time() -> None:
    text = "do_bench gives the emulator's wall-clock time, not a chip's; kernel.profile() predicts that"
    print(f"ascendtile: {text}", file=sys.stderr)


def _on_chip(fn: Callable[[], Any]) -> float:
    npu = sys.modules["torch"].npu
    start, end = npu.Event(enable_timing=True), npu.Event(enable_timing=True)
    start.record()
    fn()
    end.record()
    npu.synchronize()
    return float(start.elapsed_time(end))
