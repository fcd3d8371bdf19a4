"""Turns the arguments of a program's `aclnn` call into an operator's, and runs it on their memory."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef.info import Attribute, Presence

from . import attributes, calls, codes
from .definitions import Parameter
from .launching import PreparedCall
from .nodes import PLAIN, HostNode, HostTensor, with_source
from .operator import ProjectOperator

# A kernel may run past a tensor into the rest of its allocation, so this many more bytes are fetched.
_OVERRUN_BYTES = 4 << 20


class BadCall(Error):
    """An error for which the `aclnn` function returns an error code. Any other error ends the program."""

    def __init__(self, cause: str) -> None:
        super().__init__(Kind.ARGUMENT, cause)


class ProgramMemory(Protocol):
    """The memory of the program that made the call."""

    def read(self, address: int, size: int) -> np.ndarray: ...
    def write(self, address: int, data: np.ndarray) -> None: ...


@dataclass(frozen=True, slots=True)
class _DeviceTensor:
    """An `aclTensor`."""

    number: int
    dtype: str
    format: str
    shape: tuple[int, ...]
    storage: tuple[int, ...]
    strides: tuple[int, ...] | None
    """The strides in bytes, if the kernel is to get a dense copy; otherwise None."""
    address: int
    bytes: int
    room: int
    """Bytes of device memory from `address` on."""


_Value = _DeviceTensor | np.ndarray


class AclnnCall:
    def __init__(self, operator: ProjectOperator, request: Mapping[str, Any], memory: ProgramMemory) -> None:
        self._operator, self._request, self._memory = operator, request, memory
        definition, given = operator.definition, request["arguments"]
        self._parameters = (*definition.inputs, *definition.outputs)
        known = {item.name for item in self._parameters} | {item.name for item in definition.attributes}
        if gone := given.keys() - known:
            cause = f"{definition.op_type} no longer has `{min(gone)}`"
            raise Error(Kind.ARGUMENT, cause, definition.span, remedy="build the program again")
        self._values = [self._read_group(item, given.get(item.name)) for item in self._parameters]
        self._convert_host_values()
        named = {item.name: _read_attribute(item, given.get(item.name)) for item in definition.attributes}
        groups = [
            tuple(self._describe(item, value) for value in values)
            for item, values in zip(self._parameters, self._values, strict=True)
        ]
        count = len(definition.inputs)
        values = attributes.resolve(definition.op_type, definition.attributes, named)
        self.plan: PreparedCall = operator.plan(
            HostNode(tuple(groups[:count]), tuple(groups[count:]), values)
        )

    @property
    def workspace_bytes(self) -> int:
        return self.plan.tiling.workspace_bytes if self.plan.tiling else 0

    def run(self) -> dict[int, tuple[int, ...]]:
        """Returns the shapes that the kernel computed, by the numbers of their tensors."""
        workspace = self._request["workspace"]
        if (given := min(workspace["bytes"], workspace["memory"]["room"])) < self.workspace_bytes:
            raise BadCall(
                f"it needs {self.workspace_bytes} bytes of workspace on the device, and has {given}"
            )
        tensors = [value for group in self._values for value in group if isinstance(value, _DeviceTensor)]
        for item, group in zip(self._parameters, self._values, strict=True):
            for value in group:
                _check_room(item, value)
        mirror = _Mirror(self._memory, tensors)
        memory = [
            [mirror.array(one) if isinstance(one, _DeviceTensor) else one for one in group]
            for group in self._values
        ]
        shapes = self._operator.launch(self.plan, memory)
        mirror.write_back()
        outputs = self._values[len(self._operator.definition.inputs) :]
        return {
            one.number: shape
            for at, shape in shapes.items()
            for one in outputs[at]
            if isinstance(one, _DeviceTensor)
        }

    def _read_group(self, item: Parameter, given: Any) -> list[_Value]:
        if given is None:
            if item.presence is not Presence.OPTIONAL:
                raise BadCall(f"`{item.name}` is a null pointer")
            return []
        members = given if isinstance(given, list) else [given]
        if None in members:
            raise BadCall(f"`{item.name}` holds a null pointer")
        if members and isinstance(members[0], dict) and "tensor" in members[0]:
            return [self._read_tensor(item, member["tensor"]) for member in members]
        if item.is_list and not item.passed_as:
            return []
        numbers = np.array(list(map(_read_number, members)))
        return [numbers if isinstance(given, list) else numbers.reshape(())]

    def _read_tensor(self, item: Parameter, number: int) -> _DeviceTensor:
        record = self._request["tensors"][number]
        dtype, shape = codes.dtype_at(record["dtype"]), tuple(record["shape"])
        if min((*shape, *record["strides"], *record["storage"], record["offset"])) < 0:
            raise BadCall(f"`{item.name}` has a negative extent, stride or offset")
        size, format_ = codes.host_dtype(dtype).itemsize, codes.format_at(record["format"])
        storage = shape if format_ in PLAIN else tuple(record["storage"])
        strides, extent = None, math.prod(storage)
        if format_ in PLAIN and item.strides != "ignored" and not _is_dense(shape, record["strides"]):
            if not any(other.strides == "copied" for other in self._parameters):
                raise BadCall(
                    f"`{item.name}` is not contiguous, and the operator does not ask for AutoContiguous"
                )
            strides = tuple(stride * size for stride in record["strides"])
            extent = 1 + sum((count - 1) * step for count, step in zip(shape, record["strides"], strict=True))
        start, memory = record["offset"] * size, record["memory"]
        room = max(memory["room"] - start, 0)
        needed = min(extent * size, room) if item.strides == "ignored" else extent * size
        return _DeviceTensor(
            number, dtype, format_, shape, storage, strides, memory["address"] + start, needed, room
        )

    def _convert_host_values(self) -> None:
        """An array or scalar takes the dtype that `To` names, or else the operator's nearest."""
        definition = self._operator.definition
        dtypes = {
            item.name: str(group[0].dtype)
            for item, group in zip(self._parameters, self._values, strict=True)
            if group
        }
        for at, (item, group) in enumerate(zip(definition.inputs, self._values, strict=False)):
            if group and isinstance(group[0], np.ndarray):
                offered = [combination.inputs[at].dtype for combination in definition.combinations]
                own = dtypes[item.name] if item.passed_as or dtypes[item.name] in offered else offered[0]
                dtype = (
                    dtypes.get(item.to_dtype_of, own) if item.to_dtype == codes.UNDEFINED else item.to_dtype
                )
                group[0] = group[0].astype(codes.host_dtype(dtype))

    def _describe(self, item: Parameter, value: _Value) -> HostTensor:
        if isinstance(value, np.ndarray):
            return calls.describe(item, value)

        def read() -> bytes:
            _check_room(item, value)
            return _Mirror(self._memory, [value]).array(value)[: value.bytes].tobytes()

        return with_source(HostTensor(value.dtype, value.format, value.storage, "", value.shape), item, read)


