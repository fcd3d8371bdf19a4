"""A graph as its author sees it: every tensor in its origin dtype and format."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.hardware.dtypes import I32

from .. import dims
from ..declaration import Argument, Operator, flatten, map_ports
from ..findings import count, printable
from ..implementations import users_code
from ..info import Presence, Prototype
from ..info.values import coerce_value
from ..info.vocabulary import FORMATS, nearest
from ..layouts import NAMED_FORMATS, PLAIN_FORMATS, sizes_of, why_not_stored
from ..library import Implementation, Library
from ..specs import TensorSpec

MAX_NODES = 200_000
MAX_ELEMENTS = 2**31 - 1
"""Kernels index with 32 bits."""
MAX_RANK = 32

_PACKAGE = str(Path(__file__).parents[2])


@dataclass(eq=False, slots=True)
class Tensor:
    name: str
    is_constant: bool = False
    """Whether it depends on no input of the graph."""


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A tensor of a graph. Several values may name its axes differently, but they share its bytes."""

    tensor: Tensor
    spec: TensorSpec

    @property
    def shape(self) -> dims.Shape:
        return self.spec.shape

    @property
    def dtype(self) -> str:
        return self.spec.dtype

    def as_format(self, format: str) -> Value:
        """An ND tensor of rank 4, with its axes named as in NCHW, NHWC or HWCN. No data moves."""
        if self.spec.format == format:
            return self
        if format not in NAMED_FORMATS or (self.spec.format, self.spec.rank) != ("ND", 4):
            raise Error(Kind.SHAPE, f"the axes of {self.spec} cannot be named {format}")
        return Value(self.tensor, TensorSpec(self.shape, self.dtype, format, value=self.spec.value))


@dataclass(eq=False, slots=True)
class Node:
    name: str
    op_type: str
    inputs: tuple[Any, ...]
    """Per port: a value, a tuple of them, or None."""
    views: tuple[Argument, ...]
    """The inputs as the operator sees them, which may be with their axes in another order."""
    outputs: tuple[Any, ...]
    attributes: Mapping[str, Any]
    span: Span | None

    def __str__(self) -> str:
        return f"node `{printable(self.name)}` ({printable(self.op_type)})"


@dataclass(frozen=True, slots=True)
class Terminal:
    """An input or an output of the graph, and the format in which the caller holds it."""

    value: Value
    format: str

    @property
    def stored(self) -> TensorSpec:
        return self.value.spec.stored_as(self.value.dtype, self.format)


