"""What a library that `ascendtile cc` built asks of the Python that calls it.

`emulator/src/cann/host/python.cpp` calls these functions by name.
"""

import os
import sys
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Any, NoReturn

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.emulator.launch import python_handles_interrupt

_ITEMS_SEARCHED = 256


def poll() -> int:
    """Run some Python, so that a pending exception is raised."""
    return 0


def handles_interrupt() -> int:
    return int(python_handles_interrupt())


def interrupt() -> NoReturn:
    """Raise even if the program's handler did not, since the stopped kernel's results are incomplete."""
    raise KeyboardInterrupt


def bytes_from(address: int) -> int:
    """The bytes from `address` to the end of the array that holds it, or -1 if no such array is found.

    ctypes passes only an integer, and neither NumPy nor torch can map an address back to its array.
    So this looks at the variables of the Python functions that are calling the library.
    """
    storages = filter(None, map(_storage, _variables(sys._getframe().f_back)))
    return max(
        (start + size - address for start, size in storages if 0 <= address - start < size), default=-1
    )


def _variables(frame: FrameType | None) -> Iterator[Any]:
    modules = {}
    values: list[Any] = []
    while frame is not None:
        values += frame.f_locals.values()
        modules[id(frame.f_globals)] = frame.f_globals
        frame = frame.f_back
    for value in [*values, *(value for names in modules.values() for value in list(names.values()))]:
        yield value
        if type(value) in (list, tuple, dict):
            yield from list(islice(value.values() if type(value) is dict else value, _ITEMS_SEARCHED))


def _storage(value: Any) -> tuple[int, int] | None:
    """The address and size of the storage of which an array or a tensor is a view."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    while numpy and issubclass(type(value), numpy.ndarray):
        if value.flags.owndata:
            return value.ctypes.data, value.nbytes
        value = value.base
    if torch and issubclass(type(value), torch.Tensor) and value.is_cpu and value.layout == torch.strided:
        try:
            return value.untyped_storage().data_ptr(), value.untyped_storage().nbytes()
        except RuntimeError:  # A subclass that has no storage.
            return None
    return None


def fail(kind: str, cause: bytes, file: bytes, line: int) -> NoReturn:
    """Raise a fault. The library raises it again on return, by class alone, so it gets its own class."""
    span = Span(os.fsdecode(file), line) if file else None

    class KernelFault(Error):
        def __init__(self) -> None:
            super().__init__(Kind(kind), cause.decode(errors="replace"), span)

    KernelFault.__module__, KernelFault.__qualname__ = "ascendtile", "Error"
    raise KernelFault
