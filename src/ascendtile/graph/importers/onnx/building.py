"""The builder that translation rules use. An operand is a `Value`, or an array if it is constant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import printable
from ascendtile.ir import Expr
from ascendtile.opdef import dims
from ascendtile.opdef.info import Presence

from ...graph import Graph
from ...nodes import Value

MAX_COMPUTED_BYTES = 2 << 30
"""The memory that constant folding may use, beyond one copy of the model's own constants."""
# A list of sizes has one for each axis, or for each part of a Split.
_MOST_SIZES = 1 << 16


def dtype_of(code: int) -> str:
    import onnx

    try:
        return str(onnx.helper.tensor_dtype_to_np_dtype(code).name)
    except KeyError:
        raise Error(Kind.TYPE, f"ONNX has no tensor type {code}") from None


def _to_array(tensor: Any) -> Any:
    import onnx

    if tensor.data_type == onnx.TensorProto.STRING:
        raise Error(Kind.TYPE, f"the tensor `{printable(str(tensor.name))}` holds strings")
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, OSError, onnx.checker.ValidationError) as error:
        cause = f"the tensor `{printable(str(tensor.name))}` is damaged: {printable(str(error))}"
        raise Error(Kind.SYNTAX, cause) from None


def sizes_array(sizes: Any) -> Any:
    """Integers as int64, or as objects if any is symbolic."""
    array = np.array(sizes, object)
    return array.astype(np.int64) if all(isinstance(size, int | np.integer) for size in array.flat) else array


class Builder:
    def __init__(self, graph: Graph, opset: int) -> None:
        self.graph, self.opset = graph, opset
        self.name, self.output_count = "", 1
        """The name and the number of outputs of the ONNX node that is being translated."""
        self._names: dict[int, tuple[Any, str]] = {}
        self._constants: dict[int, tuple[Any, Value]] = {}
        self._spare_bytes = MAX_COMPUTED_BYTES

    def read(self, tensor: Any) -> Any:
        """The array of a tensor that the model holds."""
        array = _to_array(tensor)
        self._spare_bytes += array.nbytes
        return array

    def reserve(self, size: int) -> None:
        """Count an array against the limit. Call this before making one that may be large."""
        self._spare_bytes -= size
        if self._spare_bytes < 0:
            cause = (
                f"the model's computed constants take more than the limit of {MAX_COMPUTED_BYTES >> 20} MiB"
            )
            raise Error(Kind.UNSUPPORTED, cause)

    def remember(self, operand: Any, name: str) -> Any:
        """Keep an array's name for when it becomes a constant."""
        if isinstance(operand, np.ndarray):
            self._names.setdefault(id(operand), (operand, name))
        return operand

    def value(self, operand: Any) -> Any:
        """The operand as a value of the graph. In ONNX, a tensor of rank 4 is NCHW."""
        if isinstance(operand, list):
            return [self.value(item) for item in operand]
        if isinstance(operand, Value):
            return operand.as_format("NCHW") if len(operand.shape) == 4 else operand
        if not isinstance(operand, np.ndarray):
            return operand
        if operand.dtype == object:
            raise dims.Undecided("a symbolic size is used as data")
        if id(operand) not in self._constants:
            self.reserve(operand.nbytes)
            name = self._names.get(id(operand), (None, f"{self.name}.constant"))[1]
            self._constants[id(operand)] = (
                operand,
                self.graph.constant(operand, "NCHW" if operand.ndim == 4 else "ND", name),
            )
        return self._constants[id(operand)][1]

    def op(self, op_type: str, *inputs: Any, **attributes: Any) -> Any:
        return self.graph.add_node(op_type, self.value(list(inputs)), attributes, self.name)[0]

    def cast(self, operand: Any, dtype: Any) -> Any:
        return operand if str(operand.dtype) == str(dtype) else self.op("Cast", operand, dst_type=str(dtype))

    def custom(self, op_type: str, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> tuple[Any, ...]:
        """A node of a user's operator. As in ONNX, a dynamic last port takes all the remaining inputs."""
        ports, values = self.graph.library.find(op_type).prototype.inputs, self.value(list(inputs))
        if ports and ports[-1].presence is Presence.DYNAMIC and len(values) >= len(ports):
            values = [*values[: len(ports) - 1], values[len(ports) - 1 :]]
        return self.graph.add_node(op_type, values, attributes, self.name)

    def reshape(self, operand: Any, shape: Sequence[dims.Dim]) -> Any:
        if dims.same_shape(operand.shape, shape):
            return operand
        if isinstance(operand, np.ndarray) and dims.is_static(*shape):
            self.reserve(0 if operand.flags.c_contiguous else operand.nbytes)
            return self.remember(operand.reshape(shape), self._names.get(id(operand), (None, self.name))[1])
        return self.op("Reshape", operand, shape=tuple(shape))

    def sizes(self, operand: Any, what: str) -> list[dims.Dim]:
        """An operand or attribute that must be known while planning."""
        if isinstance(operand, Value):
            raise Error(Kind.UNSUPPORTED, f"its {what} must not depend on the data of an input")
        if operand is None:
            return []
        if np.size(operand) > _MOST_SIZES:
            raise Error(Kind.UNSUPPORTED, f"its {what} must not hold more than {_MOST_SIZES} values")
        return list(np.asarray(operand, object).flat)

    def numbers(self, operand: Any, what: str) -> list[int]:
        sizes = self.sizes(operand, what)
        if any(isinstance(size, Expr) for size in sizes):
            raise dims.Undecided(f"its {what} must not be symbolic")
        return sizes