class _Mirror:
    """Copies of the program's memory. Tensors that overlap there share a copy."""

    def __init__(self, memory: ProgramMemory, tensors: Sequence[_DeviceTensor]) -> None:
        spans: list[list[int]] = []
        for start, end in sorted((one.address, one.address + _reach(one)) for one in tensors):
            if spans and start < spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], end)
            elif start < end:
                spans.append([start, end])
        self._memory = memory
        self._copies = {start: memory.read(start, end - start) for start, end in spans}
        self._before = {start: copy.copy() for start, copy in self._copies.items()}
        self._scatters: list[Callable[[], None]] = []
        self._dense: dict[tuple[Any, ...], np.ndarray] = {}

    def array(self, tensor: _DeviceTensor) -> np.ndarray:
        """The bytes that the kernel is to see."""
        if not _reach(tensor):
            return np.zeros(0, np.uint8)
        start = max(start for start in self._copies if start <= tensor.address)
        raw = self._copies[start][tensor.address - start :][: _reach(tensor)]
        if tensor.strides is None:
            return raw
        key = (tensor.address, tensor.shape, tensor.strides)
        if key not in self._dense:
            size = codes.host_dtype(tensor.dtype).itemsize
            view = np.lib.stride_tricks.as_strided(raw, (*tensor.shape, size), (*tensor.strides, 1))
            dense, before = view.copy(), view.copy()
            self._scatters.append(lambda: np.copyto(view, dense, where=dense != before))
            self._dense[key] = dense.reshape(-1)
        return self._dense[key]

    def write_back(self) -> None:
        for scatter in self._scatters:
            scatter()
        for start, copy in self._copies.items():
            changed = copy != self._before[start]
            if changed.any():
                first, end = int(changed.argmax()), len(copy) - int(changed[::-1].argmax())
                self._memory.write(start + first, copy[first:end])


def _reach(tensor: _DeviceTensor) -> int:
    return min(tensor.room, tensor.bytes + _OVERRUN_BYTES)


def _check_room(item: Parameter, value: _Value) -> None:
    if isinstance(value, _DeviceTensor) and value.bytes > value.room:
        lack = f"only {value.room} are allocated there" if value.room else "it is not in device memory"
        cause = f"`{item.name}` is {value.dtype}{list(value.storage)}, of {value.bytes} bytes, but {lack}"
        raise Error(Kind.OUT_OF_BOUNDS, cause)


def _is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    steps = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return 0 in shape or all(
        count == 1 or given == step for count, given, step in zip(shape, strides, steps, strict=True)
    )


def _read_number(given: Any) -> Any:
    if isinstance(given, dict):
        return np.frombuffer(bytes.fromhex(given["hex"]), codes.host_dtype(codes.dtype_at(given["dtype"])))[0]
    return float.fromhex(given) if isinstance(given, str) else given


def _read_attribute(attribute: Attribute, given: Any) -> Any:
    if given is None or attribute.type == "str":
        return given
    return list(map(_read_number, given)) if isinstance(given, list) else _read_number(given)
