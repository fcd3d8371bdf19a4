"""Upstream's `kernel.adapter`, through which packaging scripts find a kernel's built library."""

import ctypes
from weakref import WeakKeyDictionary

from ascendtile.jit import JITKernel


class LibraryGenerator:
    def __init__(self, kernel: JITKernel) -> None:
        self._device, self._chip = kernel.device, kernel.artifact.lowered.options.chip
        self._flags = kernel.compile_flags
        self.lib_code = kernel.get_kernel_source()
        self.libpath: str | None = None

    def compile_lib(self) -> None:
        self.libpath = str(self._device.build(self.lib_code, self._chip, self._flags))

    def load_lib(self, lib_path: str | None = None) -> ctypes.CDLL:
        return ctypes.CDLL(lib_path or self.libpath)


class CythonKernelAdapter:
    def __init__(self, kernel: JITKernel) -> None:
        self.lib_generator = LibraryGenerator(kernel)
        self.lib_generator.compile_lib()
        self.lib = self.lib_generator.load_lib()


# Adapters are kept apart from their kernels, which are pickled and copied without them.
_adapters: "WeakKeyDictionary[JITKernel, CythonKernelAdapter]" = WeakKeyDictionary()


def adapter_of(kernel: JITKernel) -> CythonKernelAdapter:
    if kernel not in _adapters:
        _adapters[kernel] = CythonKernelAdapter(kernel)
    return _adapters[kernel]
