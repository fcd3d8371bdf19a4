"""Loads the library that a device has built from a kernel's source, and calls it with C's types."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.device import arrays


class KernelLibrary:
    def __init__(self, kernel: ir.Kernel, path: Path, symbol: str = "call") -> None:
        self.path, self._kernel = path, kernel
        self._function = ctypes.CDLL(str(path))[symbol]
        self._function.restype = None

    def call(self, addresses: Mapping[ir.Buffer, int], scalars: Mapping[ir.Var, Any], stream: int) -> None:
        values = [
            ctypes.c_void_p(addresses[p]) if isinstance(p, ir.Buffer) else _c_scalar(p, scalars[p])
            for p in (*self._kernel.params, *self._kernel.workspaces)
        ]
        sizes = [ctypes.c_int64(scalars[symbol]) for symbol in self._kernel.symbols]
        self._function(*values, *sizes, ctypes.c_void_p(stream))


def _c_scalar(param: ir.Var, value: Any) -> Any:
    if param.dtype.is_float:
        return ctypes.c_float(value)
    return np.ctypeslib.as_ctypes_type(arrays.numpy_dtype(param.dtype))(value)
