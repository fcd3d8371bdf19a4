"""Streams and events. A launch has finished when it returns, so there is never anything to wait for."""

import ctypes
import time
from contextlib import AbstractContextManager
from contextvars import ContextVar

from ascendtile.diagnostics import Error, Kind
from ascendtile.settings import overriding


def do_nothing(*args: object, **kwargs: object) -> None:
    """Stands for each call that has no work to do on the emulator."""


class Event:
    """A reading of the host's clock: it times the emulator, not the chip."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self._seconds: float | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        """Milliseconds from this event to the other."""
        if self._seconds is None or end_event._seconds is None:
            raise Error(Kind.ILLEGAL, "an event was never recorded", remedy="call `record()` on both events")
        return (end_event._seconds - self._seconds) * 1e3

    def query(self) -> bool:
        return True

    wait = synchronize = do_nothing


class Stream:
    npu_stream = 0
    _as_parameter_ = ctypes.c_void_p(npu_stream)

    def __init__(self, device: object = None, priority: int = 0) -> None:
        self.priority = priority

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    wait_event = wait_stream = synchronize = do_nothing


_DEFAULT = Stream()
_current = ContextVar("current_stream", default=_DEFAULT)


def default_stream(device: object = None) -> Stream:
    return _DEFAULT


def current_stream(device: object = None) -> Stream:
    return _current.get()


def set_stream(stream: Stream) -> None:
    _current.set(stream)


def stream(stream: Stream | None) -> AbstractContextManager[None]:
    return overriding(_current, stream or current_stream())
