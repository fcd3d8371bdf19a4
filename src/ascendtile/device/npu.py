"""An NPU as a device. BiSheng builds its kernels, and `torch_npu` provides its tensors and streams."""

import importlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, DType, find_dtype
from ascendtile.hardware.dtypes import I32
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.bisheng import USE_EMULATOR, npu_toolchain, tiling_macros
from ascendtile.toolchain.compile_flags import CompileFlags

from . import arrays
from .arrays import Array
from .base import Device, HandwrittenSource, KernelLaunch

# CANN's NCHW, NHWC, ND and NCDHW, in which a tensor is stored as torch shows it.
_PLAIN_FORMATS = (0, 1, 2, 30)


class Npu(Device):
    """All of its work is queued on torch's current stream."""

    is_hardware = True

    def __init__(self, torch_device: Any = "npu") -> None:
        self.torch_device = torch_device

    def build(self, source: str, chip: Chip, flags: CompileFlags) -> Path:
        return npu_toolchain().build(source, chip, (*chip.arch.compile_flags, *flags.words))

    def build_handwritten(self, source: HandwrittenSource, chip: Chip) -> Path:
        toolchain = npu_toolchain()
        if source.host_struct:
            cause = "BiSheng cannot build a kernel that includes the host's form of a tiling struct"
            remedy = "keep it in a header of its own, and pass that as `tiling_header`"
            raise Error(Kind.UNSUPPORTED, cause, source.host_struct, remedy=remedy)
        # The build is cached under its text, so the text must change whenever an included file does.
        files = disk.digest(*(Path(file).read_bytes() for file in source.files if Path(file).is_file()))
        return toolchain.build(f"// {files}\n{source.head}{tiling_macros()}{source.body}", chip, source.flags)

    def launch(self, launch: KernelLaunch) -> None:
        """Queue the kernel on the NPU that holds its tensors.

        Tensors on the host are copied to the NPU and, if they are writable, back. The call then waits.
        """
        if launch.indirect:
            raise Error(Kind.UNSUPPORTED, "a list of tensors can be passed only on the emulator")
        tensors = list(launch.tensors.values())
        npu, index = _torch_npu().npu, _device_index(tensors)
        with npu.device(index) if index is not None and hasattr(npu, "device") else nullcontext():
            copies = _upload({at: array for at, array in enumerate(tensors) if array.device == "cpu"})
            addresses = [
                copies[at].data_ptr() if at in copies else it.address for at, it in enumerate(tensors)
            ]
            launch.call(addresses, current_stream())
            for at, copy in copies.items():
                if (array := tensors[at]).writable:
                    arrays.host_bytes(array.address, array.bytes)[:] = copy.cpu().numpy()

    def holding(self, tensors: Iterable[Any]) -> Device:
        _torch_npu()  # Raises unless torch can put tensors on an NPU.
        devices = {str(tensor.device): tensor.device for tensor in tensors if self.is_resident(tensor)}
        if len(devices) > 1:
            raise Error(Kind.ARGUMENT, f"the inputs are on several devices: {', '.join(devices)}")
        # An empty tensor tells which NPU is the current one.
        return Npu(devices.popitem()[1] if devices else arrays.allocate((0,), I32, "npu").device)

    def is_resident(self, tensor: Any) -> bool:
        return arrays.is_torch_tensor(tensor) and tensor.device.type == "npu"

    def zeros(self, shape: tuple[int, ...], dtype: DType) -> Any:
        return arrays.allocate(shape, dtype, self.torch_device).zero_()

    def place(self, tensor: Any) -> Any:
        if self.is_resident(tensor):
            return tensor
        array = np.require(tensor, requirements=("C", "W"))  # Torch shares only writable arrays.
        return self.copy(arrays.to_torch(array), array.shape)

    def copy(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        result = arrays.allocate(shape, find_dtype(arrays.dtype_name(tensor)), self.torch_device)
        result.copy_(tensor.detach().reshape(shape))
        return result

    def time_ms(self, run: Callable[[], Any]) -> float:
        npu = sys.modules["torch"].npu
        start, end = npu.Event(enable_timing=True), npu.Event(enable_timing=True)
        start.record()
        run()
        end.record()
        npu.synchronize()
        return float(start.elapsed_time(end))

    def identity(self) -> str:
        return f"{_torch_npu().npu.get_device_name()} {npu_toolchain().key}"


def current_stream() -> int:
    """The `aclrtStream` that torch is queueing work on.

    Call this for every launch: reading the stream also makes `torch_npu` submit the work that it still holds.
    """
    return int(_torch_npu().npu.current_stream().npu_stream)


def _torch_npu() -> Any:
    try:
        module = importlib.import_module("torch_npu")
    except ImportError as error:
        cause = f"a launch on an NPU needs torch_npu: {error}"
        raise Error(Kind.CONFIG, cause, remedy=f"install torch_npu, {USE_EMULATOR}") from None
    if getattr(module, "__ascendtile_standin__", False):
        cause = "this process has already made `npu` tensors mean CPU tensors"
        raise Error(
            Kind.CONFIG, cause, remedy="install torch_npu, and choose the device before the first import"
        )
    if not module.npu.is_available():
        raise Error(Kind.CONFIG, "torch_npu finds no NPU", remedy=f"check `npu-smi info`, {USE_EMULATOR}")
    return module


def _device_index(tensors: Sequence[Array]) -> int | None:
    """The index of the NPU that holds the tensors, or None if all of them are on the host."""
    holders: dict[int, str] = {}
    for array in tensors:
        if array.device == "npu":
            _check_format(array.name, array.owner)
            holders.setdefault(array.owner.device.index, array.name)
        elif array.device != "cpu":
            raise Error(Kind.ARGUMENT, f"{array.name} is on {array.device}, but the kernel runs on an NPU")
    if len(holders) > 1:
        places = " and ".join(f"{name} is on npu:{index}" for index, name in holders.items())
        raise Error(Kind.ARGUMENT, places, remedy="move them to one device")
    return next(iter(holders), None)


def _check_format(name: str, tensor: Any) -> None:
    """torch_npu may keep a tensor as NZ or 5HD, and still call it contiguous."""
    format_of = getattr(_torch_npu(), "get_npu_format", None)
    if format_of and (code := int(format_of(tensor))) not in _PLAIN_FORMATS:
        cause = f"{name} is stored in torch_npu's private format {code}, not row by row"
        raise Error(Kind.ARGUMENT, cause, remedy=f"pass torch_npu.npu_format_cast({name}, 2)")


def _upload(tensors: Mapping[int, Array]) -> dict[int, Any]:
    """Copy each tensor's bytes to the NPU. Tensors that overlap on the host overlap there too."""
    import torch

    copies: dict[int, Any] = {}
    for group in arrays.overlapping(tensors):
        start = tensors[group[0]].address
        ends = {at: tensors[at].address + tensors[at].bytes - start for at in group}
        whole = torch.from_numpy(arrays.host_bytes(start, max(ends.values()))).npu()
        copies |= {at: whole[tensors[at].address - start : end] for at, end in ends.items()}
    return copies
