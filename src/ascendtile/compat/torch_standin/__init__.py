"""Lets scripts written for `torch_npu` run without it: every `npu` tensor is a CPU tensor.

Importing this package does not import torch; `install` does.
"""

import importlib
import os
import threading

from ascendtile.hardware import Chip

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_lock = threading.Lock()
_installed = _matched = False


def install(chip: Chip) -> None:
    """Make torch's `npu` device mean the CPU, for good. A later call only changes the chip reported."""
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
    """Make torch compute and accept on the CPU what it does on an NPU, for every tensor and for good."""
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