class Graph:
    """Shapes and dtypes are inferred as nodes are added, so a fault is raised at its own line."""

    def __init__(self, name: str = "graph", library: Library | None = None) -> None:
        self.name = name
        self.library = library or Library()
        self.inputs: dict[str, Terminal] = {}
        self.outputs: dict[str, Terminal] = {}
        self.constants: list[Value] = []
        self.nodes: list[Node] = []
        self._symbols: dict[str, ir.Var] = {}
        self._names: dict[str, int] = {}
        self._tensors: set[Tensor] = set()

    def symbol(self, name: str) -> dims.Dim:
        """A size that each run takes from its inputs."""
        return self._symbols.setdefault(name, ir.Var(name, I32, 0))

    def input(
        self, name: str, shape: Sequence[dims.Dim], dtype: Any, format: str = "ND", origin: str | None = None
    ) -> Value:
        """A string in `shape` is a symbol. For a heavy `format`, `shape` is in the `origin` format."""
        if name in self.inputs:
            raise Error(Kind.NAME, f"there is already an input `{printable(name)}`", _caller())
        origin = origin or (format if format in PLAIN_FORMATS else "NCHW" if len(shape) == 4 else "ND")
        sizes = tuple(self.symbol(size) if isinstance(size, str) else _size(size) for size in shape)
        with blamed(f"input `{printable(name)}`", _caller()):
            value = self._value(name, TensorSpec(sizes, _dtype(dtype), origin))
            self.inputs[name] = _terminal(value, format)
        return value

    def constant(self, data: Any, format: str = "ND", name: str = "constant") -> Value:
        array = np.array(data, order="C")
        with blamed(f"constant `{printable(name)}`", _caller()):
            value = self._value(name, TensorSpec(array.shape, array.dtype.name, format, value=array), True)
        self.constants.append(value)
        return value

    def output(self, value: Value, name: str | None = None, format: str | None = None) -> None:
        """It is delivered in its origin dtype, and in its origin format unless another is named."""
        name = self._own(value).tensor.name if name is None else name
        if name in self.outputs:
            raise Error(Kind.NAME, f"there is already an output `{printable(name)}`", _caller())
        with blamed(f"output `{printable(name)}`", _caller()):
            self.outputs[name] = _terminal(value, format or value.spec.format)

    def node(self, op_type: str, /, *inputs: Any, name: str | None = None, **attributes: Any) -> Any:
        """Add a node, and give its output, or a tuple of them. Arrays and numbers become constants."""
        outputs = self.add_node(op_type, inputs, attributes, name, _caller())
        return outputs[0] if len(outputs) == 1 else outputs

    def add_node(
        self,
        op_type: str,
        inputs: Sequence[Any],
        attributes: Mapping[str, Any],
        name: str | None = None,
        span: Span | None = None,
    ) -> tuple[Any, ...]:
        """Like `node`, for attributes of any name. Gives what each output port holds."""
        if len(self.nodes) >= MAX_NODES:
            raise Error(Kind.UNSUPPORTED, f"a graph may have at most {MAX_NODES} nodes", span)
        name = self._unique(name or op_type.lower())
        with blamed(f"node `{printable(name)}` ({printable(op_type)})", span):
            if op_type == "TransData":
                remedy = "name the format of the graph's inputs and outputs instead"
                raise Error(Kind.UNSUPPORTED, "only the engine places TransData", remedy=remedy)
            ports, views, results = self._infer(op_type, self._as_values(inputs), attributes)
            is_constant = all(value.tensor.is_constant for value in flatten(ports))
            labels = (f"{name}:{index}" for index in range(len(flatten(results))))
            is_single = len(flatten(results)) == 1
            outputs = map_ports(
                lambda spec: self._value(None if is_single else next(labels), spec, is_constant, name),
                results,
            )
        self.nodes.append(Node(name, op_type, ports, views, outputs, attributes, span))
        return outputs

    def _infer(self, op_type: str, inputs: list[Any], attributes: Mapping[str, Any]) -> tuple[Any, Any, Any]:
        """By the first implementation whose prototype fits; its fault is the one to report."""
        faults = []
        for implementation in self.library.implementations(op_type):
            operator = implementation.operator
            try:
                return _infer_with(implementation, operator, inputs, attributes)
            except Error as error:
                faults.append(error)
        raise faults[0]

    def _as_values(self, inputs: Sequence[Any]) -> list[Any]:
        ports = [tuple(item) if _is_several(item) else item for item in inputs]
        dtype = next((item.dtype for item in flatten(ports) if isinstance(item, Value)), None)

        def as_value(item: Any) -> Value:
            if isinstance(item, Value):
                return self._own(item)
            if type(item) not in (int, float) or dtype is None:
                return self.constant(item)
            if "int" in dtype and not np.iinfo(dtype).min <= item == item // 1 <= np.iinfo(dtype).max:
                raise Error(Kind.TYPE, f"{item} is no {dtype}")
            return self.constant(np.array(item, dtype))

        return list(map_ports(as_value, ports))

    def _own(self, value: Value) -> Value:
        if not isinstance(value, Value) or value.tensor not in self._tensors:
            raise Error(Kind.ARGUMENT, f"this {type(value).__name__} is not a value of this graph", _caller())
        return value

    def _value(self, name: str | None, spec: TensorSpec, is_constant: bool = False, owner: str = "") -> Value:
        _check_spec(spec)
        tensor = Tensor(owner if name is None else self._unique(name), is_constant)
        self._tensors.add(tensor)
        return Value(tensor, spec)

    def _unique(self, name: str) -> str:
        unique = name
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name}_{self._names[name]}"
        self._names[unique] = 0
        return unique


def _infer_with(
    implementation: Implementation, operator: Operator, inputs: list[Any], attributes: Mapping[str, Any]
) -> tuple[Any, Any, Any]:
    ports = fit_ports(operator.prototype, inputs)
    if (implementation.pattern or "").startswith("broadcast"):
        ports, views = _in_one_format(ports)
    else:
        views = map_ports(lambda value: value.spec, ports)
    with users_code(f"the inference of {operator.op_type}", operator.span):
        return ports, views, operator.infer(*views, **attributes)


