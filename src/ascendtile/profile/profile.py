"""The object that `kernel.profile()` returns."""

import os
from pathlib import Path
from typing import Any, ClassVar

from ascendtile.lazy import cached_property

from .advice import Advice, advise
from .figures import Figures
from .page import inline_html, write_page
from .path import PathLine, critical_path
from .ranges import range_of
from .report import report_json, report_text
from .trace import write_trace


class Profile(Figures):
    """The predicted time of one launch, and where it goes. Printing it gives the report."""

    has_times: ClassVar = True

    @property
    def range_us(self) -> tuple[float, float] | None:
        """Where the chip's time lies, four times in five. A profile saved by an earlier model has none."""
        return range_of(self)

    @cached_property
    def critical_path(self) -> tuple[PathLine, ...]:
        return critical_path(self)

    @cached_property
    def advice(self) -> tuple[Advice, ...]:
        return advise(self)

    def to_json(self) -> dict[str, Any]:
        return report_json(self)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a trace for Perfetto, gzipped if the name ends in `.gz`. It needs `trace=True`."""
        write_trace([self], Path(path))

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write a page with the timeline, the memory map and the source. It needs `trace=True`."""
        write_page([self], Path(path))

    def __str__(self) -> str:
        return report_text(self)

    def _repr_html_(self) -> str:
        return inline_html(self, report_text(self))

    def __repr__(self) -> str:
        return f"<profile of {self.name}: {self.time_us:.2f} us predicted on {self.chip.name}>"
