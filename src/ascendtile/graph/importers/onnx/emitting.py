"""Adds nodes to the graph. An operand is a `Value`, or an array if it is known."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef import dims
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.info import Presence
from ascendtile.opdef.ports import flatten, map_ports
from ascendtile.opdef.specs import TensorSpec

from ...graph import Graph
from ...nodes import Node, Tensor, Value
from ...precision import FLOATS
from .arrays import ON_CHIP, is_symbolic, sizes_array, type_of
from .folding import folded_cast, is_shape
from .limits import Limits

_MOST_WHOLE_FLOAT32 = 2**24


class Site(NamedTuple):
    """The ONNX node that is being translated. The nodes of a function's body have its name."""

    name: str
    title: str
    outputs: Sequence[str]
    opset: int
    path: tuple[Any, ...]
    """It tells the node from all others, even from itself in another iteration."""


class Emitter(Limits):
    def __init__(self, graph: Graph, weight_bytes: int) -> None:
        super().__init__(weight_bytes)
        self.graph, self.site = graph, Site("", "", (), 0, ())
        self._sizes_as_floats: dict[Tensor, Any] = {}
        self._has_widened, self._is_narrowable = False, False
        self._cast_integers: set[Tensor] = set()
        """Floats that were wide integers, such as the sums of a quantised product."""
        self._producers: dict[Tensor, Node] = {}
        self._names: dict[int, tuple[Any, str]] = {}
        self._constants: dict[int, tuple[Any, Value]] = {}

    @property
    def opset(self) -> int:
        return self.site.opset

    @contextmanager
    def at(self, site: Site, is_in_function: bool = False) -> Iterator[None]:
        """The steps of a standard function are one operator's, so no precision mode narrows them either."""
        self.spend(1)
        outer = self.site, self._has_widened
        self.site, self._has_widened = site, is_in_function
        try:
            yield
        finally:
            self.site, self._has_widened = outer

    @contextmanager
    def narrowable(self) -> Iterator[None]:
        """These nodes are widened only to round once, so a precision mode may narrow them."""
        outer, self._is_narrowable = self._is_narrowable, True
        try:
            yield
        finally:
            self._is_narrowable = outer

    def wants(self, output: int) -> bool:
        return output < len(self.site.outputs) and bool(self.site.outputs[output])

    def remember(self, operand: Any, name: str) -> Any:
        """Keep an array's name for when it becomes a constant."""
        if isinstance(operand, np.ndarray):
            self._names.setdefault(id(operand), (operand, name))
        return operand

    def _name_of(self, array: Any) -> str:
        return self._names.get(id(array), (None, f"{self.site.name}.constant"))[1]

    def value(self, operand: Any) -> Any:
        """The operand as a value of the graph. In ONNX, a tensor of rank 4 is NCHW."""
        if isinstance(operand, list):
            return [self.value(item) for item in operand]
        if isinstance(operand, tuple):
            raise Error(Kind.UNSUPPORTED, "a sequence stands where only a tensor can")
        if isinstance(operand, Value):
            return operand.as_format("NCHW") if len(operand.shape) == 4 else operand
        if not isinstance(operand, np.ndarray):
            return operand
        if id(operand) not in self._constants:
            self._constants[id(operand)] = operand, self.value(self._constant(operand))
        return self._constants[id(operand)][1]

    def _constant(self, array: Any) -> Any:
        if not is_symbolic(array):
            self.reserve(array.nbytes)
            return self.graph.constant(array, "NCHW" if array.ndim == 4 else "ND", self._name_of(array))
        parts = [
            np.array([it], type_of(array))
            if dims.is_static(it)
            else self.cast(self.op("Range", start=it, limit=it + 1), type_of(array))
            for it in array.flat
        ]
        return self.reshape(self.concat(parts or [np.zeros(0, type_of(array))], 0), array.shape)

    def ops(self, op_type: str, *inputs: Any, **attributes: Any) -> tuple[Any, ...]:
        """A node's outputs. A Python number takes the dtype of the first tensor."""
        outputs = self.graph.add_node(op_type, self.value(list(inputs)), attributes, self.site.name)
        node = self._producers[outputs[0].tensor] = self.graph.nodes[-1]
        self._guard_range(node)
        return outputs

    def _guard_range(self, node: Node) -> None:
        """Keep float32 for the rest of a rule that has asked for it, and for readers of wide integers."""
        operands = flatten(node.inputs)
        reads_integers = any(it.tensor in self._cast_integers for it in operands)
        node.keeps_float32 = reads_integers or (self._has_widened and not self._is_narrowable)
        is_cast = node.op_type == "Cast" and operands[0].dtype in ("int32", "int64", "uint32", "uint64")
        is_view = reads_integers and node.op_type in ("Reshape", "Transpose")
        if (is_cast or is_view) and node.outputs[0].dtype == "float32":
            self._cast_integers.add(node.outputs[0].tensor)

    def producer(self, operand: Any, op_type: str) -> Node | None:
        """The node that makes an operand, if it is of this type."""
        node = self._producers.get(operand.tensor) if isinstance(operand, Value) else None
        return node if node and node.op_type == op_type else None

    def op(self, op_type: str, *inputs: Any, **attributes: Any) -> Any:
        return self.ops(op_type, *inputs, **attributes)[0]

    def custom(self, op_type: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> tuple[Any, ...]:
        """A node of a user's operator. As in ONNX, a dynamic last port takes all the remaining inputs."""
        operator, values = self.graph.library.find(op_type), self.value(list(inputs))
        ports = operator.prototype.inputs
        if _needs_named_axes(operator):
            values = list(map_ports(lambda it: _labelled(it, "NCHW"), values))
        if ports and ports[-1].presence is Presence.DYNAMIC and len(values) >= len(ports):
            values = [*values[: len(ports) - 1], values[len(ports) - 1 :]]
        outputs = self.graph.add_node(op_type, values, attributes, self.site.name)
        return map_ports(lambda it: _labelled(it, "ND"), outputs)

    def cast(self, operand: Any, dtype: str) -> Any:
        """A constant whose dtype the chip lacks, such as int4, can only be converted here."""
        if type_of(operand) == dtype:
            return operand
        if isinstance(operand, Value):
            sizes = self._sizes_in(operand) if dtype in ("int32", "int64") else None
            return self.op("Cast", operand, dst_type=dtype) if sizes is None else sizes_array(sizes, dtype)
        if is_shape(operand) or type_of(operand) not in ON_CHIP:
            self.reserve(operand.size * np.dtype(dtype).itemsize)
            if (folded := folded_cast(operand, dtype)) is not None:
                return self.remember(folded, self._name_of(operand))
        result = self.op("Cast", operand, dst_type=dtype)
        if is_symbolic(operand) and dtype == "float32":
            self._sizes_as_floats[result.tensor] = operand
        return result

    def _sizes_in(self, floats: Value) -> Any:
        """The symbolic sizes that were cast to give this value, if that did not round them; or None."""
        sizes = self._sizes_as_floats.get(floats.tensor)
        signed = () if sizes is None else (it * sign for it in sizes.flat for sign in (1, -1))
        return sizes if all(dims.holds(it <= _MOST_WHOLE_FLOAT32) for it in signed) else None

    def in_float32(self, x: Any) -> Any:
        """No precision mode narrows the nodes that the rule makes from here on, except its products."""
        self._has_widened = True
        return self.cast(x, "float32")

    def widened(self, x: Any) -> Any:
        """Widen 16-bit floats, which would round, overflow or underflow when a node becomes several."""
        return self.in_float32(x) if x is not None and type_of(x) in FLOATS else x

    def reshape(self, operand: Any, shape: Sequence[dims.Dim]) -> Any:
        if dims.same_shape(operand.shape, shape):
            return operand
        if isinstance(operand, np.ndarray) and dims.is_static(*shape):
            self.reserve(0 if operand.flags.c_contiguous else operand.nbytes)
            return self.remember(operand.reshape(shape), self._name_of(operand))
        return self.op("Reshape", operand, shape=tuple(shape))

    def concat(self, parts: Sequence[Any], axis: int) -> Any:
        return parts[0] if len(parts) == 1 else self.op("Concat", list(parts), axis=axis)


def _needs_named_axes(operator: Operator) -> bool:
    """Whether its first input cannot be ND. For CANN's parser, a model's shorter tensors are NCHW too."""
    plain, listed = ("ND", "ALL", "FRACTAL_NZ"), operator.combinations
    return bool(listed) and not any(it.inputs[0].format in plain for it in listed if it.inputs)


def _labelled(value: Value, format: str) -> Value:
    """A tensor of fewer than four axes, in this origin format."""
    if len(value.shape) >= 4 or value.spec.format == format:
        return value
    return Value(value.tensor, TensorSpec(value.shape, value.dtype, format, value=value.spec.value))
