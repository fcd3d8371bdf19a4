"""One launch on the emulator: hands it the chip and the memory, and raises what went wrong."""

import ctypes
import json
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ascendtile.diagnostics import Error
from ascendtile.hardware import Chip

from .reports import SourceMap, read_report
from .stream import CRegion, CStream, pack_chip


class Region(NamedTuple):
    """Host memory that the kernel may use as GM. Any other access is a fault."""

    begin: int
    bytes: int
    name: str
    writable: bool = True


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    chip: Chip
    threads: int
    source_map: SourceMap = field(default_factory=SourceMap)
    check_local_tensors: bool = False
    """Hold a local access to its tensor's size. Hand-written code often runs past it on purpose."""


class Runtime:
    """The emulator's shared library, once it is built."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._free = ctypes.CDLL(str(path)).ascendtile_free
        self._free.argtypes, self._free.restype = [ctypes.c_void_p], None

    def launch(self, call: Callable[[int], None], regions: Sequence[Region], options: LaunchOptions) -> None:
        """Run `call(stream)`, which launches a kernel on that stream."""
        packed = [CRegion(begin, size, name.encode(), writable) for begin, size, name, writable in regions]
        stream = CStream(
            chip=pack_chip(options.chip),
            regions=(CRegion * len(packed))(*packed),
            region_count=len(packed),
            threads=options.threads,
            check_local_tensors=options.check_local_tensors,
            stop_on_interrupt=_python_handles_interrupt(),
        )
        try:
            call(ctypes.addressof(stream))
        finally:
            outcome = self._take_outcome(stream)
        if outcome:
            _act_on(outcome, options)

    def _take_outcome(self, stream: CStream) -> dict[str, Any]:
        if not stream.outcome:
            return {}
        outcome: dict[str, Any] = json.loads(ctypes.string_at(stream.outcome).decode(errors="replace"))
        self._free(stream.outcome)
        sys.stdout.write(outcome["output"])
        return outcome


def _python_handles_interrupt() -> bool:
    return threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT))


def _act_on(outcome: dict[str, Any], options: LaunchOptions) -> None:
    if outcome["interrupted"]:
        # The program's own handler has run and let it go on, but the results are incomplete.
        raise KeyboardInterrupt
    if outcome["fault"]:
        fault = read_report(outcome["fault"], options.source_map)
        raise Error(fault.kind, fault.cause, fault.span, fault.notes, fault.remedy)
