"""What the benchmarks share."""

import os
import sys
import time

# These can hold a peer to fewer threads or narrower vectors. It reads them as it loads, so start afresh.
_fair = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "OMP_"))}
if len(_fair) < len(os.environ):
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], _fair)


def best_seconds(*calls, rounds=7, clock=time.perf_counter):
    """The least time of each call. They take turns, so that each meets the same noise."""
    times = [float("inf")] * len(calls)
    for _ in range(rounds):
        for at, call in enumerate(calls):
            start = clock()
            call()
            times[at] = min(times[at], clock() - start)
    return times


def checked(level, call):
    """`call`, made under this value of ASCENDTILE_CHECK."""

    def run():
        os.environ["ASCENDTILE_CHECK"] = level
        call()

    return run


def report(work, ours, peer, ratio):
    print(f"{work:<44}{ours:>14}   {peer:<38}{ratio:>7.2f}", flush=True)
