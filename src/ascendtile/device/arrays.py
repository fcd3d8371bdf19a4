"""NumPy arrays, torch tensors and DLPack objects, seen alike and never copied."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.emulator import Contents, Region
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import FLOAT8, I4, I8, find_tensor_dtype

K = TypeVar("K")

_NOT_IN_NUMPY = {"bfloat16": "int16", **{dtype.name: "int8" for dtype in FLOAT8}}
"""The dtypes that ml_dtypes adds, with the integers as which they pass to and from torch."""

placement_hooks: list[Callable[[Any, Any], object]] = []
"""Each is called with a new torch tensor in the host's memory, and the torch device that it is meant for.

A stand-in for `torch_npu`, whose device is the host's memory too, marks its tensors here.
"""


class Array(NamedTuple):
    """A dense tensor's memory."""

    owner: Any
    """Keeps the memory alive."""
    address: int
    bytes: int
    shape: tuple[int, ...]
    dtype: str
    device: str
    writable: bool
    name: str = ""

    def region(self, name: str, contents: Contents = Contents.GIVEN) -> Region:
        return Region(self.address, self.bytes, name, self.writable, contents, shape=self.shape)

    def require_dtype(self, dtype: str, span: Span | None = None) -> None:
        if self.dtype != dtype:
            raise Error(Kind.ARGUMENT, f"{self.name} must be {dtype}, but is {self.dtype}", span)


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def torch_is_loaded() -> bool:
    return "torch" in sys.modules


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def view(value: Any, name: str) -> Array:
    """The memory of argument `name`."""
    if is_torch_tensor(value):
        return _view_torch(value, name)
    if not isinstance(value, np.ndarray):
        value = _from_dlpack(value, name)
    if not value.flags.c_contiguous:
        raise Error(Kind.ARGUMENT, f"{name} is not contiguous", remedy=f"pass np.ascontiguousarray({name})")
    if not value.dtype.isnative:
        raise Error(Kind.ARGUMENT, f"{name} is not in this machine's byte order")
    address, read_only = value.__array_interface__["data"]
    return Array(value, address, value.nbytes, value.shape, value.dtype.name, "cpu", not read_only, name)


def _view_torch(tensor: Any, name: str) -> Array:
    if str(tensor.layout) != "torch.strided" or not tensor.is_contiguous():
        raise Error(Kind.ARGUMENT, f"{name} is not contiguous", remedy=f"pass {name}.contiguous()")
    if tensor.is_neg() or tensor.is_conj():
        cause = f"{name} is a negated or conjugated view, whose memory holds other values"
        raise Error(Kind.ARGUMENT, cause, remedy=f"pass {name}.resolve_neg().resolve_conj()")
    dtype, size = dtype_name(tensor), tensor.numel() * tensor.element_size()
    return Array(tensor, tensor.data_ptr(), size, tuple(tensor.shape), dtype, tensor.device.type, True, name)


def _from_dlpack(value: Any, name: str) -> Any:
    if not hasattr(value, "__dlpack__"):
        cause = f"{name} must be a torch tensor or a NumPy array, not {type(value).__name__}"
        raise Error(Kind.ARGUMENT, cause)
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise Error(Kind.ARGUMENT, f"cannot share the memory of {name}: {error}") from None


def overlapping(tensors: Mapping[K, Array]) -> list[list[K]]:
    """Group the keys of tensors that overlap, each group in order of address. Empty tensors are left out."""
    groups: list[list[K]] = []
    device, end = "", 0
    for key, array in sorted(tensors.items(), key=lambda item: (item[1].device, item[1].address)):
        if not array.bytes:
            continue
        if array.device != device or array.address >= end:
            groups.append([])
            device, end = array.device, 0
        groups[-1].append(key)
        end = max(end, array.address + array.bytes)
    return groups


def host_bytes(address: int, count: int) -> Any:
    """Memory on the host, as a NumPy array."""
    return np.ctypeslib.as_array((ctypes.c_uint8 * count).from_address(address))


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    if dtype.name in _NOT_IN_NUMPY:
        # Importing ml_dtypes registers these names with NumPy.
        import ml_dtypes  # noqa: F401
    return np.dtype(dtype.name)


def as_passed(shape: Sequence[Any], dtype: DType) -> tuple[tuple[Any, ...], DType]:
    """The shape and dtype of the array that holds a tensor. int4 is packed into int8 along its last axis."""
    return ((*shape[:-1], I4.bytes_of(shape[-1])), I8) if dtype is I4 else (tuple(shape), dtype)


def allocate(shape: tuple[int, ...], dtype: DType, torch_device: Any = None) -> Any:
    """Allocate a torch tensor on `torch_device`, or a NumPy array if that is None.

    Host memory is zeroed, so that results repeat. The system zeroes a page when it is first touched.
    """
    if torch_device is None:
        return np.zeros(shape, numpy_dtype(dtype))
    import torch

    torch_dtype = getattr(torch, dtype.name)
    if str(torch_device) != "cpu" or not math.prod(shape):
        return torch.empty(shape, dtype=torch_dtype, device=torch_device)
    raw = torch.from_numpy(np.zeros(math.prod(shape) * dtype.bytes, np.uint8))
    return located_on(raw.view(torch_dtype).view(shape), torch_device)


def located_on(tensor: Any, torch_device: Any) -> Any:
    """Pass a new host tensor through `placement_hooks`, and return it."""
    for hook in placement_hooks:
        hook(tensor, torch_device)
    return tensor


def to_numpy(value: Any) -> Any:
    """A tensor's values as a NumPy array of the same dtype. The array may share the tensor's memory."""
    if not is_torch_tensor(value):
        return np.asarray(value)
    tensor, torch = value.detach().cpu(), sys.modules["torch"]
    if bits := _NOT_IN_NUMPY.get(name := dtype_name(tensor)):
        return tensor.view(getattr(torch, bits)).numpy().view(numpy_dtype(find_tensor_dtype(name)))
    return tensor.numpy()


def to_torch(array: Any) -> Any:
    """A torch tensor that shares a writable array's memory."""
    import torch

    if bits := _NOT_IN_NUMPY.get(array.dtype.name):
        return torch.from_numpy(array.view(bits)).view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)


def leading_tensor(values: Iterable[Any]) -> Any:
    """A call's results go beside this tensor: the first on an NPU, else the first torch tensor, or None."""
    tensors = list(filter(is_torch_tensor, values))
    return next((it for it in tensors if getattr(it, "is_npu", False)), tensors[0] if tensors else None)
