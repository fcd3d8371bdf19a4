"""The in-memory modules `torch.npu` and `torch_npu`."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import torch

from ascendtile.diagnostics import Error, Kind, Span

from . import npu


class MissingAttribute(Error, AttributeError):
    """Also an `AttributeError`, so that a script which probes with `hasattr` takes its other branch."""


def publish() -> None:
    """Put both modules in `sys.modules`, in place of the real ones if they are loaded."""
    contents = {name: getattr(npu, name) for name in npu.__all__}
    if hasattr(torch, "npu"):
        # The script, and torch_npu itself, may still hold the real module.
        vars(torch.npu).update(contents, _lazy_init=npu.refuse_to_open)
    device_module = _module("torch.npu", contents)
    torch.npu = sys.modules["torch.npu"] = sys.modules["torch_npu.npu"] = device_module
    sys.modules["torch_npu"] = _module("torch_npu", {"npu": device_module, "__path__": []})


def _module(name: str, contents: dict[str, Any]) -> ModuleType:
    def missing(attribute: str) -> NoReturn:
        caller = sys._getframe(1)
        raise MissingAttribute(
            Kind.UNSUPPORTED,
            f"{name}.{attribute} needs the real torch_npu and an NPU, but the emulator is in use",
            Span(caller.f_code.co_filename, caller.f_lineno),
            remedy="use plain torch in its place",
        )

    module = ModuleType(name)
    vars(module).update(
        contents, __spec__=ModuleSpec(name, None), __getattr__=missing, __ascendtile_standin__=True
    )
    return module
