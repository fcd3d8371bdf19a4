"""Lets scripts written for `torch_npu` run without it: every `npu` tensor is a CPU tensor.

Importing this package does not import torch; `install` does.
"""

import importlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from ascendtile import settings
from ascendtile.hardware import Chip

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_lock = threading.RLock()
_installed = _matched = False


def give_torch_an_npu() -> None:
    """Import torch and install the stand-in, unless torch is missing or kernels run on a real NPU."""
    _remove_import_hook()
    if settings.device() == "emulator" and ("torch" in sys.modules or find_spec("torch")):
        install(settings.chip())
        if settings.matches_numerics():
            match_numerics()


@contextmanager
def giving_torch_an_npu() -> Iterator[None]:
    """Call `give_torch_an_npu` when the block first imports torch, so that other scripts never load it."""
    if "torch" in sys.modules:
        give_torch_an_npu()
    elif spec := find_spec("torch"):
        sys.meta_path.insert(0, _ImportHook(spec))
    try:
        yield
    finally:
        _remove_import_hook()


class _ImportHook(Loader):
    def __init__(self, torch_spec: ModuleSpec) -> None:
        torch_spec.loader = self
        self._specs = {"torch": torch_spec, "torch_npu": ModuleSpec("torch_npu", self)}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return self._specs.get(name)

    def exec_module(self, module: ModuleType) -> None:
        """`module` is empty. The import gives whatever stands in its place in `sys.modules` afterwards."""
        del sys.modules[module.__name__]
        give_torch_an_npu()
        importlib.import_module(module.__name__)


def _remove_import_hook() -> None:
    sys.meta_path = [finder for finder in sys.meta_path if not isinstance(finder, _ImportHook)]


def install(chip: Chip) -> None:
    """Make torch's `npu` device mean the CPU, permanently. A later call only changes the reported chip."""
    global _installed
    with _lock:
        _import_torch_alone()
        from . import devices, modules, moves, npu

        npu.report_chip(chip)
        if not _installed:
            modules.publish()
            devices.redirect()
            moves.redirect()
            _installed = True


def match_numerics() -> None:
    """Make torch compute and accept on the CPU what it does on an NPU, for the rest of the process."""
    global _matched
    with _lock:
        from . import arithmetic, leniency

        if not _matched:
            arithmetic.widen()
            leniency.accept_int32_labels()
            leniency.relax_assignment()
            _matched = True


def _import_torch_alone() -> None:
    """Import torch without letting it load an installed `torch_npu`."""
    before = os.environ.get(_AUTOLOAD)
    os.environ[_AUTOLOAD] = "0"
    try:
        importlib.import_module("torch")
    finally:
        if before is None:
            del os.environ[_AUTOLOAD]
        else:
            os.environ[_AUTOLOAD] = before
