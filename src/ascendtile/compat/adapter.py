"""Upstream's `kernel.adapter`, through which packaging scripts find a kernel's built library."""

import ctypes

from ascendtile.jit import JITKernel


class LibraryGenerator:
    def __init__(self, kernel: JITKernel) -> None:
        self._kernel = kernel
        self.lib_code = kernel.get_kernel_source()
        self.libpath: str | None = None

    def compile_lib(self) -> None:
        self.libpath = str(self._kernel.build().path)

    def load_lib(self, lib_path: str | None = None) -> ctypes.CDLL:
        return ctypes.CDLL(lib_path or self.libpath)


class CythonKernelAdapter:
    def __init__(self, kernel: JITKernel) -> None:
        self.lib_generator = LibraryGenerator(kernel)
        self.lib_generator.compile_lib()
        self.lib = self.lib_generator.load_lib()
