"""Builds a kernel's source for its device, and loads the `call` in it."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile import ir, settings
from ascendtile.device import arrays, npu
from ascendtile.hardware import Chip
from ascendtile.toolchain.emulator import emulator_toolchain
from ascendtile.toolchain.sources import rewrite_launches


class LibraryGenerator:
    """Its name and methods are upstream's, which packaging scripts wrap."""

    def __init__(self, source: str, chip: Chip, emulated: bool = False) -> None:
        self.lib_code, self.chip = source, chip
        self.emulator = emulator_toolchain() if emulated or settings.device() == "emulator" else None
        self.libpath: str | None = None

    def compile_lib(self) -> None:
        if self.emulator:
            self.libpath = str(self.emulator.build(rewrite_launches(self.lib_code)))
        else:
            self.libpath = str(npu.npu_toolchain().build(self.lib_code, self.chip))

    def load_lib(self, lib_path: str | None = None) -> Any:
        return ctypes.CDLL(lib_path or self.libpath)


class Adapter:
    """Calls the built library with C's types."""

    def __init__(self, kernel: ir.Kernel, source: str, chip: Chip, emulated: bool = False) -> None:
        self.kernel = kernel
        self.lib_generator = LibraryGenerator(source, chip, emulated)
        self.lib_generator.compile_lib()
        self.lib = self.lib_generator.load_lib()

    def call(self, addresses: Mapping[ir.Buffer, int], scalars: Mapping[ir.Var, Any], stream: int) -> None:
        params = (*self.kernel.params, *self.kernel.workspaces)
        values = [
            ctypes.c_void_p(addresses[p]) if isinstance(p, ir.Buffer) else _c_scalar(p, scalars[p])
            for p in params
        ]
        sizes: Sequence[Any] = [ctypes.c_int64(scalars[symbol]) for symbol in self.kernel.symbols]
        self.lib.call.restype = None
        self.lib.call(*values, *sizes, ctypes.c_void_p(stream))


def _c_scalar(param: ir.Var, value: Any) -> Any:
    if param.dtype.is_float:
        return ctypes.c_float(value)
    return np.ctypeslib.as_ctypes_type(arrays.numpy_dtype(param.dtype))(value)
