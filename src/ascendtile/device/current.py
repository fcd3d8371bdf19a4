"""Chooses the device, and ties a kernel of either language to one."""

from abc import ABC, abstractmethod
from typing import Any

from ascendtile import settings
from ascendtile.hardware import Chip
from ascendtile.lazy import cached_property
from ascendtile.profile import Counts, Profile

from .base import Device
from .emulator import Emulator
from .npu import Npu
from .profiling import predict


def current_device() -> Device:
    return Npu() if settings.device() == "npu" else Emulator()


class DeviceKernel(ABC):
    """A kernel that is called like a function. It stays on the device for which it is first built."""

    @cached_property
    def device(self) -> Device:
        return current_device()

    @abstractmethod
    def __call__(self, *arguments: Any, **options: Any) -> Any: ...

    @abstractmethod
    def _copy_for(self, device: Device) -> "DeviceKernel":
        """The same kernel, on another device."""

    def profile(
        self,
        *arguments: Any,
        chip: str | Chip | None = None,
        trace: bool = False,
        warm: bool = False,
        **options: Any,
    ) -> Profile | Counts:
        """Predict the time of this call on `chip`, by default the kernel's own. No argument is changed.

        With `trace`, the profile can also be saved as a timeline. With `warm`, the call is timed as if it
        had just run. `options` are the keywords of a call. A chip that has no times gives `Counts`.
        """
        kernel = self._emulated_copy if self.device.is_hardware else self
        return predict(lambda: kernel(*arguments, **options), chip, trace, warm)

    @cached_property
    def _emulated_copy(self) -> "DeviceKernel":
        return self._copy_for(Emulator())
