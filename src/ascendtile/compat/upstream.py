"""The small things that scripts written for upstream TileLang-Ascend expect to find."""

import sys
from collections.abc import Mapping
from contextvars import Token
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ascendtile import settings
from ascendtile.hardware.names import find_soc
from ascendtile.jit.lowering import default_configs

from .torch_standin import give_torch_an_npu


def prepare_for_scripts(tvm: ModuleType) -> None:
    """Do what importing upstream does: give torch an `npu` device, and make `tvm` importable."""
    give_torch_an_npu()
    if "tvm" not in sys.modules and find_spec("tvm") is None:
        ours = {name: module for name, module in sys.modules.items() if name.startswith(tvm.__name__)}
        sys.modules.update({"tvm" + name.removeprefix(tvm.__name__): module for name, module in ours.items()})


class PassContext:
    """Gives pass configs to every kernel that is compiled inside its `with` block."""

    def __init__(
        self, opt_level: int = 2, *, config: Mapping[Any, Any] | None = None, **ignored: Any
    ) -> None:
        self.config = dict(config or {})
        self._tokens: list[Token[Any]] = []

    def __enter__(self) -> "PassContext":
        self._tokens.append(default_configs.set(self.config))
        return self

    def __exit__(self, *error: object) -> None:
        default_configs.reset(self._tokens.pop())


def clear_cache() -> None:
    """Does nothing: the cache is keyed on all that affects a build, so it is never stale."""


disable_cache = enable_cache = clear_cache


def cdiv(a: Any, b: Any) -> Any:
    """The quotient, rounded up."""
    return (a + b - 1) // b


def next_power_of_2(x: int) -> int:
    return 1 << max(int(x) - 1, 0).bit_length()


def determine_platform(platform: str = "auto") -> str:
    """The chip's family: as asked, as the environment says, or by the name of torch's device."""
    if platform != "auto":
        return platform
    npu = getattr(sys.modules.get("torch"), "npu", None)
    if npu is None or settings.chip_name():
        return settings.chip().platform
    name = npu.get_device_properties(npu.current_device()).name if npu.is_available() else ""
    soc = find_soc(name)
    return soc.platform if soc and soc.platform else "A3"
