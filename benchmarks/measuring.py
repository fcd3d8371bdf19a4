"""What the benchmarks share."""

import time


def best_seconds(*calls, rounds=7):
    """The least time of each call. They take turns, so that each meets the same noise."""
    times = [float("inf")] * len(calls)
    for _ in range(rounds):
        for at, call in enumerate(calls):
            start = time.perf_counter()
            call()
            times[at] = min(times[at], time.perf_counter() - start)
    return times


def report(work, ours, peer, ratio):
    print(f"{work:<44}{ours:>14}   {peer:<38}{ratio:>7.2f}", flush=True)
