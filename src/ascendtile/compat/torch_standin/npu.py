"""The contents of `torch.npu`: one emulated device, whose random numbers are the CPU's."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import torch

from ascendtile.device.capture import is_capturing as is_current_stream_capturing
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DEFAULT_CHIP, Chip

from .graphs import NPUGraph, graph
from .streams import Event, Stream, current_stream, default_stream, do_nothing, set_stream, stream

__all__ = [
    "Event", "NPUGraph", "Stream", "_is_in_bad_fork", "config", "current_device", "current_stream",
    "default_stream", "device", "device_count", "empty_cache", "get_amp_supported_dtype", "get_device_name",
    "get_device_properties", "get_rng_state", "graph", "init", "is_available", "is_bf16_supported",
    "is_current_stream_capturing", "is_initialized", "manual_seed", "manual_seed_all", "set_compile_mode",
    "set_device", "set_rng_state", "set_stream", "stream", "synchronize",
]  # fmt: skip

config = SimpleNamespace(allow_internal_format=False)
"""This accepts any setting. No setting has an effect, because a CPU tensor has only one format."""

_chip = DEFAULT_CHIP


def report_chip(chip: Chip) -> None:
    global _chip
    _chip = chip


@dataclass(frozen=True, slots=True)
class DeviceProperties:
    name: str
    cube_core_num: int
    vector_core_num: int


def get_device_properties(device: object = None) -> DeviceProperties:
    return DeviceProperties(_chip.name, _chip.cube_cores, _chip.vector_cores)


def get_device_name(device: object = None) -> str:
    return _chip.name


def is_available() -> bool:
    return True


is_initialized = is_bf16_supported = is_available


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def device(device: object) -> AbstractContextManager[None]:
    return nullcontext()


# `set_device` takes any index, so that a script for `npu:3` runs: every index names the one device.
init = set_device = synchronize = empty_cache = set_compile_mode = do_nothing


def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


manual_seed_all = manual_seed


def get_rng_state(device: object = None) -> torch.Tensor:
    return torch.get_rng_state()


def set_rng_state(new_state: torch.Tensor, device: object = None) -> None:
    torch.set_rng_state(new_state)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def _is_in_bad_fork() -> bool:
    """`torch.manual_seed` warns about a backend that lacks this."""
    return False


def refuse_to_open() -> None:
    """Takes the place of `_lazy_init`, which torch calls before it first touches a real device."""
    raise Error(
        Kind.UNSUPPORTED,
        "this call would open an NPU, but the emulator is in use",
        remedy='pass device="cpu", or import tilelang before taking names from torch',
    )
