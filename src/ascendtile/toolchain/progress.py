"""Shows how far a long job has got: a bar on a terminal or in a notebook, and a few lines in a log."""

import math
import sys

_LOG_LINES = 10


class Progress:
    """Use it in a `with` statement, and call `advance` after each of the `total` steps."""

    def __init__(self, title: str, total: int, enabled: bool = True) -> None:
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        self._title, self._total, self._done = title, total, 0
        self._is_live = enabled and (console.is_terminal or console.is_jupyter)
        self._is_logged = enabled and not self._is_live
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
            disable=not self._is_live,
        )
        self._task = self._bar.add_task(title, total=total, status="")

    def __enter__(self) -> "Progress":
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_live:
            self._bar.stop()

    def advance(self, status: str = "", *, log: bool = True) -> None:
        """Pass `log=False` for a step that took no time, and so deserves no line in a log."""
        self._done += 1
        self._bar.update(self._task, advance=1, status=status)
        if log and self._is_logged and self._done % math.ceil(self._total / _LOG_LINES) == 0:
            line = f"ascendtile: {self._title}: {self._done}/{self._total}"
            print(f"{line}, {status}" if status else line, file=sys.stderr, flush=True)
