"""The calls that an exported operator serves. A kernel is written for one rank and one set of attributes."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import I32
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.dims import Shape, typical_values
from ascendtile.opdef.info import Attribute, Presence, Prototype
from ascendtile.tensor import Symbol

from ..calls import check_names

DEFAULT_RANKS = (1, 2, 3, 4)
_PORT = re.compile(r"\s*(\w+)\s*=?\s*\[([^\[\]]*)\][\s,;]*")
_SIZE = re.compile(r"[A-Za-z]\w{0,31}|\d{1,9}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Case:
    shapes: tuple[Shape | None, ...]
    """The shape of each input, in numbers and symbols; None for an input that is absent."""
    attributes: Mapping[str, Any]
    was_asked_for: bool

    @property
    def symbols(self) -> dict[ir.Var, tuple[int, int]]:
        """Each symbol, with the input and the axis that first give it."""
        places: dict[ir.Var, tuple[int, int]] = {}
        for at, shape in enumerate(self.shapes):
            for axis, size in enumerate(shape or ()):
                if isinstance(size, ir.Var):
                    places.setdefault(size, (at, axis))
        return places


def list_cases(
    operator: Operator, shapes: Sequence[str], attributes: Mapping[str, Sequence[Any]]
) -> list[Case]:
    prototype = operator.prototype
    check_names(prototype.op_type, "attribute", attributes, [item.name for item in prototype.attributes])
    signatures = [_parse(text, prototype) for text in shapes] or list(_default_shapes(operator))
    choices = {item.name: attributes.get(item.name) or _all_values(item) for item in prototype.attributes}
    settings = [
        operator.bind(dict(zip(choices, row, strict=True))) for row in itertools.product(*choices.values())
    ]
    return [
        Case(_with_typical_values(signature), values, bool(shapes))
        for signature in signatures
        for values in settings
    ]


def _with_typical_values(shapes: tuple[Shape | None, ...]) -> tuple[Shape | None, ...]:
    """A formula's tiles are chosen for them."""
    typical = typical_values([it for it in shapes if it is not None])
    symbols = {it: Symbol.named(it.name, value) for it, value in typical.items()}
    return tuple(shape and tuple(symbols.get(size, size) for size in shape) for shape in shapes)


def _all_values(attribute: Attribute) -> Sequence[Any]:
    """All the values of a bool or a `Literal`. Any other attribute takes only its default."""
    return attribute.allowed or ((False, True) if attribute.type == "bool" else (None,))


def _default_shapes(operator: Operator) -> Iterator[tuple[Shape | None, ...]]:
    """Inputs of one shape, with and without the optional ones; and the commonest broadcasts."""
    prototype, count = operator.prototype, len(operator.prototype.inputs)
    broadcasts = count > 1 and operator.keys.get("op.pattern", "").startswith("broadcast")
    for rank in DEFAULT_RANKS:
        shape = tuple(ir.Var(f"d{axis}", I32, 0) for axis in range(rank))
        yield (shape,) * count
        smaller = [(1,), shape[-1:]][:rank] if broadcasts else []
        for small, place in itertools.product(smaller, range(count)):
            yield tuple(small if at == place else shape for at in range(count))
        if any(port.presence is Presence.OPTIONAL for port in prototype.inputs):
            yield tuple(None if port.presence is Presence.OPTIONAL else shape for port in prototype.inputs)


def _parse(text: str, prototype: Prototype) -> tuple[Shape | None, ...]:
    """From `x[rows, 256] scale[256]`."""
    sizes = {name: inner.replace(",", " ").split() for name, inner in _PORT.findall(text)}
    if _PORT.sub("", text) or not all(_SIZE.fullmatch(size) for listed in sizes.values() for size in listed):
        remedy = "write each input with its sizes, as numbers or names: x[rows,256] scale[256]"
        raise Error(Kind.SYNTAX, f"cannot read the shapes {text!r}", remedy=remedy)
    check_names(prototype.op_type, "input", sizes, [port.name for port in prototype.inputs])
    for port in prototype.inputs:
        if port.name not in sizes and port.presence is not Presence.OPTIONAL:
            raise Error(Kind.ARGUMENT, f"the shapes {text!r} leave out the input `{port.name}`")
    words = {size for listed in sizes.values() for size in listed}
    values = {word: int(word) if word.isdigit() else ir.Var(word, I32, 0) for word in words}
    return tuple(
        tuple(values[size] for size in sizes[port.name]) if port.name in sizes else None
        for port in prototype.inputs
    )
