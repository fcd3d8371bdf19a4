"""Fitting a node's inputs to an operator's ports, and inferring its outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import count
from ascendtile.library.libraries import Library
from ascendtile.opdef import dims
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.info import Presence, Prototype
from ascendtile.opdef.layouts import sizes_of
from ascendtile.opdef.ports import flatten, map_ports
from ascendtile.opdef.specs import TensorSpec
from ascendtile.opdef.users_code import users_code

from .nodes import Value


def infer_node(
    library: Library, op_type: str, inputs: list[Any], attributes: Mapping[str, Any]
) -> tuple[Any, Any, Any]:
    """The ports, their views and the outputs, by the first implementation whose prototype fits.

    If no prototype fits, the first implementation's error is raised.
    """
    faults = []
    for implementation in library.implementations(op_type):
        operator = implementation.operator
        try:
            return _infer_with(operator, implementation.pattern, inputs, attributes)
        except Error as error:
            faults.append(error)
    raise faults[0]


def _infer_with(
    operator: Operator, pattern: str | None, inputs: list[Any], attributes: Mapping[str, Any]
) -> tuple[Any, Any, Any]:
    prototype = operator.prototype
    unknown = attributes.keys() - {attribute.name for attribute in prototype.attributes}
    if named := [port.name for port in prototype.inputs if port.name in unknown]:
        remedy = f"pass the inputs by position: {', '.join(port.name for port in prototype.inputs)}"
        raise Error(Kind.ARGUMENT, f"its input `{named[0]}` is given by keyword", remedy=remedy)
    ports = fit_ports(prototype, inputs)
    if (pattern or "").startswith("broadcast"):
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

    The axes of NCHW and NHWC operands are matched by name. Other operands are aligned on the right.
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
