"""Where a run keeps its tensors: on the host for the emulator, or on an NPU from first step to last."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ascendtile import settings
from ascendtile.compat.torch_standin import located_on
from ascendtile.device import arrays, npu
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import find_dtype
from ascendtile.hardware.dtypes import I32

Array = np.ndarray[Any, Any]


def is_on_npu(data: Any) -> bool:
    return arrays.is_torch_tensor(data) and data.device.type == "npu" and settings.device() == "npu"


def as_array(data: Any) -> Array:
    """The data on the host."""
    try:
        array = np.asarray(arrays.to_numpy(data), order="C")
    except ValueError as error:
        raise Error(Kind.ARGUMENT, f"this {type(data).__name__} is not an array: {error}") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_dense(data: Any) -> Any:
    """An input as a kernel can take it, on the device where it is."""
    return data.contiguous() if is_on_npu(data) else as_array(data)


def as_result(tensor: Any, leader: Any) -> Any:
    """An output as the caller gets it: a torch tensor beside `leader`, or a NumPy array if that is None."""
    if is_on_npu(leader):
        return tensor
    array = as_array(tensor)
    return array if leader is None else located_on(arrays.to_torch(array), leader.device)


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


class Memory:
    """The host's, as NumPy arrays."""

    device: Any = None

    def allocate(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Filled with zeros, which a heavy format needs in its padding."""
        try:
            return self._zeros(shape, dtype)
        except MemoryError:
            raise Error(Kind.OVERFLOW, f"there is no memory for {dtype} {list(shape)}") from None

    def _zeros(self, shape: tuple[int, ...], dtype: str) -> Any:
        return arrays.allocate(shape, find_dtype(dtype))

    def place(self, tensor: Any) -> Any:
        """The tensor itself if it is here already."""
        return tensor

    def copy(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        return tensor.reshape(shape).copy()


class NpuMemory(Memory):
    """An NPU's, as torch tensors. Its work is queued on torch's current stream, like the kernels."""

    def __init__(self, device: Any) -> None:
        self.device = device

    def _zeros(self, shape: tuple[int, ...], dtype: str) -> Any:
        return arrays.allocate(shape, find_dtype(dtype), self.device).zero_()

    def place(self, tensor: Any) -> Any:
        if is_on_npu(tensor):
            return tensor
        # Torch shares only writable arrays.
        array = np.require(tensor, requirements=("C", "W"))
        return self.copy(arrays.to_torch(array), array.shape)

    def copy(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        result = arrays.allocate(shape, find_dtype(dtype_name(tensor)), self.device)
        result.copy_(tensor.detach().reshape(shape))
        return result


def memory_for(inputs: Iterable[Any]) -> Memory:
    if settings.device() == "emulator":
        return Memory()
    npu.require()
    devices = {str(tensor.device): tensor.device for tensor in inputs if is_on_npu(tensor)}
    if len(devices) > 1:
        raise Error(Kind.ARGUMENT, f"the inputs are on several devices: {', '.join(devices)}")
    # An empty tensor tells which NPU is the current one.
    return NpuMemory(devices.popitem()[1] if devices else arrays.allocate((0,), I32, "npu").device)
