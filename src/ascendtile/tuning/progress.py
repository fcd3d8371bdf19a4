"""Shows how far a search has got: a bar on a terminal or in a notebook, and a few lines in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .results import Trial

_LOG_LINES = 10


@contextmanager
def showing(title: str, total: int, enabled: bool) -> Iterator[Callable[[Trial], None]]:
    """Gives the function to call with each finished trial."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    is_live = enabled and (console.is_terminal or console.is_jupyter)
    label, best = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[best]}"))
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), best
    bar = Progress(*columns, console=console, transient=True, disable=not is_live)
    task = bar.add_task(title, total=total, best="")
    finished: list[Trial] = []

    def advance(trial: Trial) -> None:
        finished.append(trial)
        times = [it.time_us for it in finished if it.time_us is not None]
        so_far = f"best {min(times):.2f} us" if times else "all dropped so far"
        bar.update(task, advance=1, best=so_far)
        if enabled and not is_live and not trial.stored and len(finished) % -(-total // _LOG_LINES) == 0:
            print(f"ascendtile: {title}: {len(finished)}/{total}, {so_far}", file=sys.stderr, flush=True)

    if is_live:
        bar.start()
    try:
        yield advance
    finally:
        if is_live:
            bar.stop()