def fit_ports(prototype: Prototype, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """One item for each input port, in the form that the port's presence asks for."""
    ports = prototype.inputs
    if len(inputs) > len(ports):
        names = ", ".join(port.name for port in ports)
        raise Error(Kind.ARGUMENT, f"it takes {count(len(ports), 'input')} ({names}), not {len(inputs)}")
    fitted = []
    for port, item in zip(ports, [*inputs, *[None] * len(ports)], strict=False):
        if item is None and port.presence is not Presence.OPTIONAL:
            raise Error(Kind.ARGUMENT, f"its input `{port.name}` is missing")
        if isinstance(item, tuple) and port.presence is not Presence.DYNAMIC:
            raise Error(Kind.ARGUMENT, f"its input `{port.name}` takes one tensor, not {len(item)}")
        fitted.append((item,) if port.presence is Presence.DYNAMIC and not isinstance(item, tuple) else item)
    return tuple(fitted)


def _in_one_format(ports: tuple[Any, ...]) -> tuple[Any, Any]:
    """The operands of a broadcast, and their views in the first named format among them.

    NCHW and NHWC operands meet axis by axis of the same name. Others line up from the right.
    """
    specs = [value.spec for value in flatten(ports)]
    target = next((spec.format for spec in specs if spec.rank == 4 and spec.format != "ND"), None)
    if target is None or any(spec.rank > 4 for spec in specs):
        return ports, map_ports(lambda value: value.spec, ports)

    def labelled(value: Value) -> Value:
        if value.spec.rank == 4 and value.spec.format != "ND":
            return value
        spec = TensorSpec(dims.with_rank(value.shape, 4), value.dtype, target, value=value.spec.value)
        return Value(value.tensor, spec)

    def view(value: Value) -> TensorSpec:
        if value.spec.format == target:
            return value.spec
        return TensorSpec(sizes_of(value.shape, value.spec.format, target), value.dtype, target)

    ports = map_ports(labelled, ports)
    return ports, map_ports(view, ports)


def _is_several(item: Any) -> bool:
    return isinstance(item, list | tuple) and any(isinstance(each, Value | np.ndarray) for each in item)


def _size(size: Any) -> dims.Dim:
    return int(size) if isinstance(size, np.integer) else size


def _dtype(dtype: Any) -> str:
    try:
        return str(coerce_value(dtype, "type"))
    except ValueError:
        raise Error(Kind.TYPE, f"unknown dtype {dtype!r}") from None


def _check_format(format: str, known: Sequence[str]) -> None:
    if format not in known:
        cause = f"`{printable(format)}` is not {'a format' if format not in FORMATS else 'an origin format'}"
        raise Error(Kind.NAME, cause, remedy=f"did you mean {nearest(format, known)}?")


def _check_spec(spec: TensorSpec) -> None:
    _check_format(spec.format, PLAIN_FORMATS)
    if spec.rank > MAX_RANK:
        raise Error(Kind.UNSUPPORTED, f"a tensor has {spec.rank} axes, but the limit is {MAX_RANK}")
    for size in spec.shape:
        dims.check_simple(size)
    if not all(isinstance(size, ir.Expr) or (isinstance(size, int) and size >= 0) for size in spec.shape):
        raise Error(Kind.SHAPE, f"{dims.show(spec.shape)} is not a shape")
    if spec.format != "ND" and spec.rank > 4:
        raise Error(Kind.SHAPE, f"{spec.format} has four axes, but {dims.show(spec.shape)} has more")
    check_size(replace(spec, shape=tuple(size for size in spec.shape if isinstance(size, int))))


def check_size(spec: TensorSpec) -> None:
    if spec.size > MAX_ELEMENTS:
        cause = f"{dims.show(spec.shape)} has more than the limit of {MAX_ELEMENTS} elements"
        raise Error(Kind.UNSUPPORTED, cause)


def _terminal(value: Value, format: str) -> Terminal:
    _check_format(format, FORMATS)
    if cause := why_not_stored(value.shape, value.spec.format, format):
        raise Error(Kind.SHAPE, cause)
    return Terminal(value, format)


def _caller() -> Span | None:
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    # A model's nodes come through a command, which has no line worth showing.
    if frame is None or "click" in Path(frame.f_code.co_filename).parts:
        return None
    return Span(frame.f_code.co_filename, frame.f_lineno)


@contextmanager
def blamed(subject: str, span: Span | None) -> Iterator[None]:
    try:
        yield
    except Error as error:
        found = error.diagnostic
        cause = found.cause if found.cause.startswith("node `") else f"{subject}: {found.cause}"
        error.diagnostic = replace(found, cause=cause, span=found.span or span)
        raise
